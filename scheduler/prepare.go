package scheduler

import (
	"cmp"
	"slices"
)

const (
	prepareBatch = 256
	maxPreparing = 16 * prepareBatch // for one job: enough for many cores, yet a newcomer does not wait long
	lookAhead    = 8192              // tasks prepared but not started, shared among the jobs
	minLookAhead = 4                 // for one job, however many there are
	searchFactor = 8                 // how much further a job looks for tasks that suit a left-out device
)

// firstBatch tracks a job's first Prepare, during which lower priorities do not fill the devices.
type firstBatch uint8

const (
	notAsked firstBatch = iota
	awaited
	answered
)

const noSlot = -1

// release is a task that became ready, and the slot of the device that holds its input.
type release struct{ index, near int32 }

func (s *Scheduler) release(j *job, index, near int) {
	j.released = append(j.released, release{int32(index), int32(near)})
	s.setPhase(j, index, unprepared)
}

// prepare tops up each job's look-ahead, a batch at a time in turn.
func (s *Scheduler) prepare() {
	slices.SortFunc(s.toPrepare, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), b.depth-a.depth, a.order-b.order)
	})
	for len(s.toPrepare) > 0 {
		s.toPrepare = slices.DeleteFunc(s.toPrepare, func(j *job) bool {
			j.listed = s.prepareBatch(j)
			return !j.listed
		})
	}
}

// prepareBatch reports whether there was room for a batch.
func (s *Scheduler) prepareBatch(j *job) bool {
	if j.inPhase[unprepared] == 0 || j.inPhase[preparing] >= maxPreparing {
		return false
	}
	quota := max(lookAhead/s.readyJobs, minLookAhead+2*j.inPhase[onDevice])
	ahead := j.inPhase[preparing] + j.inPhase[queued] + j.inPhase[delayed]
	worthwhile := min(prepareBatch, quota/2)
	if quota-ahead < worthwhile && s.leavesOutDevice(j) {
		quota *= searchFactor
	}
	if quota-ahead < worthwhile {
		return false
	}
	batch := make([]int, min(prepareBatch, quota-ahead, j.inPhase[unprepared]))
	for i := range batch {
		next := j.nextUnprepared()
		t := s.beginPreparing(j, int(next.index))
		if next.near != noSlot {
			t.near = s.slots[next.near]
		}
		batch[i] = t.index
	}
	if j.firstBatch == notAsked {
		j.firstBatch = awaited
		j.level.awaited++
	}
	s.runner.Prepare(j.ID, batch)
	return true
}

func (j *job) nextUnprepared() release {
	for len(j.released) > 0 {
		next := j.released[0]
		j.released = j.released[1:]
		if j.phase[next.index] == unprepared {
			return next
		}
	}
	for j.phase[j.cursor] != unprepared {
		j.cursor++
	}
	return release{int32(j.cursor), noSlot}
}

func (s *Scheduler) beginPreparing(j *job, index int) *entry {
	t := j.live[index]
	if t == nil {
		t = &entry{job: j, index: index}
		j.live[index] = t
	}
	s.setPhase(j, index, preparing)
	return t
}

// leavesOutDevice reports whether some device that the job allows suits none of its queued tasks.
func (s *Scheduler) leavesOutDevice(j *job) bool {
	if !s.devicesKnown || len(j.queues) == 0 {
		return false
	}
	return slices.ContainsFunc(s.devices, func(d *device) bool {
		return !slices.ContainsFunc(j.queues, func(q *queue) bool { return q.pool.admits(d) }) &&
			d.usable() && s.seat(j, d).allowed
	})
}
