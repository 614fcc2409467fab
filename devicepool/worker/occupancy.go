package worker

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"clbatch/devicepool/wire"
)

// occupancy knows which batches have kernels on the device. From that it decides who may join them,
// whose time is running, and which results are safe to report.
type occupancy struct {
	deliver func([]wire.Result)
	fault   func(wire.Fault)
	excuses bool // the driver shows which commands have started, so that need not be guessed

	mu      sync.Mutex
	stays   []*stay // oldest first
	waiting []*stay
	since   time.Time // of the last change
	alarm   *time.Timer
	tickets uint64
	held    []heldResults
}

// stay is one batch's time on the device, from its first kernel until its guards are checked.
type stay struct {
	batch    []*task
	share    float64 // of the device's compute units that its first kernel can use, at most 1
	admitted chan struct{}
	crowded  bool // another has been on the device beside it
	used     time.Duration
	cost     time.Duration // used, divided among those that ran at once
	ticket   uint64        // its kernels from before this ticket are known to have kept within bounds
}

// heldResults wait for the kernels that were running when they were downloaded: an overrun by one
// of those may have landed in their buffers.
type heldResults struct {
	ticket  uint64
	results []wire.Result
}

func newOccupancy(deliver func([]wire.Result), fault func(wire.Fault), excuses bool) *occupancy {
	o := &occupancy{deliver: deliver, fault: fault, excuses: excuses}
	o.alarm = time.AfterFunc(time.Hour, o.ring)
	o.alarm.Stop()
	return o
}

// enter waits for room on the device. It returns nil if the task is taken back first.
func (o *occupancy) enter(batch []*task, share float64) *stay {
	s := &stay{batch: batch, share: share, admitted: make(chan struct{})}
	o.change(func() { o.waiting = append(o.waiting, s) })
	var recalled <-chan struct{}
	if len(batch) == 1 {
		recalled = batch[0].recalled
	}
	select {
	case <-s.admitted:
		return s
	case <-recalled:
		o.leave(s)
		return nil
	}
}

// leave ends a stay whose guards were found whole.
func (o *occupancy) leave(s *stay) {
	is := func(other *stay) bool { return other == s }
	o.change(func() { o.stays, o.waiting = slices.DeleteFunc(o.stays, is), slices.DeleteFunc(o.waiting, is) })
}

// vouch notes that a stay's guards are whole so far.
func (o *occupancy) vouch(s *stay) { o.change(func() { s.ticket = o.nextTicket() }) }

// excuse takes time in which a stay's commands were waiting to start off its clock.
func (o *occupancy) excuse(s *stay, pause time.Duration) { o.change(func() { s.used -= pause }) }

// holdsUp reports whether results are waiting for s.
func (o *occupancy) holdsUp(s *stay) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.held) > 0 && s.ticket < o.held[len(o.held)-1].ticket
}

// release delivers results as soon as that is safe.
func (o *occupancy) release(results []wire.Result) {
	o.change(func() { o.held = append(o.held, heldResults{o.nextTicket(), results}) })
}

func (o *occupancy) nextTicket() uint64 {
	o.tickets++
	return o.tickets
}

// change brings the clocks up to date, makes one change, and draws its consequences.
func (o *occupancy) change(apply func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	running := o.running()
	for _, s := range running {
		s.cost += now.Sub(o.since) / time.Duration(len(running))
	}
	for _, s := range o.onTheClock() {
		s.used += now.Sub(o.since)
	}
	o.since = now
	apply()
	o.waiting = slices.DeleteFunc(o.waiting, o.admit)
	for len(o.held) > 0 && !slices.ContainsFunc(o.stays, func(s *stay) bool { return s.ticket < o.held[0].ticket }) {
		o.deliver(o.held[0].results)
		o.held = o.held[1:]
	}
	if s, left := o.nextToExpire(); s != nil {
		o.alarm.Reset(left)
	} else {
		o.alarm.Stop()
	}
}

// running is the oldest stays that together fill the device. The rest are only queued on it.
func (o *occupancy) running() []*stay {
	filled := 0.0
	for i, s := range o.stays {
		if filled += s.share; filled >= 1 {
			return o.stays[:i+1]
		}
	}
	return o.stays
}

// onTheClock is the stays whose timeouts are running.
func (o *occupancy) onTheClock() []*stay {
	if o.excuses {
		return o.stays
	}
	return o.running()
}

// admit lets s onto the device unless its job already keeps that full. Short tasks queue up there,
// to leave no gaps. Long ones wait here, where they can still be given to another device.
func (o *occupancy) admit(s *stay) bool {
	const long = 250 * time.Millisecond
	t := s.batch[0]
	room, filled := 3.0, 0.0
	if t.expected == 0 || t.expected > long || (t.job.Timeout > 0 && t.expected > t.job.Timeout/4) {
		room = 1
	}
	for _, other := range o.stays {
		if other.batch[0].job == t.job {
			filled += other.share
		}
	}
	if filled >= room {
		return false
	}
	for _, other := range o.stays {
		other.crowded, s.crowded = true, true
	}
	s.ticket = o.nextTicket()
	o.stays = append(o.stays, s)
	close(s.admitted)
	return true
}

func (o *occupancy) nextToExpire() (first *stay, left time.Duration) {
	for _, s := range o.onTheClock() {
		if limit := s.batch[0].job.Timeout; limit > 0 && (first == nil || limit-s.used < left) {
			first, left = s, limit-s.used
		}
	}
	return first, left
}

func (o *occupancy) ring() {
	var fault *wire.Fault
	o.change(func() {
		s, left := o.nextToExpire()
		if s == nil || left > 0 {
			return
		}
		t := s.batch[0]
		err := t.describe(fmt.Errorf("timed out: still on the device after its timeout of %v; look for an endless loop, or raise timeout", t.job.Timeout))
		fault = &wire.Fault{Error: err.Error(), TimedOut: true}
		if !s.crowded && len(s.batch) == 1 {
			fault.Task = new(t.id())
		}
		s.used = -time.Hour // rung once
	})
	if fault != nil {
		o.fault(*fault)
	}
}
