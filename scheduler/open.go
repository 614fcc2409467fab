package scheduler

import "clbatch/internal/task"

// Extend adds tasks to a job that is Open, after those that it has.
func (s *Scheduler) Extend(id task.JobID, tasks int) {
	j := s.jobs[id]
	if j == nil || !j.Open {
		return
	}
	first := j.Tasks
	j.Tasks += tasks
	j.phase = append(j.phase, make([]phase, tasks)...)
	j.inPhase[waiting] += tasks
	j.counts[Waiting] += tasks
	s.inPhase[waiting] += tasks
	for i := first; i < j.Tasks; i++ {
		s.setPhase(j, i, unprepared)
	}
}

// Close lets a job that is Open end with its last task.
func (s *Scheduler) Close(id task.JobID) {
	if j := s.jobs[id]; j != nil {
		j.Open = false
		s.finishIfOver(j)
	}
}

// Await answers Prepare for a task that has to run, but not yet. Another answer, Changed or Block follows.
func (s *Scheduler) Await(id task.ID) {
	if t := s.find(id, preparing); t != nil {
		s.setPhase(t.job, t.index, awaiting)
	}
}

// Unready reports that a task has lost something that it was prepared with, through no fault of its own.
func (s *Scheduler) Unready(id task.ID) {
	if t := s.takeBack(id, onDevice, publishing); t != nil && !s.abandoned(t) {
		s.prepareAgain(t)
	}
}

// boundElsewhere reports whether a task has to wait for another device, which alone has its input.
func (s *Scheduler) boundElsewhere(t *entry, d *device) bool {
	return t.home != nil && t.home != d && t.home.usable() && s.suits(t, t.home) && !t.home.crowdedOut(t)
}

// Reconsider says that a job's Awaits may have a new answer.
func (s *Scheduler) Reconsider() { s.poolsStale = true }

func (j *job) isKeptOff(d *device) bool { return j.Awaits != nil && j.Awaits(d.ID) }
