package scheduler

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"clbatch/internal/task"
)

func TestFailureBlocksOnlyWhatDependsOnIt(t *testing.T) {
	m := newSim(t, 1)
	m.onPrepare = func(id task.ID) bool {
		if id == (task.ID{Job: 1, Index: 2}) {
			m.Failed(id, errKernel)
		}
		return false
	}
	m.add(Job{ID: 1, Tasks: 4}, Job{ID: 2, Tasks: 4, From: oneToOne(1, 4)},
		Job{ID: 3, Tasks: 4, From: append(oneToOne(1, 4), oneToOne(2, 4)...)},
		Job{ID: 4, After: []task.JobID{3}}, Job{ID: 5, Tasks: 1, After: []task.JobID{4}},
		Job{ID: 6}, Job{ID: 7, Tasks: 1, After: []task.JobID{6}})
	m.finish()
	m.expect(Counts{Done: 10, Failed: 1, Blocked: 3})
	if err := m.outcomes[task.ID{Job: 2, Index: 2}].Err; !strings.Contains(err.Error(), "job1") {
		t.Errorf("does not name the upstream job: %v", err)
	}
}

func TestOneBadTaskCostsOnlyItself(t *testing.T) {
	for cause, losses := range map[task.Cause]int{task.Crashed: 2, task.TimedOut: 2, task.Killed: 1 + killsToCharge, task.Spoiled: 1 + killsToCharge} {
		m := newSim(t, 1, 1)
		m.crashWhen(cause, func(_ *card, id task.ID) bool { return id.Index == 37 })
		m.add(Job{ID: 1, Tasks: 100})
		m.finish()
		m.expect(Counts{Done: 99, Failed: 1})
		if o := m.outcomes[task.ID{Job: 1, Index: 37}]; !errors.Is(o.Err, errCrash) || o.Tries != 1 || m.losses != losses {
			t.Errorf("cause %d: %+v after %d losses", cause, o, m.losses)
		}
	}
}

func TestTaskIsNotChargedForDamageThatAnotherLeft(t *testing.T) {
	m := newSim(t, 1)
	// The first crash makes all suspects. Then 3 passes alone, but breaks the worker for the next.
	m.crashWhen(task.Crashed, func(_ *card, id task.ID) bool { return id.Index == 3+m.losses && m.losses < 2 })
	m.add(Job{ID: 1, Tasks: 8})
	m.finish()
	m.expect(Counts{Done: 8})
	if m.losses != 2 {
		t.Errorf("%d losses", m.losses)
	}
}

func TestBrokenDeviceAcquitsItsTask(t *testing.T) {
	m := newSim(t, 1, 1)
	m.cards["d0"].broken = true
	m.onRun = func(c *card, id task.ID) bool {
		if c.broken {
			m.lose(c, Loss{Cause: task.TimedOut, Err: errCrash, Task: &id})
		}
		return c.broken
	}
	m.add(Job{ID: 1, Tasks: 20})
	m.finish()
	m.expect(Counts{Done: 20})
	if d := m.DeviceStates()[0]; d.State != "aside" || !errors.Is(d.Err, errKernel) {
		t.Errorf("%+v", d)
	}
}

func TestTimeoutsFromSharingReduceOverlap(t *testing.T) {
	m := newSim(t, 1)
	m.crashWhen(task.TimedOut, func(c *card, _ task.ID) bool { return len(c.queue) > 2 })
	m.add(Job{ID: 1, Tasks: 200})
	m.finish()
	m.expect(Counts{Done: 200})
	if m.losses != 2 {
		t.Errorf("%d timeouts, want one at 10 tasks and one at 4", m.losses)
	}
}

func TestJobsThatMayHaveStrayedRunAlone(t *testing.T) {
	for cause, alone := range map[task.Cause]bool{task.Crashed: true, task.Spoiled: true, task.Overdue: true, task.Killed: false, task.TimedOut: false} {
		m := newSim(t, 1)
		m.onRun = func(c *card, id task.ID) bool {
			strikes := id.Index == 37 && m.losses == 0
			if strikes && cause == task.Overdue {
				m.lose(c, Loss{Cause: cause, Err: errCrash, Task: &id})
			} else if strikes {
				m.lose(c, Loss{Cause: cause, Err: errCrash})
			}
			return strikes
		}
		m.add(Job{ID: 1, Tasks: 100})
		m.finish()
		m.expect(Counts{Done: 100})
		if m.startedAlone[task.ID{Job: 1, Index: 0}] || m.startedAlone[task.ID{Job: 1, Index: 99}] != alone {
			t.Errorf("after cause %d, the last task ran alone: %v", cause, !alone)
		}
	}
}

func TestGuardsAreReservedAsFarAsTheyFit(t *testing.T) {
	d := &device{Device: Device{Memory: 100}}
	for bytes, want := range map[int64]int64{10: 30, 100: 100} {
		task := &entry{job: new(job)}
		task.setNeed(Need{Buffers: []BufferNeed{{"sea", bytes, 20}}})
		if got := d.reservation(task); got != want || !d.bigEnough(task) {
			t.Errorf("%d bytes reserve %d", bytes, got)
		}
	}
}

func TestGivingUp(t *testing.T) {
	for name, c := range map[string]struct {
		bad               func(index int) bool
		tasks, mostLosses int
		done, givenUp     int
	}{
		"all crash":         {func(int) bool { return true }, 100_000, 30, 0, 1},
		"a bad corner":      {func(i int) bool { return i < 100 }, 20_000, 250, 19_900, 0},
		"all but the first": {func(i int) bool { return i > 0 }, 100_000, 450, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSim(t, 1, 1)
			m.crashWhen(task.Crashed, func(_ *card, id task.ID) bool { return c.bad(id.Index) })
			m.add(Job{ID: 1, Tasks: c.tasks})
			m.finish()
			m.expect(Counts{Done: c.done, Failed: c.tasks - c.done})
			if m.losses > c.mostLosses || m.warnings["job_given_up"] != c.givenUp {
				t.Errorf("%d losses, warnings %v", m.losses, m.warnings)
			}
		})
	}
}

