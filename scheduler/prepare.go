package scheduler

import (
	"cmp"
	"slices"
)

const (
	maxRequest   = 256             // tasks in one call of Runner.Prepare
	maxPreparing = 16 * maxRequest // for one job: enough for many cores, yet a newcomer does not wait long
	lookAhead    = 8192            // tasks prepared but not started, shared among the jobs
	minLookAhead = 4               // for one job, however many there are
	searchFactor = 8               // how much further a job looks for tasks that suit a left-out device
)

// firstRequest tracks a job's first Prepare, during which lower priorities do not fill the devices.
type firstRequest uint8

const (
	notAsked firstRequest = iota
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

// prepareAgain does not wait for room in the look-ahead, which may be full of tasks that await this one's end.
func (s *Scheduler) prepareAgain(t *entry) {
	t.job.again = append(t.job.again, t)
	s.setPhase(t.job, t.index, unprepared)
}

// prepare tops up each job's look-ahead, a request at a time in turn.
func (s *Scheduler) prepare() {
	slices.SortFunc(s.toPrepare, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), b.depth-a.depth, a.order-b.order)
	})
	for len(s.toPrepare) > 0 {
		s.toPrepare = slices.DeleteFunc(s.toPrepare, func(j *job) bool {
			j.listed = s.request(j)
			return !j.listed
		})
	}
}

// request asks for more tasks to be prepared, and reports whether there was room for any.
func (s *Scheduler) request(j *job) bool {
	if j.inPhase[unprepared] == 0 || j.inPhase[preparing] >= maxPreparing {
		return false
	}
	room := max(s.roomAhead(j), len(j.again))
	if room == 0 {
		return false
	}
	indices := make([]int, min(maxRequest, room, j.inPhase[unprepared]))
	for i := range indices {
		next := j.nextUnprepared()
		t := s.beginPreparing(j, int(next.index))
		if next.near != noSlot {
			t.near = s.slots[next.near]
		}
		indices[i] = t.index
	}
	if j.firstRequest == notAsked {
		j.firstRequest = awaited
		j.level.awaited++
	}
	s.runner.Prepare(j.ID, indices)
	return true
}

// roomAhead is how many tasks the job's look-ahead lacks, or 0 if they are not worth a request.
func (s *Scheduler) roomAhead(j *job) int {
	quota := max(lookAhead/s.readyJobs, minLookAhead+2*j.inPhase[onDevice])
	ahead := j.inPhase[preparing] + j.inPhase[awaiting] + j.inPhase[queued] + j.inPhase[delayed]
	worthwhile := min(maxRequest, quota/2)
	if quota-ahead < worthwhile && s.leavesOutDevice(j) {
		quota *= searchFactor
	}
	if quota-ahead < worthwhile {
		return 0
	}
	return quota - ahead
}

func (j *job) nextUnprepared() release {
	for len(j.again) > 0 {
		t := j.again[0]
		j.again = j.again[1:]
		if t.phase() == unprepared {
			return release{int32(t.index), noSlot}
		}
	}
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
			d.usable() && s.seat(j, d).allowed && !j.isKeptOff(d)
	})
}
