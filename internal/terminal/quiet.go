package terminal

import (
	"clbatch/internal/engine"
	"clbatch/jobs"
	"clbatch/scheduler"
)

// Quiet stands before a log that scrolls above the bars, and holds back what they and the summary
// say better: tasks that are done, all but the first of a run of blocked ones, and the run's end.
type Quiet struct {
	engine.Observer
	lastBlocked *jobs.Sweep
}

// TaskEnded implements engine.Observer.
func (q *Quiet) TaskEnded(t *engine.TaskEvent) {
	if t.State == scheduler.Done || t.State == scheduler.Blocked && t.Sweep == q.lastBlocked {
		return
	}
	if t.State == scheduler.Blocked {
		q.lastBlocked = t.Sweep
	}
	q.Observer.TaskEnded(t)
}

// BatchEnded implements engine.Observer.
func (q *Quiet) BatchEnded(b *engine.Batch, s engine.Summary) {
	if q.lastBlocked = nil; b.Name != "" {
		q.Observer.BatchEnded(b, s)
	}
}
