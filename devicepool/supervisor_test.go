package devicepool

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"clbatch/configs"
	"clbatch/devicepool/wire"
	"clbatch/internal/task"
)

var one, two = []string{"a"}, []string{"a", "b"}

func (m *machine) lostBy(cause task.Cause, blamed *task.ID) {
	m.Helper()
	if loss := m.losses[len(m.losses)-1]; loss.Cause != cause || !reflect.DeepEqual(loss.Task, blamed) {
		m.Fatalf("got %+v, want cause %d and task %v", loss, cause, blamed)
	}
}

// breakDevice crashes the worker of a, which fails its tests from then on.
func (m *machine) breakDevice() {
	m.Helper()
	m.set(func() { m.onOpen = failsItsTest })
	m.process("a").die(syscall.SIGSEGV)
	m.told("lost a", "set aside a: wrong answer")
}

func (m *machine) fixDevice() { m.set(func() { m.onOpen = nil }) }

func TestOrdersAndReportsPass(t *testing.T) {
	onMachine(t, one, func(m *machine) {
		m.start()
		f := m.process("a")
		m.workers["a"].Order(func(o *wire.Orders) { o.Forget = append(o.Forget, 7) })
		if got := <-f.orders; !slices.Equal(got.Forget, []task.JobID{7}) {
			m.Errorf("the worker got %+v", got)
		}
		f.report(wire.Report{Results: make([]wire.Result, 2)})
		m.told("a reported 2")
		fmt.Fprintln(f.stdout, "from printf")
		m.pass(time.Hour) // its pulse keeps an idle worker alive
		if want := `"device":"a","event":"kernel_output","message":"from printf"`; !strings.Contains(m.log.String(), want) {
			m.Errorf("the log is %s", &m.log)
		}
	})
}

func TestDeathsAreToldApart(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*machine, *fakeWorker)
		cause task.Cause
		words string
	}{
		"crash":  {func(_ *machine, f *fakeWorker) { f.die(syscall.SIGSEGV) }, task.Crashed, "the worker crashed (segmentation fault); look for"},
		"kill":   {func(_ *machine, f *fakeWorker) { f.die(syscall.SIGKILL) }, task.Killed, "the worker was killed from outside"},
		"term":   {func(_ *machine, f *fakeWorker) { f.die(syscall.SIGTERM) }, task.Killed, "the worker was killed from outside"},
		"cancel": {func(m *machine, _ *fakeWorker) { m.workers["a"].Kill() }, task.Restarted, "it was stopped to cancel"},
		"freeze": {func(m *machine, f *fakeWorker) {
			close(f.frozen)
			m.pass(silence - time.Second)
			m.told()
			m.pass(time.Second)
		}, task.Killed, "the worker did not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, two, func(m *machine) {
				m.start()
				other := m.process("b")
				c.end(m, m.process("a"))
				m.told("lost a: "+c.words, "up a")
				m.lostBy(c.cause, nil)
				m.hasProcesses(2)
				if !m.process("a").open.Test || m.process("b") != other {
					m.Error("the new worker was not tested, or the other device was disturbed")
				}
			})
		})
	}
}

func TestFaultKeepsItsCauseAndFollowsItsResults(t *testing.T) {
	for _, fault := range []wire.Fault{
		{Cause: task.Crashed}, {Cause: task.Spoiled},
		{Cause: task.Crashed, Task: &task.ID{Job: 1, Index: 2}},
		{Cause: task.TimedOut, Task: &task.ID{Job: 3}},
		{Cause: task.Overdue, Task: &task.ID{Job: 4, Index: 5}},
	} {
		onMachine(t, one, func(m *machine) {
			m.start()
			fault.Error = "its last word"
			m.process("a").report(wire.Report{Results: make([]wire.Result, 1), Fault: &fault})
			m.told("a reported 1, fault <nil>", "lost a: its last word", "up a")
			m.lostBy(fault.Cause, fault.Task)
			m.hasProcesses(1)
		})
	}
}

