package scheduler

import (
	"errors"
	"math"
	"slices"
	"time"

	"clbatch/internal/task"
)

const (
	fixedSize  = 256 << 10 // a task's fixed cost, as the bytes that would cost as much
	maxChanges = 3
)

// ErrInputKeepsChanging is the outcome of a task whose input changed under it on every try.
var ErrInputKeepsChanging = errors.New("an input changed each time it was read; run again once it has been written")

// entry is the state of a task from its first Prepare to its end.
type entry struct {
	job        *job
	index      int
	prev, next *entry // in its queue, or on its device
	queue      *queue

	parts    int       // see Need
	division *division // set while it is divided

	program string
	memory  int64 // bytes in its buffers
	guards  int64
	largest BufferNeed
	near    *device // preferred: it holds an input, or the task was recalled for it
	home    *device // it alone holds an input
	avoid   *device // the last try failed there

	device *device // where it is, or last ran
	placement

	failures, changes, kills int
	doubted                  bool // a crash of its has been put down to the tasks before it
	moves                    int  // times recalled for another device
	shortages                int  // times its device ran out of memory
	refusals                 refusals
	suspect                  bool
	crashed                  bool // has been charged with a crash
	sample                   bool
	long                     bool // it has been seen in a loop that can be handed on
	incident                 *incident
}

// placement describes one visit to a device.
type placement struct {
	seat     *seat
	expected float64 // seconds; 0 if unknown
	charged  float64 // to the job's account
	since    time.Time
	usedThen float64 // its device's used, when it was sent
	overlap  int     // most tasks that may be on the device meanwhile
	parked   bool
	recalled bool
	stopping bool
	handing  bool // it has been asked to hand on
	warned   bool
}

func (t *entry) id() task.ID { return task.ID{Job: t.job.ID, Index: t.index} }

func (t *entry) phase() phase { return t.job.phase[t.index] }

// size is what a task's cost is taken to be proportional to.
func (t *entry) size() float64 { return float64(t.memory) + fixedSize }

// find returns the task if it is in one of the given phases.
func (s *Scheduler) find(id task.ID, in ...phase) *entry {
	if j := s.jobs[id.Job]; j != nil {
		if t := j.live[id.Index]; t != nil && slices.Contains(in, t.phase()) {
			return t
		}
	}
	return nil
}

// takeBack is find, and frees whatever the task held on a device.
func (s *Scheduler) takeBack(id task.ID, in ...phase) *entry {
	t := s.find(id, in...)
	if t != nil && t.phase() == onDevice {
		s.vacate(t, s.usedBeforeStop(t))
	} else if t != nil {
		t.leaveDivision()
	}
	return t
}

// abandoned ends a task that came back to a job that is being wound up.
func (s *Scheduler) abandoned(t *entry) bool {
	if t.job.verdict != nil {
		s.end(t.job, t.index, *t.job.verdict)
	}
	return t.phase() == ended
}

// requeue puts a task that has been on a device ahead of its siblings.
func (s *Scheduler) requeue(t *entry) {
	if !s.abandoned(t) {
		s.enqueue(t, true)
	}
}

func (s *Scheduler) fail(t *entry, err error) {
	s.end(t.job, t.index, Outcome{State: Failed, Err: err})
}

// Preparing reports whether a task still waits for the answer to Prepare.
func (s *Scheduler) Preparing(id task.ID) bool { return s.find(id, preparing) != nil }

// Prepared reports that a task has to run, and what it needs.
func (s *Scheduler) Prepared(id task.ID, need Need) {
	t := s.find(id, preparing, awaiting)
	if t == nil {
		return
	}
	t.setNeed(need)
	t.home = nil
	if need.Near != "" {
		t.near = s.device(need.Near)
	}
	if need.Stays {
		t.home = t.near
	}
	t.job.meanSize = blend(t.job.meanSize, t.size())
	s.enqueue(t, t.sample || t.device != nil)
}

func (t *entry) setNeed(need Need) {
	t.program, t.largest = need.Program, BufferNeed{}
	t.parts = need.Parts
	t.memory, t.guards = 0, 0
	for _, b := range need.Buffers {
		t.memory = addCapped(t.memory, b.Bytes)
		t.guards += b.Guards
		if b.Bytes >= t.largest.Bytes {
			t.largest = b
		}
	}
}

func addCapped(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// Cached reports that a task's results are already current.
func (s *Scheduler) Cached(id task.ID) {
	if t := s.find(id, preparing, awaiting); t != nil {
		s.end(t.job, t.index, Outcome{State: Cached})
	}
}

// Parked reports that a task waits for a build, so that its device may be given other work.
func (s *Scheduler) Parked(id task.ID) {
	if t := s.find(id, onDevice); t != nil && !t.parked {
		t.parked = true
		t.device.window.add(t, -1)
	}
}

// Left reports that a task is off its device; Done, Failed, Changed or Returned follows.
// cost is its share of the time that the device was busy, builds left out.
func (s *Scheduler) Left(id task.ID, cost time.Duration) {
	t := s.find(id, onDevice)
	if t == nil {
		return
	}
	seconds := max(cost, time.Microsecond).Seconds()
	s.warnIfSlow(t, seconds)
	s.vacate(t, seconds)
	s.learn(t, seconds)
	t.device.progressAt, s.lastProgress = s.now, s.now
	t.suspect = false
	t.leaveIncident(false)
	s.setPhase(t.job, t.index, publishing)
}

// Done reports that a task's results are published.
func (s *Scheduler) Done(id task.ID) {
	if t := s.takeBack(id, onDevice, publishing); t != nil {
		t.job.crashes = 0
		s.end(t.job, t.index, Outcome{State: Done})
	}
}

// Failed reports an error in preparing, running or publishing a task. It uses up a try.
func (s *Scheduler) Failed(id task.ID, err error) {
	if t := s.takeBack(id, preparing, awaiting, divided, onDevice, publishing); t != nil {
		s.retryOrFail(t, err)
	}
}

// Returned reports that a task was not run, or its result was discarded, through no fault of its own.
func (s *Scheduler) Returned(id task.ID) {
	if t := s.takeBack(id, onDevice, publishing); t != nil {
		s.requeue(t)
	}
}

// Changed reports that an input is no longer as it was prepared. The third time, the task fails.
func (s *Scheduler) Changed(id task.ID) {
	t := s.takeBack(id, preparing, awaiting, onDevice, publishing)
	if t == nil || s.abandoned(t) {
		return
	}
	if v := t.job.within; v != nil {
		v.changed = true
		s.review(v)
		s.end(t.job, t.index, Outcome{State: Cancelled})
		return
	}
	t.changes++
	if t.changes >= maxChanges {
		s.fail(t, ErrInputKeepsChanging)
		return
	}
	s.prepareAgain(t)
}

// taskList is a doubly linked list through entry.prev and entry.next.
type taskList struct {
	first, last *entry
	len         int
}

// insertAfter puts t behind prev, or first if prev is nil.
func (l *taskList) insertAfter(prev, t *entry) {
	t.prev = prev
	if prev == nil {
		t.next, l.first = l.first, t
	} else {
		t.next, prev.next = prev.next, t
	}
	if t.next == nil {
		l.last = t
	} else {
		t.next.prev = t
	}
	l.len++
}

func (l *taskList) remove(t *entry) {
	if t.prev == nil {
		l.first = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		l.last = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.prev, t.next = nil, nil
	l.len--
}

// all iterates in order. The list must not change meanwhile.
func (l *taskList) all(yield func(*entry) bool) {
	for t := l.first; t != nil && yield(t); t = t.next {
	}
}
