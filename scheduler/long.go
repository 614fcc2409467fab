package scheduler

import (
	"fmt"
	"slices"

	"clbatch/internal/task"
)

// Long reports that a task is in a loop, and can save its state and go on elsewhere.
func (s *Scheduler) Long(id task.ID) {
	if t := s.find(id, onDevice); t != nil {
		t.long, t.device.hasLong = true, true
		s.handOnIfLeaving(t)
	}
}

// Saved reports a task's checkpoint. A suspect that has got so far alone may have company again.
func (s *Scheduler) Saved(id task.ID) {
	t := s.find(id, onDevice)
	if t == nil || !t.suspect {
		return
	}
	t.suspect = false
	t.leaveIncident(false)
	t.overlap = t.overlapLimit()
	t.device.findOverlap()
}

func (s *Scheduler) handOnIfLeaving(t *entry) {
	if s.draining {
		s.handOn(t, "the run was told to stop")
	} else if t.device.paused {
		s.handOn(t, t.device.ID+" was paused")
	}
}

func (s *Scheduler) handOn(t *entry, why string) {
	if t.long && !t.handing {
		t.handing = true
		s.runner.HandOn(t.device.ID, t.id(), why)
	}
}

// claimant is the task that the device is being cleared for, while that can still come.
func (d *device) claimant() *entry {
	if t := d.clearedFor; t != nil && (t.queue == nil || !d.usable() || !t.queue.pool.admits(d)) {
		d.clearedFor = nil
	}
	return d.clearedFor
}

// makeWay has long tasks handed on where they would keep an urgent one waiting.
func (s *Scheduler) makeWay() {
	for _, d := range s.devices {
		if !d.hasLong || !d.usable() {
			continue
		}
		d.hasLong = slices.ContainsFunc(slices.Collect(d.tasks.all), func(t *entry) bool { return t.long })
		if d.hasLong && d.claimant() == nil {
			d.clearedFor = s.urgent(d)
		}
		s.spread(d)
		urgent := d.claimant()
		for t := d.tasks.last; t != nil && urgent != nil; t = t.prev {
			if !urgent.displaces(t) {
				continue
			}
			s.recall(t)
			if urgent.job.Priority > t.job.Priority {
				s.handOn(t, fmt.Sprintf("job %q has a higher priority", urgent.job.Name))
			} else {
				s.handOn(t, fmt.Sprintf("a task of job %q had to run alone", urgent.job.Name))
			}
		}
	}
}

// spread hands one of several long tasks on to an idle device. It takes the lowest priority, which may be getting no time at all.
func (s *Scheduler) spread(d *device) {
	var least *entry
	long := 0
	for t := range d.tasks.all {
		if t.handing {
			return
		}
		if t.long {
			long++
		}
		if t.long && (least == nil || t.job.Priority <= least.job.Priority) {
			least = t
		}
	}
	if long < 2 || least.moves >= maxMoves {
		return
	}
	for _, idle := range s.devices {
		if idle.hungry && idle.tasks.len == 0 && s.suits(least, idle) && !s.boundElsewhere(least, idle) && !least.job.isKeptOff(idle) && idle.fitsNow(least) {
			idle.hungry = false
			least.near = idle
			least.moves++
			s.handOn(least, idle.ID+" was idle")
			return
		}
	}
}

// urgent returns the best of the queued tasks that a device's long ones should make way for, or nil.
func (s *Scheduler) urgent(d *device) (best *entry) {
	for _, p := range s.pools {
		for i := 0; i < min(len(p.queues), maxSkips) && p.admits(d); i++ {
			q := p.queues[i]
			if t := q.tasks.first; (best == nil || q.before(best.queue)) && d.makesWayFor(t) && !s.hasOtherWay(t, d) {
				best = t
			}
		}
	}
	return best
}

// makesWayFor reports whether a long task keeps t off the device, and t would fit if those that it displaces left.
func (d *device) makesWayFor(t *entry) bool {
	if t.parts > 0 || d.fitsNow(t) && d.tasks.len < d.overlap {
		return false
	}
	room, anyLong := d.room(), false
	for other := range d.tasks.all {
		switch {
		case t.displaces(other):
			anyLong = anyLong || other.long
		case other.overlap == 1 || t.overlapLimit() == 1:
			return false
		default:
			room -= d.reservation(other)
		}
	}
	return anyLong && d.reservation(t) <= room
}

// displaces is true for a higher priority, and for a task that must run alone to be judged. One that is long
// itself does that only while it is a suspect, and not to another that is being judged: they would take turns for ever.
func (t *entry) displaces(other *entry) bool {
	if t.job.Priority > other.job.Priority {
		return other.long || other.overlap != 1
	}
	isJudged := other.suspect && other.overlap == 1
	return t.overlapLimit() == 1 && (!t.long || t.suspect && !isJudged && t.job.Priority == other.job.Priority)
}

// hasOtherWay reports whether another device is being cleared for a task, or has no long task to hold it up.
func (s *Scheduler) hasOtherWay(t *entry, d *device) bool {
	return slices.ContainsFunc(s.devices, func(other *device) bool {
		return other != d && other.usable() && t.queue.pool.admits(other) && (other.clearedFor == t || !other.hasLong)
	})
}
