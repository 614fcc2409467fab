package outline

import (
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Command is the hidden command that makes this binary call Serve.
const Command = "outline"

// process is one subprocess. It ends when its input closes, and so with this process at the latest.
type process struct {
	*rpc.Client
	cmd *exec.Cmd
}

// common is the subprocess that takes every question first. It starts with the first table.
var common struct {
	sync.Mutex
	process *process
}

func ask(q Question) Answer {
	p, err := commonProcess()
	if err != nil {
		return failure(q, err)
	}
	answer, err := p.ask(q)
	if err == nil {
		return answer
	}
	dismiss(p)
	// Any of the tables that it was parsing may have killed it, so each gets a process of its own.
	alone, err := start()
	if err != nil {
		return failure(q, err)
	}
	answer, err = alone.ask(q)
	alone.stop()
	if err != nil {
		return failure(q, fmt.Errorf("it ended with %v", alone.cmd.ProcessState))
	}
	return answer
}

func failure(q Question, err error) Answer {
	return Answer{Error: fmt.Sprintf("%s: the process that parses tables failed: %v", q.Path, err), Passing: true}
}

func commonProcess() (p *process, err error) {
	common.Lock()
	defer common.Unlock()
	if common.process == nil {
		common.process, err = start()
	}
	return common.process, err
}

func dismiss(p *process) {
	common.Lock()
	defer common.Unlock()
	if common.process == p {
		common.process = nil
		p.stop()
	}
}

func start() (*process, error) {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", // still this version after an upgrade
		Args: []string{os.Args[0], Command},
		// In its own group it misses the terminal's signals, which are for the run to act on.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	questions, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		questions.Close()
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &process{rpc.NewClient(pipes{answers, questions}), cmd}, nil
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func (p *process) ask(q Question) (answer Answer, err error) {
	err = p.Call("Parser.Outline", q, &answer)
	return answer, err
}

func (p *process) stop() {
	p.Close()
	_ = p.cmd.Wait()
}
