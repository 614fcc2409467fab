package scheduler

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

const (
	spareTasks     = 2     // queued beyond a device's lanes, so that it never waits for us
	keptLanes      = 2     // slow tasks leave them free, since they could keep a newcomer out for hours
	windowSeconds  = 0.040 // of short tasks, for the same reason
	maxWindow      = 4096
	maxUntimed     = 4   // tasks of unknown cost on one device
	maxSkips       = 256 // queues that a device passes over before it stops looking
	maxUnpublished = 50_000
	nominalCost    = 0.001 // charged in advance for a task of unknown cost
	longWait       = 1.0   // seconds of backlog that outweigh resident inputs and the cost of a recall
)

// place hands out queued tasks, and then takes back those that would be better off elsewhere.
func (s *Scheduler) place() {
	if s.inPhase[publishing] > maxUnpublished {
		return
	}
	for _, d := range s.devices {
		d.finish = s.remaining(d)
	}
	s.preempt()
	for again := true; again; {
		s.declined = false
		placed := s.fill(false)
		if slices.ContainsFunc(s.pools, func(p *pool) bool { return p.near != nil }) {
			placed += s.fill(true)
		}
		// What a device declined may since have gone, uncovering a task that it should take.
		again = s.declined && placed > 0
	}
	s.makeWay()
	s.balance()
}

// fill gives one task at a time to the device that will be idle first, and returns how many.
// With poach set, devices also take tasks that prefer another one.
func (s *Scheduler) fill(poach bool) (placed int) {
	open := make([]*device, 0, 64)
	for _, d := range s.devices {
		d.hungry = false
		if d.usable() && s.hasRoom(d) {
			open = append(open, d)
		}
	}
	for len(open) > 0 {
		at := 0
		for i, d := range open {
			if least := open[at]; d.finish < least.finish || d.finish == least.finish && d.tasks.len < least.tasks.len {
				at = i
			}
		}
		d := open[at]
		t := s.choose(d, poach)
		if t != nil && t.parts > 0 {
			s.divide(t)
		} else if t != nil {
			s.start(t, d)
			placed++
		}
		if t == nil || !s.hasRoom(d) {
			open = slices.Delete(open, at, at+1)
		}
	}
	return placed
}

func (s *Scheduler) hasRoom(d *device) bool {
	if d.tasks.len >= min(d.overlap, maxWindow) {
		return false
	}
	if d.throttle > 0 && d.tasks.len >= d.throttle && !s.due(d.throttleUntil) {
		return false
	}
	if d.Exact {
		return d.tasks.len < d.Lanes
	}
	return d.windowOpen(d.window, maxWindow)
}

// windowOpen reports whether a load is short of what keeps the device busy.
func (d *device) windowOpen(l load, most int) bool {
	return l.tasks < d.Lanes+spareTasks || l.seconds < windowSeconds && l.tasks < most
}

// jobHasRoom applies the job's own window, which parked tasks count against. It widens with the
// number of timings, so that one lucky task cannot bring in thousands of slow ones.
func (s *Scheduler) jobHasRoom(j *job, d *device) bool {
	seat, samples := s.seat(j, d), s.timing(j, d).Samples
	if samples == 0 {
		return seat.tasks == 0
	}
	if seat.slow > 0 && d.window.slow >= d.Lanes-keptLanes {
		return false
	}
	return d.windowOpen(seat.load, 2*samples)
}

// fitsNow reports whether a task that suits the device can join those on it.
func (d *device) fitsNow(t *entry) bool {
	return d.reservation(t) <= d.room()-d.reserved && d.tasks.len < t.overlapLimit()
}