func TestOrdersForALostWorkerDoNotReachItsSuccessor(t *testing.T) {
	onMachine(t, one, func(m *machine) {
		m.start()
		old := m.workers["a"]
		m.process("a").die(syscall.SIGSEGV)
		m.told("lost a", "up a")
		old.Order(func(o *wire.Orders) { o.Forget = append(o.Forget, 1) })
		old.Kill()
		m.workers["a"].Order(func(o *wire.Orders) { o.Forget = append(o.Forget, 2) })
		if got := <-m.process("a").orders; !slices.Equal(got.Forget, []task.JobID{2}) {
			m.Errorf("the new worker got %+v", got)
		}
	})
}

func TestWorkerThatCannotBeKilledIsLeftBehind(t *testing.T) {
	onMachine(t, one, func(m *machine) {
		m.start()
		f := m.process("a")
		defer f.die(syscall.SIGKILL)
		f.stuck = true
		f.socket.Close()
		m.pass(10 * time.Second)
		m.told("lost a: the worker is stuck in its driver", "up a")
	})
}

func TestFailureToOpenBlamesNoTask(t *testing.T) {
	onMachine(t, one, func(m *machine) {
		m.onOpen = func(f *fakeWorker, open wire.Open) bool {
			if !open.Test {
				f.die(syscall.SIGSEGV)
			}
			return !open.Test
		}
		m.configure(configs.Devices{Use: "all"}, 100)
		m.told("added a", "lost a: the worker crashed", "up a")
		m.lostBy(task.Restarted, nil)
	})
}

func TestDeviceThatFailsItsTestIsSetAsideUntilItPasses(t *testing.T) {
	onMachine(t, one, func(m *machine) {
		m.start()
		m.breakDevice()
		m.hasProcesses(0)
		m.fixDevice()
		m.pass(time.Second)
		m.told("up a")
	})
}

func TestDeviceThatKeepsFailingIsRemovedAndMayReturn(t *testing.T) {
	onMachine(t, one, func(m *machine) {
		m.start()
		m.breakDevice()
		m.pass(2 * time.Second)
		m.told()
		m.pass(time.Second)
		m.told("removed a")
		m.pass(3 * time.Minute)
		var pauses []float64
		for i := 2; i < len(m.all); i++ {
			pauses = append(pauses, m.all[i].began.Sub(m.all[i-1].began).Seconds())
		}
		if want := []float64{1, 2, 4, 8, 16, 32, 60, 60}; !slices.Equal(pauses, want) {
			m.Errorf("it was tested after pauses of %v s, want %v", pauses, want)
		}
		m.fixDevice()
		m.pass(time.Minute)
		m.told("added a with 1000")
		m.process("a").die(syscall.SIGSEGV)
		m.told("lost a", "up a")
	})
}

func TestOtherReasonsToSetADeviceAside(t *testing.T) {
	for words, change := range map[string]func(*machine){
		"its driver lists no device":              func(m *machine) { m.devices = nil },
		"cannot start a worker: out of processes": func(m *machine) { m.onLaunch = errNoProcess },
	} {
		onMachine(t, one, func(m *machine) {
			m.start()
			m.set(func() { change(m) })
			m.process("a").die(syscall.SIGSEGV)
			m.told("lost a", "set aside a: "+words)
			m.hasProcesses(0)
		})
	}
}

func TestKillsDuringATestCountOnlyIfTheyGoOn(t *testing.T) {
	for kills, want := range map[int]string{5: "up a", 6: "set aside a: the worker was killed"} {
		onMachine(t, one, func(m *machine) {
			m.start()
			m.set(func() {
				m.onOpen = func(f *fakeWorker, _ wire.Open) bool {
					if f.number <= 1+kills {
						f.die(syscall.SIGKILL)
					}
					return f.hasEnded()
				}
			})
			m.process("a").die(syscall.SIGSEGV)
			m.told("lost a", want)
		})
	}
}
