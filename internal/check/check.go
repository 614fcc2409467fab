// Package check is a dry run of a plan: it builds each task's program and checks its arguments on a real
// worker, but runs nothing and writes no result.
package check

import (
	"errors"
	"fmt"
	"sync"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

const tasksAtOnce = 1024

// Checker is the devicepool.Listener that has workers check tasks.
type Checker struct {
	mu       sync.Mutex
	devices  []*device
	lastJob  task.JobID
	cached   map[*plan.Sweep][]bool // see SkipCached
	progress Progress
}

// Progress is how far the check of a job has come.
type Progress struct {
	Job            string
	Checked, Tasks int
}

// Progress may be called beside Check.
func (c *Checker) Progress() Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress
}

// New makes a checker with no devices.
func New() *Checker { return new(Checker) }

// dryRun is a task for a worker to check: a whole one, or some of a split task's work.
type dryRun struct {
	wire.Task
	of    *jobs.Task
	label string // which of a split task's work it is
	need  scheduler.Need
}

// sweepCheck is the check of one sweep.
type sweepCheck struct {
	*Checker
	report  Report
	sweep   *plan.Sweep
	allowed []*device
	ids     map[jobKey]task.JobID
	jobs    []wire.Job
	dryRuns []dryRun
	variant []jobs.Binding // of a tuned job, once it is chosen
	seen    int            // tasks so far
	skips   bool           // the latest is cached
}

// jobKey tells a sweep's job, which has the zero key, from those that run its merging kernels.
type jobKey struct {
	label   string
	buffers int
}

// Check checks every task of one sweep.
func (c *Checker) Check(planned *plan.Plan, sweep *plan.Sweep) Report {
	s := &sweepCheck{Checker: c, report: newReport(planned, sweep), sweep: sweep, ids: map[jobKey]task.JobID{}}
	s.chooseDevices()
	for i := range sweep.Len {
		s.noteProgress(len(s.dryRuns))
		s.seen++
		s.skips = c.cached[sweep] != nil && c.cached[sweep][i]
		t, err := sweep.Preview(i)
		if err == nil {
			err = s.add(t)
		}
		if s.skips {
			s.report.Cached++
		} else if errors.Is(err, plan.ErrUnforeseeable) {
			s.report.Unchecked++
		} else if err != nil {
			s.report.fail(sweep.Name(i), err.Error())
		}
		if len(s.dryRuns) >= tasksAtOnce || i == sweep.Len-1 {
			s.sendAll()
		}
	}
	return s.report
}

// noteProgress is told how many dry runs have no verdict yet. A split task has several.
func (s *sweepCheck) noteProgress(open int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress.Job != s.sweep.Job.Name {
		s.progress = Progress{Job: s.sweep.Job.Name, Tasks: s.sweep.Len}
	}
	s.progress.Checked = max(s.progress.Checked, s.seen-open)
}

func (s *sweepCheck) chooseDevices() {
	job := s.sweep.Job
	if job.Command != nil {
		s.report.Devices = []string{wire.CommandsID}
		return
	}
	if !job.NeedsDevice() {
		s.report.Devices = []string{wire.HostID}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.devices {
		if len(job.Devices) == 0 || devicepool.Matches(job.Devices, d.Device) {
			s.allowed = append(s.allowed, d)
			s.report.Devices = append(s.report.Devices, d.ID)
		}
	}
}

func (s *sweepCheck) add(t *jobs.Task) error {
	job := s.sweep.Job
	s.report.describe(job, t)
	switch {
	case job.Command != nil:
		return s.addCommand(t)
	case job.Parts != nil:
		return s.addParts(t)
	case job.IsDivided():
		return s.addMerges(t)
	case job.NeedsDevice():
		s.addDryRun(t, "", job, t)
		return nil
	}
	return checkValues(job, t)
}

func (s *sweepCheck) addCommand(t *jobs.Task) error {
	line, err := s.sweep.CommandLine(t)
	if t.Name == s.report.First {
		s.report.Command = line
	}
	return err
}

// checkValues is all that is left to check of a task with no steps.
func checkValues(job *jobs.Job, t *jobs.Task) error {
	scope := job.Scope(t)
	for i := range job.Buffers {
		if err := scope.CheckStart(&job.Buffers[i], t.Buffers[i].Header); err != nil {
			return job.Errorf("%w", err)
		}
	}
	return nil
}

func (s *sweepCheck) addDryRun(of *jobs.Task, label string, job *jobs.Job, t *jobs.Task) {
	s.report.noteMemory(t)
	if s.skips {
		return
	}
	var key jobKey
	if job != s.sweep.Job {
		key = jobKey{label, len(job.Buffers)}
	}
	if s.ids[key] == 0 {
		s.lastJob++
		s.ids[key] = s.lastJob
		s.jobs = append(s.jobs, wire.Job{ID: s.lastJob, Job: job, Check: true})
	}
	need := engine.NeedOf(job, t)
	if t != of {
		need.Parts = 1 // for the advice, if it is too large
	}
	s.dryRuns = append(s.dryRuns, dryRun{wire.Task{Job: s.ids[key], Task: t}, of, label, need})
}

// attempt is a dry run on a model of device. What does not build on one of them builds on none.
type attempt struct {
	dryRun int
	model  string
}

func (s *sweepCheck) sendAll() {
	if tune := s.sweep.Job.Tune(); tune != nil && len(s.dryRuns) > 0 {
		if s.variant == nil {
			s.variant = s.chooseVariant(tune)
		}
		for i, t := range s.dryRuns {
			s.dryRuns[i] = t.as(s.variant)
		}
	}
	verdicts := s.offer(s.dryRuns, s.noteProgress)
	var failed *jobs.Task
	for i, t := range s.dryRuns {
		if result := verdicts[i]; result.Verdict != wire.Staged && t.of != failed {
			failed = t.of
			s.report.failDryRun(t, result)
		}
	}
	s.dryRuns = nil
}

// offer gives the dry runs to one device after another, as long as they are refused.
// progress is told how many have no verdict yet.
func (s *sweepCheck) offer(dryRuns []dryRun, progress func(open int)) map[int]wire.Result {
	verdicts := map[int]wire.Result{}
	for i, t := range dryRuns {
		t.Task.Task.Index = i
		verdicts[i] = wire.Result{Verdict: wire.Refused, Error: fmt.Sprintf("devices = %q matches no device in use", s.sweep.Job.Devices)}
	}
	tried := map[attempt]bool{}
	for _, d := range s.allowed {
		var offered []wire.Task
		for i, t := range dryRuns {
			if v := verdicts[i].Verdict; v != wire.Refused && (v != wire.RefusedProgram || tried[attempt{i, d.Model()}]) {
				continue
			}
			if err := d.limits.TooSmall(t.need); err != nil {
				verdicts[i] = wire.Result{Verdict: wire.Refused, Error: err.Error()}
			} else {
				offered = append(offered, t.Task)
				delete(verdicts, i)
				tried[attempt{i, d.Model()}] = true
			}
		}
		d.check(s.jobs, offered, verdicts, progress)
	}
	return verdicts
}
