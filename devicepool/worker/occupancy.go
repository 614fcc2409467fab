package worker

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/task"
)

const (
	// Only kernels of this length gain enough from running side by side to be let do so.
	worthOverlapping = time.Millisecond
	// A task of this length does not queue on the device, where it could not be given to another.
	longTask = 250 * time.Millisecond
	// So many short turns queue on the device, to leave no gaps.
	queueDepth = 3
	// A batch is meant to take milliseconds. After this long, one of its tasks holds back the others.
	minOverdue = 5 * time.Second
)

// occupancy knows which batches have kernels on the device. From that it decides whose turn is next,
// and whose time is running.
//
// No checksum can protect a buffer from a kernel that runs beside its own. So batches take turns, one
// behind the other on one queue. Only long kernels that are too narrow to fill the device overlap.
type occupancy struct {
	fault func(wire.Fault)
	lull  sync.Mutex // see inLull

	mu      sync.Mutex
	turns   []*turn // oldest first
	waiting []*turn
	yielded []*turn // about to wait again
	leads   leads
	since   time.Time // of the last change
	alarm   *time.Timer
}

// turn is one batch's time on the device, from its first command until it has been audited.
type turn struct {
	batch    []*deviceTask
	overlaps bool    // it may run beside others that do
	prints   bool    // its kernels may call printf
	compiles bool    // the driver does so at the first launch
	share    float64 // of the device's compute units; 1 unless it overlaps
	sizes    string  // of its launches, if the driver cannot run one kernel with two sizes at once

	admitted     chan struct{}
	ended        chan struct{}   // closed when it leaves; nil unless it is on the device
	behind       <-chan struct{} // the end of the turn that it is queued behind, if that is worth sleeping for
	asked, began time.Time
	enqueued     bool             // all its commands are, so the next may queue behind it
	guarded      []*memory.Buffer // for those beside it to inspect
	crowded      bool             // another has run beside it
	clockStopped bool             // it is saving a checkpoint
	expired      bool             // it has passed its limit
	used         time.Duration
	cost         time.Duration // used, divided among those that ran at once
}

func newOccupancy(fault func(wire.Fault)) *occupancy {
	o := &occupancy{fault: fault, leads: leads{}}
	o.alarm = time.AfterFunc(time.Hour, o.ring)
	o.alarm.Stop()
	return o
}

// newTurn describes a batch whose widest launch takes that share of the device.
func newTurn(batch []*deviceTask, share float64) *turn {
	t := batch[0]
	kernelTime := t.job.kernelTime()
	if len(batch) > 1 || t.alone || share > 0.5 || kernelTime > 0 && kernelTime < worthOverlapping {
		return &turn{batch: batch, share: 1}
	}
	return &turn{batch: batch, share: share, overlaps: true}
}

// enter waits until the batch may use the device. It reports false if recalled is closed first.
func (o *occupancy) enter(s *turn, recalled <-chan struct{}) bool {
	o.change(func() {
		s.admitted = make(chan struct{})
		s.asked = o.since
		s.enqueued = false
		o.yielded = without(o.yielded, s)
		o.waiting = slices.Insert(o.waiting, o.placeFor(s), s)
	})
	select {
	case <-s.admitted:
		return true
	case <-recalled:
		o.leave(s)
		return false
	}
}

// placeFor puts a turn behind those that asked before it, which decides between equal claims. A seam check's
// trials go first, so that a halo which is too small shows early. A loop that has yielded goes before its job's
// tasks that have not begun, so that they end one by one, and not all at the last.
func (o *occupancy) placeFor(s *turn) int {
	if s.batch[0].isTrial && s.began.IsZero() {
		return 0
	}
	isUnbegun := func(w *turn) bool { return w.batch[0].job == s.batch[0].job && w.began.IsZero() && !w.batch[0].isTrial }
	if at := slices.IndexFunc(o.waiting, isUnbegun); at >= 0 && !s.began.IsZero() {
		return at
	}
	return len(o.waiting)
}

// pass says that the turn's last command has been enqueued.
func (o *occupancy) pass(s *turn) { o.change(func() { s.enqueued = true }) }

