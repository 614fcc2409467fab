package scheduler

import (
	"cmp"
	"slices"
)

// phase refines State. It is all that is stored for a task that has not been prepared.
type phase uint8

const (
	waiting phase = iota
	unprepared
	preparing
	awaiting // the runner holds it back
	queued
	delayed // backing off
	accused // blamed for a crash, if its device proves sound
	onDevice
	publishing
	divided // other jobs do its work
	ended
	phases
)

var phaseStates = [ended]State{Waiting, Ready, Ready, Waiting, Ready, Ready, Ready, Running, Running, Running}

type job struct {
	Job
	order   int // of arrival
	depth   int // in its pipeline
	level   *level
	account *account
	owner   *owner

	phase   []phase
	inPhase [phases]int
	counts  Counts
	live    map[int]*entry // tasks that have been sent to prepare and have not ended
	queues  []*queue
	seats   []*seat // by device slot

	awaits      []*job  // After jobs that have not finished
	parents     []*job  // From jobs
	parentsLeft []int32 // for each task, the nodes of edges that it still waits for; nil without From
	followers   []*job  // jobs that have this one in After
	children    []edge
	spoiled     bool     // can no longer finish whole
	verdict     *Outcome // once set, every task that is not running ends this way
	stopped     bool     // by Cancel
	finished    bool

	divisions []*division // of its tasks
	within    *division   // that it is a job of

	again        []*entry  // prepared first, and whatever the look-ahead
	released     []release // prepared before anything that the cursor finds
	cursor       int
	listed       bool // in Scheduler.toPrepare
	firstRequest firstRequest

	queuedSize float64 // of the queued tasks, summed
	meanSize   float64 // of recently prepared tasks
	meanCost   float64 // seconds a task, on whichever device; 0 if unknown
	spread     float64 // mean relative error of the estimates
	measured   int     // tasks whose cost has been seen
	weight     workload

	refusals map[string]refusals // by program
	overlap  int                 // most tasks on a device that has one of these; 0 for no limit
	alone    bool                // it has strayed, or may have; see Runner.Start
	crowded  bool                // it has been said to wait for other programs' memory
	crashes  int                 // tasks charged with a crash since the last success
	samples  int                 // spread-out tasks yet to be tried before giving up
}

func (j *job) isCancelled() bool { return j.verdict != nil && j.verdict.State == Cancelled }

// setPhase moves a task that has not ended to another phase short of the end.
func (s *Scheduler) setPhase(j *job, index int, to phase) {
	s.move(j, index, to, phaseStates[to])
}

func (s *Scheduler) move(j *job, index int, to phase, state State) {
	from := j.phase[index]
	wasReady := j.counts[Ready] > 0
	j.phase[index] = to
	j.inPhase[from]--
	j.inPhase[to]++
	s.inPhase[from]--
	s.inPhase[to]++
	j.counts[phaseStates[from]]--
	j.counts[state]++

	switch isReady := j.counts[Ready] > 0; {
	case isReady && !wasReady:
		s.readyJobs++
	case wasReady && !isReady:
		s.readyJobs--
	}
	if from == preparing && j.firstRequest == awaited {
		j.firstRequest = answered
		j.level.awaited--
	}
	if !j.listed && j.inPhase[unprepared] > 0 {
		j.listed = true
		s.toPrepare = append(s.toPrepare, j)
	}
	j.weigh()
}

// workload sizes up Ready tasks. It is in whole numbers so that running totals cannot drift.
type workload struct {
	micros  int64 // expected of the tasks whose job has a mean cost
	untimed int64 // the other tasks, counted
}

// level holds totals over the jobs of one priority.
type level struct {
	priority int
	jobs     int
	awaited  int // jobs whose first Prepare has not been answered
	workload
}

// weigh brings the job's part of its level's workload up to date.
func (j *job) weigh() {
	now := workload{untimed: int64(j.counts[Ready])}
	if j.meanCost > 0 {
		now = workload{micros: int64(float64(j.counts[Ready]) * j.meanCost * 1e6)}
	}
	j.level.micros += now.micros - j.weight.micros
	j.level.untimed += now.untimed - j.weight.untimed
	j.weight = now
}

func (s *Scheduler) findLevel(priority int) (int, bool) {
	return slices.BinarySearchFunc(s.levels, priority, func(l *level, p int) int { return cmp.Compare(p, l.priority) })
}

func (s *Scheduler) joinLevel(j *job) {
	at, found := s.findLevel(j.Priority)
	if !found {
		s.levels = slices.Insert(s.levels, at, &level{priority: j.Priority})
	}
	j.level = s.levels[at]
	j.level.jobs++
}

func (s *Scheduler) leaveLevel(j *job) {
	j.level.jobs--
	if j.level.jobs == 0 {
		at, _ := s.findLevel(j.Priority)
		s.levels = slices.Delete(s.levels, at, at+1)
	}
}
