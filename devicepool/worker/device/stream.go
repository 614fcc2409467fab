package device

import (
	"slices"
	"time"

	"clbatch/internal/cl"
)

// Stream puts one lane's commands on its two queues, and keeps their order with events.
//
// Most commands are serial: they follow one another on the main queue, and need no event for that.
// Launches may fork instead. Each then waits only for the launches with which it shares a writable
// buffer, so independent steps run side by side. The next serial command joins them.
type Stream struct {
	device    *Device
	queues    [2]cl.Queue
	own       cl.Queue  // the main queue, except while the lane has its turn on the device's
	pending   []command // with events, oldest first
	bare      int       // commands since the last event
	ahead     int       // commands up to the last event that are not known to have ended
	unflushed int
	wait      func(cl.Event) error

	// While forked:
	base  cl.Event // the end of the serial commands
	last  [2]cl.Event
	count [2]int
	uses  map[any]lastUse
}

const (
	mainQueue = iota
	sideQueue
)

// The host stays at most this far ahead of the device: far enough never to let it run dry, and near
// enough that drivers do not spin on a full queue.
const (
	CommandsPerEvent = 128
	CommandsAhead    = 512
)

type command struct {
	event  cl.Event
	covers int // itself and the bare commands before it
	queued time.Time
	timer  Timer
}

// Timer is told when a command ran, and for how long.
type Timer func(start time.Time, took time.Duration)

// lastUse is the latest forked launch to use a buffer. It has waited for the earlier ones.
type lastUse struct {
	queue int
	event cl.Event
}

type enqueue func(cl.Queue, cl.Order) error

// NewStream makes a stream that waits for its commands by calling wait.
func NewStream(d *Device, wait func(cl.Event) error) *Stream { return &Stream{device: d, wait: wait} }

// Open makes the stream's own queue, unless it has one.
func (s *Stream) Open() error {
	err := s.open(mainQueue)
	s.own = s.queues[mainQueue]
	return err
}

// Use puts the commands on one of the device's queues, until UseOwnQueue. None may be pending.
func (s *Stream) Use(q cl.Queue) { s.queues[mainQueue] = q }

// UseOwnQueue undoes Use.
func (s *Stream) UseOwnQueue() { s.queues[mainQueue] = s.own }

// Finish blocks in the driver until the main queue is empty.
func (s *Stream) Finish() error { return s.queues[mainQueue].Finish() }

func (s *Stream) open(queue int) (err error) {
	if s.queues[queue] == 0 {
		s.queues[queue], err = s.device.Context.NewQueue()
	}
	return err
}

// Serial runs a command after all that came before.
func (s *Stream) Serial(t Timer, do enqueue) error {
	if err := s.join(); err != nil {
		return err
	}
	if t == nil && s.device.StickyErrors && s.bare < CommandsPerEvent {
		s.bare++
		return do(s.queues[mainQueue], cl.Order{})
	}
	if _, err := s.tracked(mainQueue, nil, t, do); err != nil {
		return err
	}
	return s.throttle()
}

// Last is Serial for a command that will be waited for. Its event saves Mark a command of its own.
func (s *Stream) Last(do enqueue) error {
	if err := s.join(); err != nil {
		return err
	}
	_, err := s.tracked(mainQueue, nil, nil, do)
	return err
}

func (s *Stream) tracked(queue int, wait []cl.Event, t Timer, do enqueue) (cl.Event, error) {
	c := command{covers: s.bare + 1, queued: time.Now(), timer: t}
	var event cl.Event
	if err := do(s.queues[queue], cl.Order{Wait: wait, Done: &event}); err != nil {
		return 0, err
	}
	c.event = event
	s.bare = 0
	s.pending = append(s.pending, c)
	s.ahead += c.covers
	s.unflushed += c.covers
	if s.unflushed < CommandsPerEvent && s.base == 0 {
		return event, nil
	}
	s.unflushed = 0
	return event, s.queues[queue].Flush()
}

