package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"clbatch/internal/engine"
	"clbatch/internal/wait"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

// Load parses a config's own jobs, with their sources as they are now.
type Load func() ([]*jobs.Job, error)

// OwnJobs runs a config's own jobs in passes. A pass is a batch; there is a further one after a
// retry or, for standing jobs, when files have changed. Finished tasks are cached in it, and failed
// ones stay failed without running.
type OwnJobs struct {
	running context.Context // ends when batches will no longer end
	engine  *engine.Engine
	log     zerolog.Logger
	began   time.Time

	mu       sync.Mutex
	load     Load
	jobs     map[string]*ownJob
	families []*family
	work     engine.Summary // what adds up over the passes that have ended
}

// family is jobs that have their passes together.
type family struct {
	list    []*jobs.Job
	batch   *engine.Batch // the pass that is under way
	follows bool
	over    bool // it has no further pass
	wake    func()
	retire  context.CancelFunc
	done    chan struct{}
}

type ownJob struct {
	family           *family // the latest to hold it
	running          *engine.Batch
	last             *engine.JobResult // of its latest pass
	failures         []engine.Failure
	cancelled, retry bool
}

func newOwnJobs(running context.Context, e *engine.Engine, log zerolog.Logger) *OwnJobs {
	return &OwnJobs{running: running, engine: e, log: log, began: time.Now(), jobs: map[string]*ownJob{}}
}

// Adopt takes over a plain run's batch, so that its jobs can be cancelled and retried. plan expands
// the jobs of a further pass. The channel is closed when the last pass has ended.
func Adopt(e *engine.Engine, log zerolog.Logger, batch *engine.Batch, load Load, plan func([]*jobs.Job) (*plan.Plan, error)) (*OwnJobs, <-chan struct{}) {
	o := newOwnJobs(context.Background(), e, log)
	f := &family{wake: func() {}, done: make(chan struct{})}
	for _, sweep := range batch.Plan.Sweeps {
		f.list, o.jobs[sweep.Job.Name] = append(f.list, sweep.Job), &ownJob{family: f}
	}
	o.load, o.families = load, []*family{f}
	o.begin(f, batch)
	go func() {
		defer close(f.done)
		for o.end(f, batch); ; {
			list, retried := o.next(f, true)
			if !retried {
				return
			}
			planned, err := plan(list)
			if err == nil {
				err = o.pass(f, &engine.Batch{Plan: planned})
			}
			if err != nil {
				o.complain(list, err)
			}
		}
	}()
	return o, f.done
}

// next returns the jobs for a family's next pass, and whether one of them is to be retried.
// If not, and last is set, the family is over.
func (o *OwnJobs) next(f *family, last bool) (list []*jobs.Job, retried bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range Names(f.list) {
		if j := o.jobs[name]; j.retry {
			if j.retry, retried = false, true; j.last != nil {
				j.last.Setbacks = nil
			}
		}
	}
	f.over = last && !retried
	resting := o.resting(f)
	return only(f.list, func(name string) bool { return resting[name] == "" }), retried
}

// resting leads from each job that is cancelled, or depends on one that is, to that one.
func (o *OwnJobs) resting(f *family) map[string]string {
	_, downstream := graphsOf(f.list)
	resting := map[string]string{}
	for _, cancelled := range Names(only(f.list, func(name string) bool { return o.jobs[name].cancelled })) {
		for name := range reach([]string{cancelled}, downstream) {
			if resting[name] != name {
				resting[name] = cancelled
			}
		}
	}
	return resting
}

// pass runs a batch of a family's jobs to its end.
func (o *OwnJobs) pass(f *family, batch *engine.Batch) error {
	batch.Earlier = map[string]engine.Setbacks{}
	o.mu.Lock()
	for _, sweep := range batch.Plan.Sweeps {
		if last := o.jobs[sweep.Job.Name].last; last != nil {
			batch.Earlier[sweep.Job.Name] = last.Setbacks
		}
	}
	o.mu.Unlock()
	if err := o.engine.Submit(batch); err != nil {
		return err
	}
	o.begin(f, batch)
	o.end(f, batch)
	return nil
}

func (o *OwnJobs) begin(f *family, batch *engine.Batch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f.batch = batch
	for _, sweep := range batch.Plan.Sweeps {
		j := o.jobs[sweep.Job.Name]
		if j.running = batch; j.cancelled { // while it was being planned
			batch.Cancel(sweep.Job.Name)
		}
	}
}

