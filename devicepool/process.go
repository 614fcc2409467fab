package devicepool

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"clbatch/devicepool/wire"
)

// WorkerCommand is the hidden command that makes this binary a worker.
const WorkerCommand = "worker"

// silence is how long a worker may say nothing before it counts as frozen.
const silence = 12 * wire.Pulse

// process is one worker process.
type process struct {
	cmd     *exec.Cmd
	socket  net.Conn
	in      *gob.Decoder
	out     *gob.Encoder
	orders  *wire.Outbox[wire.Orders]
	log     atomic.Pointer[zerolog.Logger]
	killed  atomic.Bool // by us
	exited  chan struct{}
	driver  string
	devices []wire.Device
}

// spawn starts a worker that loads one driver, or all of them if driver is empty.
func spawn(driver string, env []string, log zerolog.Logger) (*process, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket")
	socket, err := net.FileConn(ours)
	ours.Close()
	if err != nil {
		theirs.Close()
		return nil, err
	}
	p := &process{
		driver: driver, socket: socket, in: gob.NewDecoder(watched{socket}), out: gob.NewEncoder(socket),
		orders: wire.NewOutbox[wire.Orders](), exited: make(chan struct{}),
	}
	p.log.Store(&log)
	stdout, stderr := p.relay(zerolog.InfoLevel, "kernel_output"), p.relay(zerolog.DebugLevel, "driver_output")
	p.cmd = &exec.Cmd{
		Path:       "/proc/self/exe", // still this version after an upgrade
		Args:       []string{os.Args[0], WorkerCommand},
		Env:        driverEnv(env, driver),
		ExtraFiles: []*os.File{theirs},
		Stdout:     stdout,
		Stderr:     stderr,
		WaitDelay:  time.Second,
		// In its own group it misses the terminal's signals, which PoCL does not survive unharmed.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	err = p.cmd.Start()
	theirs.Close()
	go func() {
		_ = p.cmd.Wait()
		stdout.Close()
		stderr.Close()
		close(p.exited)
	}()
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("cannot start a worker: %w", err)
	}
	return p, nil
}

// hello waits for the worker's list of devices, and returns the problems that it met.
func (p *process) hello() []string {
	var hello wire.Hello
	if err := p.in.Decode(&hello); err != nil {
		return []string{"it stopped while listing its devices: " + p.stop(err).Error()}
	}
	p.devices = hello.Devices
	return hello.Problems
}

// relay turns a worker's output into log lines. Its Close returns when all are logged.
func (p *process) relay(level zerolog.Level, event string) io.WriteCloser {
	from, to := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := bufio.NewReader(from); ; {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			p.log.Load().WithLevel(level).Str("event", event).Msg(string(line))
		}
	}()
	return relay{to, done}
}

type relay struct {
	*io.PipeWriter
	done <-chan struct{}
}

func (r relay) Close() error {
	defer func() { <-r.done }()
	return r.PipeWriter.Close()
}

var errFrozen = fmt.Errorf("the worker did not answer for %v", silence)

// watched is a socket whose reads fail once the worker has been silent for too long. It waits in
// two halves, since one deadline could pass while this process itself was suspended.
type watched struct{ net.Conn }

func (w watched) Read(p []byte) (n int, err error) {
	for range 2 {
		_ = w.SetReadDeadline(time.Now().Add(silence / 2))
		n, err = w.Conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return n, err
}

// Order implements Worker.
func (p *process) Order(add func(*wire.Orders)) { p.orders.Add(add) }

// Kill implements Worker.
func (p *process) Kill() {
	p.killed.Store(true)
	p.kill()
}

func (p *process) kill() {
	p.socket.Close()
	_ = p.cmd.Process.Kill()
}

// errKilled is a worker that another program, or the kernel for want of memory, has killed.
var errKilled = errors.New("the worker was killed from outside; the host may have run out of memory")

// stop ends the process after reading from it failed with cause, and says how it died.
func (p *process) stop(cause error) error {
	frozen := errors.Is(cause, os.ErrDeadlineExceeded)
	p.kill()
	select {
	case <-p.exited:
	case <-time.After(10 * time.Second):
		return errors.New("the worker is stuck in its driver and cannot be killed")
	}
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case frozen:
		return errFrozen
	case status.Signaled() && slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, status.Signal()):
		return errKilled
	}
	return fmt.Errorf("the worker crashed (%v)", p.cmd.ProcessState)
}

// workerEnv is this process's environment as a worker should have it.
func workerEnv(fallbackCache string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "NOTIFY_SOCKET=") || strings.HasPrefix(entry, "WATCHDOG_")
	})
	// Without a writable cache folder PoCL lists no device, and NVIDIA compiles everything anew.
	cache, err := os.UserCacheDir()
	if err == nil {
		err = errors.Join(os.MkdirAll(cache, 0o700), syscall.Access(cache, 2))
	}
	if err != nil && fallbackCache != "" {
		env = append(env, "XDG_CACHE_HOME="+fallbackCache, "CUDA_CACHE_PATH="+fallbackCache+"/nvidia")
	}
	return env
}
