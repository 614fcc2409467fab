// Package check rehearses a plan: it builds each task's program and checks its arguments on a real
// worker, but runs nothing and writes no result.
package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

const (
	tasksAtOnce = 1024
	maxFailures = 10 // listed for each job, and as many warnings
)

// Report is the plan of one job, and what would go wrong.
type Report struct {
	Job       string    `json:"job"`
	Tasks     int       `json:"tasks"`
	Results   string    `json:"results"`
	After     []string  `json:"after,omitempty"`
	Devices   []string  `json:"devices"`
	Memory    int64     `json:"memory"`              // of the largest task
	First     string    `json:"first,omitempty"`     // the first task
	Buffers   []string  `json:"buffers,omitempty"`   // and its buffers
	Unchecked int       `json:"unchecked,omitempty"` // tasks that depend on what only a run can tell
	Failing   int       `json:"failing"`
	Failures  []Failure `json:"failures,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// Failure is a task that would fail.
type Failure struct {
	Task  string `json:"task"`
	Error string `json:"error"`
}

// Checker is the devicepool.Listener that rehearses tasks.
type Checker struct {
	mu      sync.Mutex
	devices []*device
	lastJob task.JobID
}

type device struct {
	wire.Device
	memory  int64
	worker  devicepool.Worker
	results chan wire.Result
	lost    chan struct{}
	cause   error
}

// New makes a checker with no devices.
func New() *Checker { return new(Checker) }

// Check rehearses every task of one sweep.
func (c *Checker) Check(planned *plan.Plan, sweep *plan.Sweep) Report {
	report := Report{Job: sweep.Job.Name, Tasks: sweep.Len, Results: sweep.Folder}
	upstream := slices.Clone(sweep.After)
	for _, link := range sweep.From {
		upstream = append(upstream, link.Sweep)
	}
	slices.Sort(upstream)
	for _, i := range slices.Compact(upstream) {
		report.After = append(report.After, planned.Sweeps[i].Job.Name)
	}
	c.lastJob++
	var allowed []*device
	c.mu.Lock()
	for _, d := range c.devices {
		if len(sweep.Job.Devices) == 0 || devicepool.Matches(sweep.Job.Devices, d.Device) {
			allowed, report.Devices = append(allowed, d), append(report.Devices, d.ID)
			d.worker.Order(func(o *wire.Orders) { o.Jobs = append(o.Jobs, wire.Job{ID: c.lastJob, Job: sweep.Job, Check: true}) })
		}
	}
	c.mu.Unlock()
	for first := 0; first < sweep.Len; first += tasksAtOnce {
		var tasks []*jobs.Task
		for i := first; i < min(first+tasksAtOnce, sweep.Len); i++ {
			if t, err := sweep.Preview(i); errors.Is(err, plan.ErrUnforeseeable) {
				report.Unchecked++
			} else if err != nil {
				report.fail(sweep.Name(i), err.Error())
			} else {
				tasks = append(tasks, t)
				report.describe(sweep.Job, t)
			}
		}
		c.rehearse(&report, sweep.Job, tasks, allowed)
	}
	return report
}

// rehearse offers the tasks to one device after another, as long as they are refused.
func (c *Checker) rehearse(report *Report, job *jobs.Job, tasks []*jobs.Task, devices []*device) {
	verdicts := map[int]wire.Result{}
	for _, t := range tasks {
		verdicts[t.Index] = wire.Result{Verdict: wire.Refused, Error: fmt.Sprintf("devices = %q matches no device in use", job.Devices)}
	}
	for _, d := range devices {
		var offered []wire.Task
		for _, t := range tasks {
			if v := verdicts[t.Index].Verdict; v != wire.Refused && v != wire.RefusedProgram {
				continue
			}
			if err := (scheduler.Device{Memory: d.memory, MaxBuffer: d.MaxBuffer}).TooSmall(engine.NeedOf(job, t)); err != nil {
				verdicts[t.Index] = wire.Result{Verdict: wire.Refused, Error: err.Error()}
			} else {
				offered = append(offered, wire.Task{Job: c.lastJob, Task: t})
			}
		}
		d.worker.Order(func(o *wire.Orders) { o.Tasks = append(o.Tasks, offered...) })
		for _, t := range offered {
			delete(verdicts, t.Task.Index)
		}
		d.collect(offered, verdicts)
	}
	for _, t := range tasks {
		if result := verdicts[t.Index]; result.Verdict != wire.Staged {
			if result.Log != "" && !slices.ContainsFunc(report.Failures, func(f Failure) bool { return strings.HasSuffix(f.Error, result.Log) }) {
				result.Error += "\n" + result.Log
			}
			report.fail(t.Name, result.Error)
		}
	}
}

func (d *device) collect(offered []wire.Task, verdicts map[int]wire.Result) {
	for range offered {
		select {
		case result := <-d.results:
			verdicts[result.Task.Index] = result
		case <-d.lost:
			for _, t := range offered {
				if _, answered := verdicts[t.Task.Index]; !answered {
					verdicts[t.Task.Index] = wire.Result{Verdict: wire.Refused, Error: fmt.Sprintf("%s: %v", d.ID, d.cause)}
				}
			}
			return
		}
	}
}

func (r *Report) fail(task, problem string) {
	r.Failing++
	if len(r.Failures) < maxFailures {
		r.Failures = append(r.Failures, Failure{task, problem})
	}
}

func (r *Report) describe(job *jobs.Job, t *jobs.Task) {
	for _, w := range t.Warnings() {
		if len(r.Warnings) < maxFailures && !slices.Contains(r.Warnings, w.Text) {
			r.Warnings = append(r.Warnings, w.Text)
		}
	}
	var memory int64
	for i, b := range t.Buffers {
		memory += b.Header.Bytes()
		if r.First != "" {
			continue
		}
		text := job.Buffers[i].Name + " " + b.Header.String()
		if len(b.Inputs) == 1 {
			text += " from " + b.Inputs[0].Path
		} else if len(b.Inputs) > 1 {
			text += fmt.Sprintf(" from %d files", len(b.Inputs))
		}
		if b.Write != "" {
			text += " to " + b.Write
		}
		r.Buffers = append(r.Buffers, text)
	}
	r.Memory = max(r.Memory, memory)
	if r.First == "" {
		r.First = t.Name
	}
}