// leave ends a turn that has passed its audit.
func (o *occupancy) leave(s *turn) { o.change(func() { o.remove(s) }) }

// yield is leave for a turn that enters again at once, and keeps its claim meanwhile.
func (o *occupancy) yield(s *turn) {
	o.change(func() {
		o.remove(s)
		o.yielded = append(o.yielded, s)
	})
}

func (o *occupancy) remove(s *turn) {
	o.turns = without(o.turns, s)
	o.waiting = without(o.waiting, s)
	s.guarded = nil
	if s.ended != nil {
		close(s.ended)
		s.ended = nil
	}
}

func without(turns []*turn, s *turn) []*turn {
	return slices.DeleteFunc(turns, func(other *turn) bool { return other == s })
}

// show lets those beside a turn inspect its guards, which have been painted.
func (o *occupancy) show(s *turn, guarded []*memory.Buffer) { o.change(func() { s.guarded = guarded }) }

// beside calls visit for the buffers of the turns that are running beside s. None leaves meanwhile.
func (o *occupancy) beside(s *turn, visit func(*memory.Buffer)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, other := range o.turns {
		if other == s {
			continue
		}
		for _, b := range other.guarded {
			visit(b)
		}
	}
}

// isCrowded reports whether another turn has run beside s.
func (o *occupancy) isCrowded(s *turn) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return s.crowded
}

// keepsWaiting reports whether a task of another job waits, whose claim to the device is as good.
func (o *occupancy) keepsWaiting(s *turn) (keeps bool) {
	o.change(func() {
		keeps = slices.ContainsFunc(o.waiting, func(w *turn) bool {
			return w.batch[0].job != s.batch[0].job && o.leads.compare(w, s) <= 0
		})
	})
	return keeps
}

// cost is a turn's share of the device's time so far.
func (o *occupancy) cost(s *turn) (cost time.Duration) {
	o.change(func() { cost = s.cost })
	return cost
}

// used is the time that counts against a turn's timeout.
func (o *occupancy) used(s *turn) (used time.Duration) {
	o.change(func() { used = s.used })
	return used
}

// stopClock keeps a turn's time from counting against its timeout, or lets it count again.
func (o *occupancy) stopClock(s *turn, stopped bool) { o.change(func() { s.clockStopped = stopped }) }

// pauseTimeout takes the time in which a turn's commands were waiting to start off its clock.
func (o *occupancy) pauseTimeout(s *turn, pause time.Duration) {
	o.change(func() {
		if slices.Contains(o.running(), s) {
			s.used = max(s.used-pause, 0)
		}
	})
}

// change brings the clocks up to date, makes one change, and draws its consequences.
func (o *occupancy) change(apply func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	running := o.running()
	for _, s := range running {
		if !s.clockStopped {
			s.used += now.Sub(o.since)
		}
		cost := now.Sub(o.since) / time.Duration(len(running))
		s.cost += cost
		o.leads.charge(s, cost)
	}
	o.leads.level(o.turns, o.waiting, o.yielded)
	o.since = now
	apply()
	o.admitWaiting()
	o.alarm.Reset(o.nextAlarm())
}

// running is the oldest turns that together fill the device. The rest are only queued on it.
func (o *occupancy) running() []*turn {
	filled := 0.0
	for i, s := range o.turns {
		filled += s.share
		if filled >= 1 {
			return o.turns[:i+1]
		}
	}
	return o.turns
}

// admitWaiting goes in the order of claims. A later turn may pass one that has to wait anyway, but only beside a
// turn that was there before that one asked, so none waits for ever.
func (o *occupancy) admitWaiting() {
	slices.SortStableFunc(o.waiting, o.leads.compare)
	var passed *turn
	o.waiting = slices.DeleteFunc(o.waiting, func(s *turn) bool {
		mayPass := passed == nil || s.overlaps && len(o.turns) > 0 && !o.turns[0].began.After(passed.asked)
		if mayPass && o.hasRoom(s) {
			o.admit(s)
			return true
		}
		if passed == nil {
			passed = s
		}
		return false
	})
}