// choose returns the task that a device should be given next, or nil.
func (s *Scheduler) choose(d *device, poach bool) *entry {
	if t := d.claimant(); t != nil {
		if !d.fitsNow(t) {
			return nil
		}
		d.clearedFor = nil
		return t
	}
	defer s.restoreSkipped()
	held := math.MinInt // the highest priority that has work on its way to this device
	for len(s.skipped) < maxSkips {
		q := s.best(d, poach)
		if q == nil {
			d.hungry = true
			return nil
		}
		j, t := q.job, q.tasks.first
		switch {
		case d.window.tasks >= spareTasks && d.window.seconds >= windowSeconds && (j.Priority < held || s.awaitedAbove(j)):
			return nil
		case t.parts > 0 && j.mayDivide():
			return t
		case t.parts > 0:
		case d.Exact && d.fitsNow(t):
			return t
		case !s.jobHasRoom(j, d):
			held = max(held, j.Priority)
		case s.timing(j, d).Samples == 0 && d.window.untimed >= maxUntimed:
			return nil
		case s.othersFinishSooner(t, d):
			s.declined = true
		case !d.fitsNow(t):
			return nil // smaller tasks must not keep its room from it
		default:
			return t
		}
		heap.Pop(&q.pool.queues)
		s.skipped = append(s.skipped, q)
	}
	return nil
}

func (s *Scheduler) restoreSkipped() {
	for len(s.skipped) > 0 {
		q := popLast(&s.skipped)
		heap.Push(&q.pool.queues, q)
	}
}

// best returns the top-ranked queue open to a device, or nil.
func (s *Scheduler) best(d *device, poach bool) (best *queue) {
	for _, p := range s.pools {
		if !p.admits(d) {
			continue
		}
		q := p.top()
		if q == nil {
			continue
		}
		// Inputs on another device keep a task there, unless priority would have to wait for it.
		if !poach && p.near != nil && p.near != d {
			if p.near.finish < d.finish+longWait || q.job.level == s.levels[len(s.levels)-1] {
				continue
			}
		}
		if best == nil || q.before(best) {
			best = q
		}
	}
	return best
}

// awaitedAbove reports whether a job of higher priority is about to have its first tasks ready.
func (s *Scheduler) awaitedAbove(j *job) bool {
	for i := 0; s.levels[i] != j.level; i++ {
		if s.levels[i].awaited > 0 {
			return true
		}
	}
	return false
}

// othersFinishSooner reports whether the other devices would get through all that is left before d
// had finished this one task. The device that would finish it first never says so.
func (s *Scheduler) othersFinishSooner(t *entry, d *device) bool {
	j := t.job
	mine := s.timing(j, d)
	if mine.Samples == 0 {
		return false
	}
	finish := d.finish + mine.cautious(t)
	horizon := finish + d.finish // a close call can wait until d's queue is shorter and more is known
	unit := min(t.size(), j.meanSize)
	capacity, sooner := 0.0, false
	for _, other := range s.devices {
		if other == d || other.finish >= horizon || !other.usable() || !t.queue.pool.admits(other) {
			continue
		}
		if theirs := s.timing(j, other); theirs.Samples > 0 {
			sooner = sooner || other.finish+theirs.cautious(t) < finish
			capacity += math.Floor((horizon-other.finish)/(theirs.SecondsPerByte*unit)) * unit
		}
	}
	return sooner && capacity+unit/2 >= s.sizeLeft(j, cmp.Or(j.meanCost, mine.estimate(t)))
}

// sizeLeft is the Ready work of j's priority and above, as a total size of tasks of j.
func (s *Scheduler) sizeLeft(j *job, meanCost float64) float64 {
	micros, untimed := -j.weight.micros, -j.weight.untimed
	for _, l := range s.levels {
		if l.priority < j.Priority {
			break
		}
		micros += l.micros
		untimed += l.untimed
	}
	tasks := float64(j.counts[Ready]-j.inPhase[queued]) + float64(untimed) + float64(micros)/1e6/meanCost
	return j.queuedSize + tasks*j.meanSize
}

func (s *Scheduler) start(t *entry, d *device) {
	j := t.job
	s.dequeue(t)
	expected := s.timing(j, d).estimate(t)
	t.placement = placement{
		seat:     s.seat(j, d),
		expected: expected,
		charged:  cmp.Or(expected, j.meanCost, nominalCost),
		overlap:  t.overlapLimit(),
	}
	s.occupy(t, d)
	d.finish += expected

	s.rivals.serve(&j.owner.account, t.charged)
	j.owner.rivals.serve(j.account, t.charged)
	j.meanCost = cmp.Or(j.meanCost, expected)
	s.lastProgress = s.now
	s.setPhase(j, t.index, onDevice)
	s.runner.Start(d.ID, t.id(), j.account.id, duration(expected), j.alone || t.overlap == 1)
}
