package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"clbatch/internal/task"
)

const seeds = 300

// world is a random set of devices and jobs. The sim checks that each task ends once, after what
// it depends on and within memory; the world checks the scheduler's books and that no device idles.
type world struct {
	*sim
	rng *rand.Rand
}

// roll is a number below n that is fixed for a task.
func roll(id task.ID, salt, n int) int {
	return rand.New(rand.NewPCG(uint64(id.Job)<<32|uint64(id.Index), uint64(salt))).IntN(n)
}

func newWorld(t *testing.T, seed int) world {
	w := world{newSim(t), rand.New(rand.NewPCG(uint64(seed), 0))}
	w.plugIn("d0", 1, gib)
	for i := range w.rng.IntN(6) {
		w.plugIn(fmt.Sprint("d", i+1), 0.2+2*w.rng.Float64(), gib>>w.rng.IntN(4))
	}
	w.need = func(id task.ID) Need {
		need := needing(gib >> (1 + roll(id, seed, 12)))
		need.Program = fmt.Sprint(id.Index % 2)
		return need
	}
	w.cost = func(id task.ID) time.Duration { return ms << roll(id, seed+1, 9) }
	w.onIdle = func() {
		w.checkBooks()
		w.checkNoneIdle()
	}
	w.add(w.plan(0)...)
	w.after(w.someTime(), func() { w.add(w.plan(100)...) })
	return w
}

func (w world) someTime() time.Duration { return time.Duration(w.rng.Int64N(int64(3 * time.Second))) }

func (w world) plan(firstID task.JobID) []Job {
	plan := make([]Job, 1+w.rng.IntN(6))
	for i := range plan {
		j := Job{ID: firstID + task.JobID(i), Tasks: w.rng.IntN(30), Priority: w.rng.IntN(3) - 1, Retries: w.rng.IntN(3)}
		if w.rng.IntN(4) == 0 {
			j.Allows = only(fmt.Sprint("d", w.rng.IntN(len(w.cards))))
		}
		for _, up := range plan[:i] {
			switch kind := w.rng.IntN(6); {
			case kind == 0:
				j.After = append(j.After, up.ID)
			case kind <= 2 && up.Tasks > 0:
				link := Link{Job: up.ID, Parent: make([]int32, j.Tasks)}
				if kind == 2 {
					link.Count = make([]int32, j.Tasks)
				}
				for k := range link.Parent {
					link.Parent[k] = w.rng.Int32N(int32(up.Tasks)+1) - 1 // may be NoParent
					if link.Count != nil {
						link.Count[k] = w.rng.Int32N(int32(up.Tasks) - link.Parent[k] + 1)
					}
				}
				j.From = append(j.From, link)
			}
		}
		plan[i] = j
	}
	return plan
}

func (w world) checkBooks() {
	for _, d := range w.devices {
		c, backlog := w.cards[d.ID], 0.0
		for t := range d.tasks.all {
			backlog += t.seat.timing.estimate(t)
		}
		if d.tasks.len != len(c.queue) || d.reserved != c.reserved || math.Abs(backlog-d.backlog) > 1e-6*(1+backlog) {
			w.Fatalf("the books say %+v, but the device has %+v and a backlog of %v", d, c, backlog)
		}
	}
	for id, j := range w.jobs {
		total := 0
		for _, n := range w.Counts(id) {
			total += n
		}
		if total != j.Tasks || len(w.Explain(id)) == 0 {
			w.Fatalf("job %d counts %v of %d tasks, and explains %q", id, w.Counts(id), j.Tasks, w.Explain(id))
		}
	}
}

// checkNoneIdle allows a device to stand idle only if a faster one is to have the work.
func (w world) checkNoneIdle() {
	for _, d := range w.devices {
		if !d.usable() || d.tasks.len > 0 {
			continue
		}
		for _, j := range w.jobs {
			for _, q := range j.queues {
				if t := q.tasks.first; w.suits(t, d) && t.avoid != d && !w.othersFinishSooner(t, d) {
					w.Fatalf("at %v, %s idles while %v waits", w.clock, d.ID, t.id())
				}
			}
		}
	}
}

