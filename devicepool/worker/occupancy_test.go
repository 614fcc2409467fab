package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/task"
	"clbatch/internal/wait"
	"clbatch/jobs"
)

// asking is a turn whose lane has called enter.
type asking struct {
	*turn
	entered chan struct{}
}

func (a asking) isIn() bool {
	synctest.Wait()
	return wait.Closed(a.entered)
}

func ask(t *testing.T, o *occupancy, tasks int, kernelTime time.Duration, share float64) asking {
	return askFor(t, o, &job{Job: new(jobs.Job)}, tasks, kernelTime, share)
}

func askFor(t *testing.T, o *occupancy, j *job, tasks int, kernelTime time.Duration, share float64) asking {
	j.kernels.Store(int64(kernelTime))
	var batch []*deviceTask
	for range tasks {
		batch = append(batch, &deviceTask{Task: new(jobs.Task), job: j, expected: kernelTime})
	}
	a := asking{newTurn(batch, share), make(chan struct{})}
	go func() {
		if o.enter(a.turn, t.Context().Done()) {
			close(a.entered)
		}
	}()
	synctest.Wait()
	return a
}

func TestOnlyLongNarrowKernelsOverlap(t *testing.T) {
	type kernel struct {
		time  time.Duration
		share float64
	}
	long, short, wide := kernel{5 * time.Millisecond, 0.125}, kernel{time.Microsecond, 0.125}, kernel{5 * time.Millisecond, 1}
	for _, first := range []kernel{long, short, wide} {
		for _, second := range []kernel{long, short, wide} {
			synctest.Test(t, func(t *testing.T) {
				o := newOccupancy(nil)
				a := ask(t, o, 1, first.time, first.share)
				b := ask(t, o, 1, second.time, second.share)
				if b.isIn() != (first == long && second == long) {
					t.Errorf("%v beside %v: %v", second, first, b.isIn())
				}
				o.pass(a.turn)
				if b.isIn() != ((first == long) == (second == long)) {
					t.Errorf("%v behind %v: %v", second, first, b.isIn())
				}
				o.leave(a.turn)
				if !b.isIn() {
					t.Errorf("%v waits for an empty device", second)
				}
			})
		}
	}
}

func TestHigherPriorityHasTheNextTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOccupancy(nil)
		first := ask(t, o, 1, time.Second, 1)
		low := ask(t, o, 1, time.Second, 1)
		high := askFor(t, o, &job{Job: &jobs.Job{Priority: 1}}, 1, time.Second, 1)
		o.leave(first.turn)
		if !high.isIn() || low.isIn() {
			t.Errorf("high is in: %v; low is in: %v", high.isIn(), low.isIn())
		}
	})
}

func TestKernelOfUnknownLengthIsJoinedOnceItProvesLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOccupancy(nil)
		ask(t, o, 1, 0, 0.25)
		second := ask(t, o, 1, 0, 0.25)
		if second.isIn() {
			t.Error("it was joined at once")
		}
		time.Sleep(longTask)
		if !second.isIn() {
			t.Error("it was never joined")
		}
	})
}

func TestWideKernelIsNotPassedForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOccupancy(nil)
		first := ask(t, o, 1, time.Second, 0.25)
		wide := ask(t, o, 1, time.Second, 1)
		time.Sleep(time.Millisecond)
		second := ask(t, o, 1, time.Second, 0.25)
		o.leave(first.turn)
		third := ask(t, o, 1, time.Second, 0.25)
		if !second.isIn() || third.isIn() {
			t.Errorf("the second is in: %v; the third: %v", second.isIn(), third.isIn())
		}
		o.leave(second.turn)
		if !wide.isIn() {
			t.Error("the wide kernel still waits")
		}
	})
}

func TestBatchThatIsFarTooSlowIsBrokenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faults := make(chan wire.Fault, 2)
		ask(t, newOccupancy(func(f wire.Fault) { faults <- f }), 8, time.Microsecond, 1)
		time.Sleep(2 * minOverdue)
		if len(faults) != 1 || (<-faults).Cause != task.Overdue {
			t.Error("there was not one fault for it")
		}
	})
}

func TestOnlyALongTurnSleepsUntilTheOneBeforeItHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOccupancy(nil)
		first := ask(t, o, 1, 20*time.Millisecond, 1)
		o.pass(first.turn)
		long := ask(t, o, 1, 20*time.Millisecond, 1)
		o.pass(long.turn)
		short := ask(t, o, 1, time.Microsecond, 1)
		if !short.isIn() || first.behind != nil || short.behind != nil {
			t.Error("the first turn, or a short one, would sleep")
		}
		if long.behind == nil || wait.Closed(long.behind) {
			t.Error("the long turn would poll behind the first")
		}
		o.leave(first.turn)
		if !wait.Closed(long.behind) {
			t.Error("the long turn sleeps on, although the first has left")
		}
	})
}

func TestALoopThatHasYieldedGoesOnBeforeItsJobsNextTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, loops := newOccupancy(nil), &job{Job: new(jobs.Job), order: wire.Job{Account: 1}}
		first := askFor(t, o, loops, 1, time.Hour, 1)
		next := askFor(t, o, loops, 1, time.Hour, 1)
		other := ask(t, o, 1, time.Hour, 1)
		time.Sleep(minSlice)
		o.yield(first.turn)
		first.entered = make(chan struct{})
		go func() {
			if o.enter(first.turn, t.Context().Done()) {
				close(first.entered)
			}
		}()
		if !other.isIn() {
			t.Fatal("the other job did not get the device")
		}
		o.leave(other.turn)
		if !first.isIn() || next.isIn() {
			t.Error("a second task began while the first was half done")
		}
	})
}