func (o *occupancy) hasRoom(s *turn) bool {
	room, filled := 1.0, 0.0
	if s.isShort() && !s.overlaps {
		room = queueDepth
	}
	for _, other := range o.turns {
		if !other.makesRoomFor(s) {
			return false
		}
		filled += other.share
	}
	return filled < room
}

func (s *turn) makesRoomFor(next *turn) bool {
	if next.overlaps {
		clashes := s.sizes != next.sizes && s.batch[0].program == next.batch[0].program
		mixesOutput := s.prints && next.prints && s.batch[0].job != next.batch[0].job
		return s.overlaps && s.untilProvenLong() <= 0 && !clashes && !mixesOutput && !s.wouldBeDelayedBy(next)
	}
	return !s.overlaps && s.enqueued && s.isShort()
}

// untilProvenLong is how much longer a turn that overlaps must run before others may join it.
func (s *turn) untilProvenLong() time.Duration {
	if s.batch[0].job.kernelTime() >= worthOverlapping {
		return 0
	}
	return longTask - s.used
}

func (s *turn) isShort() bool {
	t := s.batch[0]
	return t.expected > 0 && t.expected <= longTask && (t.timeout() == 0 || t.expected <= t.timeout()/4)
}

func (o *occupancy) admit(s *turn) {
	if s.overlaps {
		for _, other := range o.turns {
			other.crowded = true
			s.crowded = true
		}
	}
	s.behind = nil
	if len(o.turns) > 0 && !s.overlaps && s.batch[0].job.kernelTime() >= worthOverlapping {
		s.behind = o.turns[len(o.turns)-1].ended
	}
	s.ended = make(chan struct{})
	s.began = o.since
	o.turns = append(o.turns, s)
	close(s.admitted)
}

// limit is how long a turn may last, and what it is if it lasts longer.
// A restart is not worth the progress of a loop that has yielded.
func (o *occupancy) limit(s *turn) (time.Duration, task.Cause) {
	t := s.batch[0]
	overdue := max(minOverdue, 20*time.Duration(len(s.batch))*t.expected)
	costly := slices.ContainsFunc(o.waiting, func(w *turn) bool { return w.used > overdue })
	switch {
	case s.expired:
	case len(s.batch) > 1 && !costly && (t.timeout() == 0 || t.timeout() > overdue):
		return overdue, task.Overdue
	case t.timeout() > 0:
		return t.timeout(), task.TimedOut
	}
	return math.MaxInt64, task.TimedOut
}

func (o *occupancy) nextAlarm() time.Duration {
	next := time.Duration(math.MaxInt64)
	for _, s := range o.running() {
		limit, _ := o.limit(s)
		next = min(next, limit-s.used)
		if left := longTask - s.used; s.overlaps && left > 0 && (s.untilProvenLong() > 0 || s.isYoungVariant()) {
			next = min(next, left)
		}
	}
	return next
}

func (o *occupancy) ring() {
	var fault *wire.Fault
	o.change(func() {
		for _, s := range o.running() {
			if limit, cause := o.limit(s); s.used >= limit {
				s.expired = true
				fault = s.overrun(cause)
			}
		}
	})
	if fault != nil {
		o.fault(*fault)
	}
}

// overrun describes a turn that has passed its limit.
func (s *turn) overrun(cause task.Cause) *wire.Fault {
	t := s.batch[0]
	err := fmt.Errorf("timed out: still on the device after its timeout of %v%s; look for an endless loop, or raise timeout",
		t.timeout(), t.reached.Load().inWords())
	if t.timeout() != t.job.Timeout {
		err = fmt.Errorf("cut short after %v: it hangs, or is far slower than the best so far", t.timeout().Round(time.Millisecond))
	}
	if cause == task.Overdue {
		err = fmt.Errorf("one of %d tasks that share their copies is far slower than those before, so from now on each goes by itself", len(s.batch))
	}
	fault := &wire.Fault{Error: t.Describe(err).Error(), Cause: cause}
	if cause == task.Overdue || !s.crowded && len(s.batch) == 1 {
		fault.Task = new(t.id())
	}
	return fault
}
