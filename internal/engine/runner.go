package engine

import (
	"errors"
	"time"

	"clbatch/devicepool/wire"
	common "clbatch/internal/task"
	"clbatch/scheduler"
)

// runner carries out the scheduler's decisions. It runs on the loop.
type runner struct{ *Engine }

func (r runner) Prepare(id common.JobID, tasks []int) {
	j := r.jobs[id]
	before, answered := j.answered, make(chan struct{})
	j.answered = answered
	go func() {
		defer close(answered)
		r.prepare(j, tasks, before)
	}()
}

func (r runner) Start(device string, id common.ID, expected time.Duration, alone bool) {
	d, j := r.devices[device], r.jobs[id.Job]
	orders := d.pending()
	if !d.knows[j.id] {
		d.knows[j.id] = true
		orders.Jobs = append(orders.Jobs, wire.Job{ID: j.id, Job: j.Job, Folder: j.Folder, Staging: j.folder.Staging()})
	}
	orders.Tasks = append(orders.Tasks, wire.Task{Job: j.id, Task: j.tasks[id.Index].Task, Expected: expected, Alone: alone})
}

func (r runner) Recall(device string, id common.ID) {
	orders := r.devices[device].pending()
	orders.Recall = append(orders.Recall, id)
}

func (r runner) Stop(device string, id common.JobID) {
	orders := r.devices[device].pending()
	orders.Stop = append(orders.Stop, id)
}

func (r runner) Restart(device string) { r.devices[device].worker.Kill() }

func (r runner) Ended(id common.ID, o scheduler.Outcome) {
	j := r.jobs[id.Job]
	event := TaskEvent{Batch: j.batch, Sweep: j.Sweep, Index: id.Index, Outcome: o}
	t := j.tasks[id.Index]
	if t != nil {
		event.Task, event.Reason, event.Result = t.Task, t.reason, t.result
		delete(j.tasks, id.Index)
	}
	if o.State == scheduler.Failed || o.State == scheduler.Blocked {
		j.folder.Unlist(event.Name())
		event.Repeat = j.noteSetback(event.Name(), t, o.Err)
		if log := buildLogOf(o.Err); log != "" && !j.buildLogs[log] {
			j.buildLogs[log], event.BuildLog = true, log
		}
	}
	j.counts[o.State]++
	j.batch.count(&event)
	for _, observer := range r.Observers {
		observer.TaskEnded(&event)
	}
}

func (r runner) JobEnded(id common.JobID) {
	j := r.jobs[id]
	j.ended, j.tasks = true, nil
	delete(r.jobs, id)
	for _, d := range r.devices {
		if d.knows[id] {
			delete(d.knows, id)
			orders := d.pending()
			orders.Forget = append(orders.Forget, id)
		}
	}
	tidy := j.counts[scheduler.Cancelled] == 0 && j.counts[scheduler.Done]+j.counts[scheduler.Cached] > 0
	go func() {
		var err error
		if tidy {
			err = j.folder.Tidy()
		}
		err = errors.Join(err, j.folder.Close())
		r.post(func() {
			b := j.batch
			if err != nil {
				r.Log.Error().Str("event", "manifest_failed").Str("job", j.Job.Name).Msgf("job %q: %v", j.Job.Name, err)
				b.mu.Lock()
				b.summary.Failures = append(b.summary.Failures, Failure{Job: j.Job.Name, Error: err.Error()})
				b.mu.Unlock()
			}
			b.open--
			r.endIfClosed(b)
		})
	}()
}

func (r runner) Warn(id common.JobID, task int, event, message string) {
	j := r.jobs[id]
	line, subject := inBatch(r.Log.Warn(), j.batch).Str("event", event).Str("job", j.Job.Name), j.Job.Name
	if task >= 0 {
		subject = j.Name(task)
		line.Str("task", subject)
	}
	line.Msg(subject + ": " + message)
}