func TestRetriesBackOffAndPreferAnotherDevice(t *testing.T) {
	m := newSim(t, 1, 1)
	var devices []string
	m.onRun = func(c *card, id task.ID) bool {
		devices = append(devices, c.ID)
		m.Failed(m.drop(id), errKernel)
		return true
	}
	m.add(Job{ID: 1, Tasks: 1, Retries: 3})
	m.runUntil(200 * ms)
	m.expectExplained(1, "backing off")
	took := m.finish().Truncate(10 * ms)
	if o := m.outcomes[task.ID{Job: 1, Index: 0}]; o.Tries != 4 || !errors.Is(o.Err, errKernel) || m.warnings["task_retry"] != 3 {
		t.Errorf("%+v, warnings %v", o, m.warnings)
	}
	if took != (400+250+500+1000)*ms || !slices.Equal(devices, []string{"d0", "d1", "d0", "d1"}) || backOff(1000) != maxBackOff {
		t.Errorf("took %v on %v", took, devices)
	}
}

func TestChangingInputFailsInTheEnd(t *testing.T) {
	m := newSim(t, 1)
	m.onRun = func(_ *card, id task.ID) bool {
		m.Changed(m.drop(id))
		return true
	}
	m.add(Job{ID: 1, Tasks: 1})
	m.finish()
	if m.prepared != maxChanges || !errors.Is(m.outcomes[task.ID{Job: 1, Index: 0}].Err, ErrInputKeepsChanging) {
		t.Errorf("prepared %d times: %+v", m.prepared, m.outcomes)
	}
}

func TestOutOfMemory(t *testing.T) {
	for name, c := range map[string]struct {
		room map[string]int // tasks that really fit
		want Counts
	}{
		"fewer at once":  {map[string]int{"d0": 2, "d1": 2}, Counts{Done: 60}},
		"another device": {map[string]int{"d1": 100}, Counts{Done: 60}},
		"nowhere":        {nil, Counts{Failed: 60}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSim(t, 1, 1)
			m.onRun = func(on *card, id task.ID) bool {
				full := len(on.queue) > c.room[on.ID]
				if full {
					m.OutOfMemory(m.drop(id), errNoSpace)
				}
				return full
			}
			m.add(Job{ID: 1, Tasks: 60})
			m.finish()
			m.expect(c.want)
			if err := m.outcomes[task.ID{Job: 1, Index: 0}].Err; err != nil && !errors.Is(err, errNoSpace) || m.warnings["out_of_memory"] == 0 {
				t.Errorf("error %v, warnings %v", err, m.warnings)
			}
		})
	}
}

func TestCancel(t *testing.T) {
	for deaf, losses := range map[bool]int{false: 0, true: 1} {
		m := newSim(t, 1)
		m.cards["d0"].deaf = deaf
		m.cost = func(task.ID) time.Duration { return time.Minute }
		m.add(Job{ID: 1, Tasks: 50}, Job{ID: 2, Tasks: 50, From: oneToOne(1, 50)}, Job{ID: 3, Tasks: 2})
		m.after(time.Second, func() { m.Cancel(1) })
		m.runUntil(3 * time.Second)
		m.expect(Counts{Cancelled: 50, Blocked: 50})
		m.finish()
		m.expect(Counts{Cancelled: 50, Blocked: 50, Done: 2})
		if m.losses != losses {
			t.Errorf("deaf %v: %d restarts", deaf, m.losses)
		}
	}
}

func TestPauseAndDrainLetOnlyTheRunningTaskFinish(t *testing.T) {
	m := newSim(t, 1)
	m.add(Job{ID: 1, Tasks: 50})
	m.after(250*ms, func() { m.Pause("d0") })
	m.runUntil(time.Hour)
	m.expect(Counts{Done: 3})
	m.expectExplained(1, "d0: paused")

	m.Resume("d0")
	m.after(250*ms, m.Drain)
	m.runUntil(time.Hour)
	m.expect(Counts{Done: 6})
	if m.Busy() || m.Counts(1) != (Counts{Ready: 44, Done: 6}) {
		t.Errorf("busy %v, counts %v", m.Busy(), m.Counts(1))
	}
}

// The runner holds the others back until that task has ended, as one with a full window of temporaries does.
func TestTaskIsPreparedAgainThoughTheLookAheadIsFull(t *testing.T) {
	for name, sendBack := range map[string]func(*sim, task.ID){
		"failed":  func(m *sim, id task.ID) { m.Failed(id, errKernel) },
		"changed": func(m *sim, id task.ID) { m.Changed(id) },
		"unready": func(m *sim, id task.ID) { m.Unready(id) },
	} {
		m, first, tries := newSim(t, 1), task.ID{Job: 1}, 0
		m.onPrepare = func(id task.ID) bool {
			if id != first {
				m.Await(id)
			}
			return id != first
		}
		m.onRun = func(_ *card, id task.ID) bool {
			tries++
			if tries == 1 {
				sendBack(m, m.drop(id))
			}
			return tries == 1
		}
		m.add(Job{ID: 1, Tasks: 2 * lookAhead, Retries: 1})
		m.runUntil(time.Hour)
		if !m.succeeded(first) {
			t.Errorf("%s: the task is stuck after %d tries: %q", name, tries, m.Explain(1))
		}
	}
}
