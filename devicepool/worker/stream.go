package worker

import (
	"slices"
	"time"

	"clbatch/internal/cl"
)

// stream puts one lane's commands on its two queues, and keeps their order with events.
//
// Most commands are serial: they follow one another on the main queue, and need no event for that.
// Launches may fork instead. Each then waits only for the commands that wrote what it reads, or that
// used what it may write, so independent steps run side by side. The next serial command joins them.
type stream struct {
	device    *device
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
	uses  map[*buffer]*bufferUse
}

const (
	mainQueue = iota
	sideQueue
)

// The host stays at most this far ahead of the device: far enough never to let it run dry, and near
// enough that drivers do not spin on a full queue.
const (
	commandsPerEvent = 128
	commandsAhead    = 512
)

type command struct {
	event  cl.Event
	covers int // itself and the bare commands before it
	queued time.Time
	timer  timer
}

// timer is told when a command ran, and for how long.
type timer func(start time.Time, took time.Duration)

// bufferUse is the forked launches that a later one may have to wait for, on each queue.
type bufferUse struct{ written, used [2]cl.Event }

// access is one buffer that a launch uses.
type access struct {
	buffer *buffer
	writes bool
}

type enqueue func(cl.Queue, cl.Order) error

func (s *stream) useOwnQueue() error {
	err := s.open(mainQueue)
	s.own = s.queues[mainQueue]
	return err
}

func (s *stream) open(queue int) (err error) {
	if s.queues[queue] == 0 {
		s.queues[queue], err = s.device.context.NewQueue()
	}
	return err
}

// serial runs a command after all that came before.
func (s *stream) serial(t timer, do enqueue) error {
	if err := s.join(); err != nil {
		return err
	}
	if t == nil && s.device.stickyErrors && s.bare < commandsPerEvent {
		s.bare++
		return do(s.queues[mainQueue], cl.Order{})
	}
	if _, err := s.tracked(mainQueue, nil, t, do); err != nil {
		return err
	}
	return s.throttle()
}

func (s *stream) tracked(queue int, wait []cl.Event, t timer, do enqueue) (cl.Event, error) {
	c := command{covers: s.bare + 1, queued: time.Now(), timer: t}
	var event cl.Event
	if err := do(s.queues[queue], cl.Order{Wait: wait, Done: &event}); err != nil {
		return 0, err
	}
	c.event, s.bare = event, 0
	s.pending = append(s.pending, c)
	s.ahead += c.covers
	if s.unflushed += c.covers; s.unflushed < commandsPerEvent && s.base == 0 {
		return event, nil
	}
	s.unflushed = 0
	return event, s.queues[queue].Flush()
}

func marker(q cl.Queue, o cl.Order) error { return q.Marker(o) }

// mark returns an event for the end of all commands so far. It is valid until the next command.
func (s *stream) mark() (cl.Event, error) {
	if err := s.join(); err != nil {
		return 0, err
	}
	if s.bare > 0 || len(s.pending) == 0 {
		if _, err := s.tracked(mainQueue, nil, nil, marker); err != nil {
			return 0, err
		}
	}
	s.unflushed = 0
	return s.pending[len(s.pending)-1].event, s.queues[mainQueue].Flush()
}

// fork runs a launch as soon as the buffers that it uses allow.
func (s *stream) fork(accesses []access, t timer, do enqueue) error {
	if s.base == 0 {
		base, err := s.mark()
		if err != nil {
			return err
		}
		s.base, s.uses = base, map[*buffer]*bufferUse{}
	}
	var after [2][]cl.Event
	for _, a := range accesses {
		if s.uses[a.buffer] == nil {
			s.uses[a.buffer] = new(bufferUse)
		}
		conflicts := s.uses[a.buffer].written
		if a.writes {
			conflicts = s.uses[a.buffer].used
		}
		for queue, event := range conflicts {
			if event != 0 && !slices.Contains(after[queue], event) {
				after[queue] = append(after[queue], event)
			}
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
	for _, a := range accesses {
		use := s.uses[a.buffer]
		if use.used[queue] = event; a.writes {
			use.written[queue] = event
		}
	}
	return err
}

func (s *stream) join() error {
	if s.base == 0 {
		return nil
	}
	side := s.last[sideQueue]
	s.base, s.last, s.count, s.uses = 0, [2]cl.Event{}, [2]int{}, nil
	if side == 0 {
		return nil
	}
	_, err := s.tracked(mainQueue, []cl.Event{side}, nil, marker)
	return err
}

func (s *stream) throttle() error {
	for s.ahead > commandsAhead {
		if err := s.retire(); err != nil {
			return err
		}
	}
	return nil
}

// retire waits for the oldest event and looks at its status: later commands can succeed, with old
// data, after one has failed.
func (s *stream) retire() error {
	c := s.pending[0]
	if err := s.wait(c.event); err != nil {
		return deviceError{err}
	}
	if c.timer != nil {
		c.timer(eventTimes(c.event, c.queued))
	}
	c.event.Release()
	s.pending, s.ahead = s.pending[1:], s.ahead-c.covers
	return nil
}

// drain waits for all commands, and reports whether all succeeded.
func (s *stream) drain() error {
	_, err := s.mark()
	for err == nil && len(s.pending) > 0 {
		err = s.retire()
	}
	return err
}

// deviceError is a command that failed after it was accepted. Its event stays pending, so that
// every later drain fails too.
type deviceError struct{ error }
