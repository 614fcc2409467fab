package engine

import (
	"errors"

	"clbatch/devicepool/wire"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
	"clbatch/storage"
)

// Observer is told what happens. It is called on the engine's loop, so it must be quick and must
// not call the engine.
type Observer interface {
	BatchStarted(b *Batch)
	TaskEnded(t *TaskEvent)
	BatchEnded(b *Batch, s Summary)
	DeviceAdded(d wire.Device)
}

// TaskEvent is the end of one task. It is valid only during the call.
type TaskEvent struct {
	Batch *Batch
	Sweep *plan.Sweep
	Index int
	scheduler.Outcome
	Task   *jobs.Task     // nil unless it was ready to run
	Reason storage.Reason // why it had to run, if Task is set
	Result *wire.Result   // nil unless a worker ended it
	// BuildLog is set for the first of a job's tasks that fails with this log.
	BuildLog string
	Repeat   bool // an earlier batch ended it in the same way, and it was not run again
}

// Name is the task's name.
func (t *TaskEvent) Name() string {
	if t.Task != nil {
		return t.Task.Name
	}
	return t.Sweep.Name(t.Index)
}

// Problem says why the task failed or was blocked.
func (t *TaskEvent) Problem() string {
	switch {
	case t.Err == nil:
		return ""
	case t.BuildLog != "":
		return t.Err.Error() + "\n" + t.BuildLog
	}
	return t.Err.Error()
}

// workerError is an error that a worker reported.
type workerError struct{ message, buildLog string }

func (e *workerError) Error() string { return e.message }

func buildLogOf(err error) string {
	if reported := new(workerError); errors.As(err, &reported) {
		return reported.buildLog
	}
	return ""
}