// disturb schedules trouble that is no task's fault.
func (w world) disturb() {
	for range w.rng.IntN(8) {
		id, at, length := w.sortedCards()[w.rng.IntN(len(w.cards))].ID, w.someTime(), w.someTime()
		switch w.rng.IntN(3) {
		case 0:
			w.after(at, func() { w.cards[id].paused = true; w.Pause(id) })
			w.after(at+length, func() { w.cards[id].paused = false; w.Resume(id) })
		case 1:
			w.after(at, func() { w.lose(w.cards[id], Loss{Cause: task.Restarted}) })
		case 2:
			w.after(at, func() {
				if c := w.cards[id]; !c.down {
					w.wipe(c)
					w.RemoveDevice(id)
					w.plugIn(id, c.speed, c.Memory)
				}
			})
		}
	}
}

func eachSeed(t *testing.T, test func(w world)) {
	count := seeds
	if testing.Short() {
		count /= 10
	}
	for seed := range count {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(newWorld(t, seed)) }) {
			return
		}
	}
}

func TestOnlyTheGuiltyFail(t *testing.T) {
	eachSeed(t, func(w world) {
		guilty := func(id task.ID) bool { return roll(id, 7, 40) == 0 }
		w.crashWhen(task.Cause(w.rng.IntN(2)), func(_ *card, id task.ID) bool { return guilty(id) })
		w.disturb()
		w.finish()
		for id, o := range w.outcomes {
			allows := w.specs[id.Job].Allows
			fits := slices.ContainsFunc(w.sortedCards(), func(c *card) bool {
				return w.memory(id) <= c.Memory && (allows == nil || allows(c.ID))
			})
			want := Done
			switch {
			case o.State == Blocked && (!w.dependenciesMet(id) || len(w.specs[id.Job].After) > 0):
				want = Blocked
			case guilty(id) || !fits:
				want = Failed
			}
			if o.State != want || want == Done && o.Tries != 1 {
				w.Fatalf("%v ends as %+v, want %v", id, o, want)
			}
		}
	})
}

func TestEveryTaskEndsOnceWhateverHappens(t *testing.T) {
	eachSeed(t, func(w world) {
		w.onPrepare = func(id task.ID) bool {
			switch w.rng.IntN(30) {
			case 0:
				w.Failed(id, errKernel)
			case 1, 2:
				w.Cached(id)
			default:
				return false
			}
			return true
		}
		w.onRun = w.misbehave
		w.disturb()
		w.cards["d0"].deaf = true
		for range 2 {
			w.after(w.someTime(), func() { w.Cancel(task.JobID(w.rng.IntN(6))) })
		}
		w.finish()
	})
}

// A task that is handed on starts anew here, so tasks that keep displacing each other would never end.
func TestLongTasksEndWhateverHappens(t *testing.T) {
	eachSeed(t, func(w world) {
		w.onIdle = func() {
			w.checkBooks()
			if w.handedOn > 10_000 {
				w.Fatalf("at %v, tasks are still being handed on", w.clock)
			}
			for _, c := range w.sortedCards() {
				for _, id := range c.queue[:min(len(c.queue), 3)] {
					if roll(id, 9, 3) > 0 {
						w.Long(id)
					}
				}
			}
		}
		w.onRun = w.misbehave
		w.disturb()
		w.finish()
	})
}

func (w world) misbehave(c *card, id task.ID) bool {
	if len(w.order) > 0 { // events for tasks that have ended must be ignored
		stray := w.order[w.rng.IntN(len(w.order))]
		w.Done(stray)
		w.Returned(stray)
		w.Failed(stray, errKernel)
	}
	switch w.rng.IntN(40) {
	case 0:
		w.lose(c, Loss{Cause: task.Cause(w.rng.IntN(3)), Err: errCrash})
	case 1:
		w.lose(c, Loss{Cause: task.TimedOut, Err: errCrash, Task: &id})
	case 2:
		w.Failed(w.drop(id), errKernel)
	case 3:
		w.Refused(w.drop(id), errBuild, w.rng.IntN(4) == 0)
	case 4, 5:
		w.OutOfMemory(w.drop(id), errNoSpace)
	case 6:
		w.Changed(w.drop(id))
	case 7:
		w.Left(w.drop(id), 0)
		w.after(latency, func() { w.Returned(id) })
	case 8, 9:
		w.Parked(c.queue[len(c.queue)-1])
		return false
	default:
		return false
	}
	return true
}
