package scheduler

import (
	"math"
	"slices"
	"time"
)

type status uint8

const (
	up status = iota
	down
	aside
	removed
)

const unlimited = math.MaxInt

type device struct {
	Device
	slot       int // stable while it is present
	status     status
	reason     error // why it is down or set aside
	paused     bool
	others     Others
	restarting bool
	sent       int // tasks that its present worker has been given

	tasks      taskList // in the order sent
	window     load     // the tasks that are not parked
	reserved   int64
	backlog    float64   // seconds that its tasks are expected to take
	used       float64   // seconds that its tasks have been charged with
	progressAt time.Time // when a task last left, or it stopped being idle
	headSince  time.Time // when its oldest task became that
	overlap    int       // the lowest limit among its tasks
	lowest     int       // no task that could be recalled has a lower priority

	throttle      int // most tasks at once, after running out of memory
	throttleUntil time.Time
	preemptAfter  time.Time
	stopping      int // cancelled tasks not yet given back
	stopBy        time.Time
	accused       *entry
	hasLong       bool   // one of its tasks may be long
	clearedFor    *entry // it takes no other task while this one is queued

	// Valid during one Dispatch.
	finish   float64 // seconds until it is expected to be idle
	hungry   bool    // has room, but found no task to take
	promised load    // being recalled for it
}

// load counts tasks, and the time expected of them when they were sent.
type load struct {
	tasks   int
	untimed int
	slow    int // expected to take longWait or more
	seconds float64
}

func (l *load) add(t *entry, sign int) {
	l.tasks += sign
	l.seconds += float64(sign) * t.expected
	if t.expected == 0 {
		l.untimed += sign
	}
	if t.expected >= longWait {
		l.slow += sign
	}
}

// seat is what one job has to do with one device.
type seat struct {
	device  *device
	allowed bool
	timing  *timing // looked up when first needed
	load
}

func (s *Scheduler) seat(j *job, d *device) *seat {
	if d.slot >= len(j.seats) {
		j.seats = append(j.seats, make([]*seat, len(s.slots)-len(j.seats))...)
	}
	if old := j.seats[d.slot]; old == nil || old.device != d {
		j.seats[d.slot] = &seat{device: d, allowed: j.Host == d.Host && (j.Allows == nil || j.Allows(d.ID))}
	}
	return j.seats[d.slot]
}

func (d *device) usable() bool {
	return d.status == up && !d.paused && !d.others.Avoid && !d.restarting
}

func (s *Scheduler) device(id string) *device {
	if at := slices.IndexFunc(s.devices, func(d *device) bool { return d.ID == id }); at >= 0 {
		return s.devices[at]
	}
	return nil
}

// DevicesKnown reports that the first search for devices is over. Until then tasks are prepared,
// but neither placed nor failed for want of a device.
func (s *Scheduler) DevicesKnown() {
	s.devicesKnown = true
	s.devicesChanged()
}

// ExpectDevices says that devices come one by one, as a cluster's do. A task that suits none then
// fails only when none has come or gone for the time of grace.
func (s *Scheduler) ExpectDevices(grace time.Duration) { s.grace = grace }

func (s *Scheduler) devicesChanged() {
	s.poolsStale = true
	if s.grace > 0 {
		s.settledAt = s.now.Add(s.grace)
	}
}

// AddDevice makes a device usable at once.
func (s *Scheduler) AddDevice(spec Device) {
	if s.device(spec.ID) != nil {
		return
	}
	spec.Lanes = max(spec.Lanes, 1)
	d := &device{Device: spec, slot: slices.Index(s.slots, nil), overlap: unlimited, lowest: unlimited}
	if d.slot < 0 {
		d.slot = len(s.slots)
		s.slots = append(s.slots, nil)
	}
	s.slots[d.slot] = d
	s.devices = append(s.devices, d)
	s.devicesChanged()
}

// SetLanes changes how many tasks a device works on at once.
func (s *Scheduler) SetLanes(id string, lanes int) {
	if d := s.device(id); d != nil {
		d.Lanes = max(lanes, 1)
	}
}

