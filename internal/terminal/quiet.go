package terminal

import (
	"clbatch/internal/engine"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

// Quiet stands before a log that scrolls above the bars, and holds back what they and the summary
// say better: tasks that are done, all but a job's first blocked task, failures that only repeat
// the job's last message, and the run's end.
type Quiet struct {
	engine.Observer
	said map[topic]string
}

type topic struct {
	job   *plan.Sweep
	state scheduler.State
}

// NewQuiet puts a Quiet before a log.
func NewQuiet(log engine.Observer) *Quiet { return &Quiet{log, map[topic]string{}} }

// TaskEnded implements engine.Observer.
func (q *Quiet) TaskEnded(t *engine.TaskEvent) {
	if t.State == scheduler.Done {
		return
	}
	if t.Err != nil {
		about, message := topic{t.Sweep, t.State}, t.Err.Error()
		if last, said := q.said[about]; said && (t.State == scheduler.Blocked || last == message && t.BuildLog == "") {
			return
		}
		q.said[about] = message
	}
	q.Observer.TaskEnded(t)
}

// BatchEnded implements engine.Observer.
func (q *Quiet) BatchEnded(b *engine.Batch, s engine.Summary) {
	for _, job := range b.Plan.Sweeps {
		delete(q.said, topic{job, scheduler.Failed})
		delete(q.said, topic{job, scheduler.Blocked})
	}
	if b.Name != "" {
		q.Observer.BatchEnded(b, s)
	}
}