// Mark returns an event for the end of all commands so far. It is valid until the next command.
func (s *Stream) Mark() (cl.Event, error) {
	if err := s.join(); err != nil {
		return 0, err
	}
	if s.bare > 0 || len(s.pending) == 0 {
		if _, err := s.tracked(mainQueue, nil, nil, s.device.marker); err != nil {
			return 0, err
		}
	}
	s.unflushed = 0
	return s.pending[len(s.pending)-1].event, s.queues[mainQueue].Flush()
}

// Fork runs a launch after the earlier ones that use its writable buffers, which are given as pointers.
func (s *Stream) Fork(writable []any, t Timer, do enqueue) error {
	if s.base == 0 {
		base, err := s.Mark()
		if err != nil {
			return err
		}
		s.base = base
		s.uses = map[any]lastUse{}
	}
	var after [2][]cl.Event
	for _, buffer := range writable {
		if use, ok := s.uses[buffer]; ok && !slices.Contains(after[use.queue], use.event) {
			after[use.queue] = append(after[use.queue], use.event)
		}
	}
	// A chain stays on its queue, where order is free; anything else goes to the emptier one.
	queue := mainQueue
	if len(after[mainQueue]) == 0 && (len(after[sideQueue]) > 0 || s.count[sideQueue] < s.count[mainQueue]) {
		queue = sideQueue
	}
	wait := after[1-queue]
	if queue == sideQueue && s.count[sideQueue] == 0 {
		if err := s.open(sideQueue); err != nil {
			return err
		}
		wait = append(wait, s.base)
	}
	event, err := s.tracked(queue, wait, t, do)
	if event == 0 {
		return err
	}
	s.last[queue] = event
	s.count[queue]++
	for _, buffer := range writable {
		s.uses[buffer] = lastUse{queue, event}
	}
	return err
}

func (s *Stream) join() error {
	if s.base == 0 {
		return nil
	}
	side := s.last[sideQueue]
	s.base = 0
	s.last = [2]cl.Event{}
	s.count = [2]int{}
	s.uses = nil
	if side == 0 {
		return nil
	}
	_, err := s.tracked(mainQueue, []cl.Event{side}, nil, s.device.marker)
	return err
}

func (s *Stream) throttle() error {
	for s.ahead > CommandsAhead {
		if err := s.retire(); err != nil {
			return err
		}
	}
	return nil
}

// retire waits for the oldest event and looks at its status: later commands can succeed, with old
// data, after one has failed.
func (s *Stream) retire() error {
	c := s.pending[0]
	if err := s.await(c.event); err != nil {
		return err // the event stays pending, so that every later Drain fails too
	}
	if c.timer != nil {
		c.timer(EventTimes(c.event, c.queued))
	}
	c.event.Release()
	s.pending = s.pending[1:]
	s.ahead -= c.covers
	return nil
}

// Reach waits for an event that Mark has given. Where each command has an event it waits for them in turn, since a
// command that waits behind a running one would pass for a pause of the device.
func (s *Stream) Reach(mark cl.Event) error {
	if s.device.StickyErrors {
		return s.await(mark)
	}
	err := s.join()
	for left := slices.IndexFunc(s.pending, func(c command) bool { return c.event == mark }); err == nil && left >= 0; left-- {
		err = s.retire()
	}
	return err
}

func (s *Stream) await(e cl.Event) error {
	if err := s.wait(e); err != nil {
		return commandError{err}
	}
	return nil
}

// commandError is a command that failed after it was accepted. It hides its status from errors.Is,
// since that would pass for a refusal or a lack of memory.
type commandError struct{ error }

// Drain waits for all commands, and reports whether all succeeded.
func (s *Stream) Drain() error {
	if s.bare == 0 && len(s.pending) == 0 {
		return nil
	}
	_, err := s.Mark()
	for err == nil && len(s.pending) > 0 {
		err = s.retire()
	}
	return err
}
