package scheduler

import (
	"container/heap"
	"fmt"
	"time"

	"clbatch/internal/task"
)

const (
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 30 * time.Second
	throttleFor  = 10 * time.Second

	// A task that finds a device out of memory is tried again at once, then alone after a pause,
	// and in the end counts the device as refusing it, unless other programs may be the cause.
	shortagesBeforeAlone   = 2
	shortagesBeforeRefusal = 5
)

func backOff(times int) time.Duration { return min(firstBackOff<<min(times-1, 16), maxBackOff) }

// retryOrFail uses up one of a task's tries.
func (s *Scheduler) retryOrFail(t *entry, err error) {
	t.failures++
	switch j := t.job; {
	case j.isCancelled():
		s.end(j, t.index, *j.verdict)
	case j.verdict != nil || t.failures > j.Retries:
		s.fail(t, err)
	default:
		t.avoid = t.device
		pause := backOff(t.failures)
		s.runner.Warn(j.ID, t.index, "task_retry", fmt.Sprintf("try %d failed, so trying again in %v: %v", t.failures, pause, err))
		s.delay(t, pause, true)
	}
}

// OutOfMemory reports that the driver had no room for a task, though the reservations allowed it.
func (s *Scheduler) OutOfMemory(id task.ID, err error) {
	t := s.takeBack(id, onDevice, publishing)
	if t == nil || s.abandoned(t) {
		return
	}
	d := t.device
	fewer := max(min(d.tasks.len+1, d.Lanes)/2, 1)
	if s.now.Before(d.throttleUntil) {
		fewer = min(fewer, d.throttle)
	} else {
		s.runner.Warn(id.Job, id.Index, "out_of_memory",
			fmt.Sprintf("%s, so it is given fewer tasks at once for a while: %v", d.ranOut(), err))
	}
	d.throttle, d.throttleUntil = fewer, s.now.Add(throttleFor)

	t.shortages++
	if d.mayLackRoom(t) {
		t.shortages = min(t.shortages, shortagesBeforeRefusal-1)
	}
	switch {
	case t.shortages < shortagesBeforeAlone:
		s.requeue(t)
	case t.shortages < shortagesBeforeRefusal:
		s.delay(t, backOff(t.shortages), false)
	default:
		t.shortages = 0
		t.refusals = t.refusals.with(d, fmt.Errorf(
			"the device ran out of memory with only this task (%s) on it; is another program using it? %w", inUnits(t.memory), err))
		s.requeue(t)
	}
}

type delay struct {
	until     time.Time
	task      *entry
	reprepare bool
}

func (s *Scheduler) delay(t *entry, pause time.Duration, reprepare bool) {
	s.setPhase(t.job, t.index, delayed)
	heap.Push(&s.delayed, delay{s.now.Add(pause), t, reprepare})
}

func (s *Scheduler) releaseDelayed() {
	for len(s.delayed) > 0 {
		next := s.delayed[0]
		t := next.task
		if t.phase() != ended && !s.due(next.until) {
			return
		}
		heap.Pop(&s.delayed)
		switch {
		case t.phase() == ended:
		case next.reprepare:
			s.prepareAgain(t)
		default:
			s.requeue(t)
		}
	}
}

type delayHeap []delay

func (h delayHeap) Len() int           { return len(h) }
func (h delayHeap) Less(a, b int) bool { return h[a].until.Before(h[b].until) }
func (h delayHeap) Swap(a, b int)      { h[a], h[b] = h[b], h[a] }
func (h *delayHeap) Push(x any)        { *h = append(*h, x.(delay)) }
func (h *delayHeap) Pop() any          { return popLast((*[]delay)(h)) }