func (o *OwnJobs) end(f *family, batch *engine.Batch) {
	if !wait.For(o.running, batch.Done()) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	summary := batch.Summary()
	add(&o.work, engine.Summary{Done: summary.Done, Devices: summary.Devices})
	for name, result := range batch.Results() {
		j := o.jobs[name]
		if j.last == nil {
			o.work.Cached += result.Counts[scheduler.Cached]
		}
		j.running, j.last, j.failures = nil, &result, nil
	}
	for _, failure := range summary.Failures {
		o.jobs[failure.Job].failures = append(o.jobs[failure.Job].failures, failure)
	}
	f.batch = nil
}

// complain reports that a pass could not start.
func (o *OwnJobs) complain(list []*jobs.Job, err error) {
	name := list[0].Name
	o.log.Error().Str("event", "job_refused").Str("job", name).Msg(err.Error())
	o.mu.Lock()
	defer o.mu.Unlock()
	o.jobs[name].failures = []engine.Failure{{Job: name, Error: err.Error()}}
}

// Summary counts each task's work once, and its failure only if no later pass has mended it.
func (o *OwnJobs) Summary() engine.Summary {
	o.mu.Lock()
	defer o.mu.Unlock()
	total := emptySummary()
	total.Seconds = time.Since(o.began).Seconds()
	add(&total, o.work)
	for _, f := range o.families {
		if f.batch == nil {
			continue
		}
		part := f.batch.Summary()
		if len(f.batch.Earlier) > 0 {
			part = engine.Summary{Done: part.Done, Devices: part.Devices}
		}
		add(&total, part)
	}
	for _, name := range slices.Sorted(maps.Keys(o.jobs)) {
		j := o.jobs[name]
		part := engine.Summary{Failures: j.failures}
		if j.last != nil {
			part.Failed, part.Blocked, part.Cancelled = j.last.Counts[scheduler.Failed], j.last.Counts[scheduler.Blocked], j.last.Counts[scheduler.Cancelled]
		}
		add(&total, part)
	}
	return total
}

func (o *OwnJobs) has(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.jobs[name] != nil
}

func (o *OwnJobs) unknown(name string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return Unknown(name, slices.Sorted(maps.Keys(o.jobs)))
}

func (o *OwnJobs) cancel(_ context.Context, name string) (Answer, error) {
	if !o.has(name) {
		return Answer{}, o.unknown(name)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	j := o.jobs[name]
	stopped := j.running != nil && j.running.Cancel(name)
	switch pending := j.retry || j.last == nil && j.running == nil; {
	case j.family.follows && !j.family.over:
		j.cancelled, j.retry = true, false
		message := fmt.Sprintf("cancelled %s; it follows no new files until it is retried", name)
		o.log.Info().Str("event", "job_cancelled").Str("job", name).Msg(message)
		j.family.wake()
		return Answer{name, true, message}, nil
	case stopped || pending && !j.family.over:
		j.cancelled, j.retry = true, false
		return Answer{name, true, "cancelled " + name}, nil
	}
	return NothingToCancel(name, "it has ended"), nil
}

func (o *OwnJobs) retry(_ context.Context, name string) (Answer, error) {
	if !o.has(name) {
		return Answer{}, o.unknown(name)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	j := o.jobs[name]
	f := j.family
	switch {
	case f.over:
		return Answer{}, fmt.Errorf("this run has finished with %s; try again when it has exited", name)
	case j.running == nil && o.resting(f)[name] == "" && j.last != nil && len(j.failures) == 0 &&
		j.last.Counts[scheduler.Blocked]+j.last.Counts[scheduler.Cancelled]+j.last.Counts[scheduler.Failed] == 0:
		return NothingToRetry(name), nil
	}
	// The failure may have been mended in a source.
	list, err := o.load()
	if err != nil {
		return Answer{}, err
	}
	list = only(list, func(name string) bool { return o.jobs[name] != nil && o.jobs[name].family == f })
	if len(list) != len(f.list) {
		return Answer{}, fmt.Errorf("the job files have other jobs than when %s was started; reload the service, or run again", name)
	}
	f.list = list
	upstream, _ := graphsOf(list)
	for needed := range reach([]string{name}, upstream) {
		if j := o.jobs[needed]; j != nil {
			j.cancelled, j.retry = false, true
		}
	}
	f.wake()
	if f.batch != nil {
		return Answer{name, true, fmt.Sprintf("%s will be retried when the tasks that are now queued with it have ended", name)}, nil
	}
	return Answer{name, true, "retrying " + name}, nil
}