// RemoveDevice forgets a device. Its tasks come back unblamed.
func (s *Scheduler) RemoveDevice(id string) {
	d := s.device(id)
	if d == nil {
		return
	}
	s.setStatus(d, removed, nil)
	s.slots[d.slot] = nil
	s.devices = without(s.devices, d)
	s.devicesChanged()
	s.acquitAll(d)
}

func (s *Scheduler) setStatus(d *device, to status, reason error) {
	d.status, d.reason, d.restarting = to, reason, false
	d.sent = 0
	s.poolsStale = true
}

// Pause stops giving a device tasks, recalls those it has not started, and has the long ones handed on.
func (s *Scheduler) Pause(id string) {
	if d := s.device(id); d != nil {
		d.paused, s.poolsStale = true, true
		s.recallAll(d)
	}
}

// Resume undoes Pause.
func (s *Scheduler) Resume(id string) {
	if d := s.device(id); d != nil {
		d.paused, s.poolsStale = false, true
	}
}

func (s *Scheduler) recallAll(d *device) {
	// Newest first, so that they come back to the front of their queues in order.
	for t := d.tasks.last; t != nil; t = t.prev {
		s.recall(t)
		s.handOnIfLeaving(t)
	}
}

func (s *Scheduler) recall(t *entry) {
	if !t.recalled {
		t.recalled = true
		s.runner.Recall(t.device.ID, t.id())
	}
}

// reservation is the memory that a task holds on a device that is big enough for it.
func (d *device) reservation(t *entry) int64 { return min(addCapped(t.memory, t.guards), d.Memory) }

// occupy books a task onto a device.
func (s *Scheduler) occupy(t *entry, d *device) {
	if d.tasks.len == 0 {
		d.progressAt, d.headSince = s.now, s.now
	}
	t.device = d
	t.since, t.usedThen = s.now, d.used
	d.sent++
	d.hasLong = d.hasLong || t.long
	d.tasks.insertAfter(d.tasks.last, t)
	d.window.add(t, 1)
	t.seat.add(t, 1)
	t.seat.timing.pending += t.size()
	d.reserved += d.reservation(t)
	d.backlog += t.expected
	d.overlap = min(d.overlap, t.overlap)
	d.lowest = min(d.lowest, t.job.Priority)
}

// vacate undoes occupy, and settles the job's account for the seconds really used.
func (s *Scheduler) vacate(t *entry, seconds float64) {
	d := t.device
	if t == d.tasks.first {
		d.headSince = s.now
	}
	d.tasks.remove(t)
	if !t.parked {
		d.window.add(t, -1)
	}
	t.seat.add(t, -1)
	t.seat.timing.pending -= t.size()
	d.reserved -= d.reservation(t)
	d.backlog -= t.seat.timing.estimate(t)
	if d.tasks.len == 0 {
		d.backlog, d.window, d.lowest = 0, load{}, unlimited
	}
	if t.overlap != unlimited {
		d.findOverlap()
	}
	if t.stopping {
		d.stopping--
		if d.stopping == 0 {
			d.stopBy = time.Time{}
		}
	}
	t.job.account.charge(seconds - t.charged)
	t.job.owner.account.charge(seconds - t.charged)
	d.used += seconds
	if seconds > 0 && !d.Host {
		s.runner.Charged(t.job.ID, duration(seconds))
	}
}

func (d *device) findOverlap() {
	d.overlap = unlimited
	for t := range d.tasks.all {
		d.overlap = min(d.overlap, t.overlap)
	}
}

// evacuate takes every task off a device, and returns them newest first. used has the seconds of those that ran.
func (s *Scheduler) evacuate(d *device, used map[*entry]float64) []*entry {
	tasks := make([]*entry, 0, d.tasks.len)
	for d.tasks.len > 0 {
		tasks = append(tasks, d.tasks.last)
		s.vacate(d.tasks.last, used[d.tasks.last])
	}
	return tasks
}

// remaining estimates the seconds until a device is idle. Once its oldest task is overdue the
// estimate grows again, so that a stuck device is not trusted for long.
func (s *Scheduler) remaining(d *device) float64 {
	head := d.tasks.first
	if head == nil {
		return 0
	}
	current := head.seat.timing.estimate(head)
	return max(d.backlog-current, 0) + math.Abs(current-s.now.Sub(d.progressAt).Seconds())
}
