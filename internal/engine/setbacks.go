package engine

import (
	common "clbatch/internal/task"
	"clbatch/scheduler"
)

// maxSetbacks bounds what is remembered of one job.
const maxSetbacks = 200_000

// Setbacks are a job's tasks that failed or were blocked, by name. A later batch that is given them
// does not run such a task again unless it has changed, and marks its end as a Repeat.
type Setbacks map[string]setback

type setback struct {
	key common.Key // zero unless it was ready to run
	err error
}

// JobResult is how one job of a batch went.
type JobResult struct {
	Counts   scheduler.Counts
	Setbacks Setbacks
}

// Results gives them by job, once the batch is done.
func (b *Batch) Results() map[string]JobResult {
	results := map[string]JobResult{}
	for _, j := range b.jobs {
		results[j.Job.Name] = JobResult{j.counts, j.setbacks}
	}
	return results
}

// obstacle says why a task is not worth running: it failed just as it is now, or an input is unreadable.
func (j *job) obstacle(t *task) error {
	if before := j.batch.Earlier[j.Job.Name][t.Name]; before.key == t.key {
		return before.err
	}
	for _, b := range t.Buffers {
		if len(b.Inputs) > 0 && j.batch.Unreadable[b.Inputs[0].Path] != nil {
			return j.batch.Unreadable[b.Inputs[0].Path]
		}
		if b.Expect != nil && j.batch.Unreadable[b.Expect.Path] != nil {
			return j.batch.Unreadable[b.Expect.Path]
		}
	}
	return nil
}

// repeats reports whether an earlier batch ended the task with this very error.
func (j *job) repeats(task string, err error) bool {
	before := j.batch.Earlier[j.Job.Name][task]
	return before.err != nil && before.err.Error() == err.Error()
}

// noteSetback remembers a task's failure, and reports whether that is old news. t is nil unless
// the task was ready to run.
func (j *job) noteSetback(name string, t *task, err error) (repeat bool) {
	now := setback{err: err}
	if t != nil {
		now.key = t.key
	} else if repeat = j.repeats(name, err); repeat {
		now = j.batch.Earlier[j.Job.Name][name]
	}
	if j.setbacks == nil {
		j.setbacks = Setbacks{}
	}
	if len(j.setbacks) < maxSetbacks {
		j.setbacks[name] = now
	}
	return repeat
}
