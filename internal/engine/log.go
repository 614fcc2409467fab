package engine

import (
	"slices"

	"github.com/rs/zerolog"

	"clbatch/devicepool/wire"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

// Logger is the Observer that writes the log. Each message names its task and its error, since
// plain journalctl shows no fields.
type Logger struct{ Log zerolog.Logger }

func inBatch(line *zerolog.Event, b *Batch) *zerolog.Event {
	if b.Name != "" {
		line.Str("submission", b.Name)
	}
	return line
}

var taskLevels = map[scheduler.State]zerolog.Level{
	scheduler.Done: zerolog.InfoLevel, scheduler.Failed: zerolog.ErrorLevel, scheduler.Blocked: zerolog.WarnLevel,
	scheduler.Cached: zerolog.DebugLevel, scheduler.Cancelled: zerolog.DebugLevel,
}

// TaskEnded implements Observer.
func (l Logger) TaskEnded(t *TaskEvent) {
	if t.Repeat {
		return
	}
	line := l.Log.WithLevel(taskLevels[t.State])
	if !line.Enabled() {
		return
	}
	name, state := t.Name(), t.State.String()
	inBatch(line, t.Batch).Str("event", "task_"+state).Str("job", t.Sweep.Job.Name).Str("task", name)
	if t.Device != "" {
		line.Str("device", t.Device)
	}
	if t.State == scheduler.Done {
		line.Int("uploads", t.Result.Uploads)
	}
	if t.Batch.Name != "" {
		name = t.Batch.Name + "/" + name
	}
	if t.Err != nil {
		line.Msg(name + " " + state + ": " + t.Problem())
	} else {
		line.Msg(name + " " + state)
	}
}

// BatchStarted implements Observer.
func (l Logger) BatchStarted(b *Batch) {
	for _, sweep := range b.Plan.Sweeps {
		inBatch(l.Log.Debug(), b).Str("event", "job_started").Str("job", sweep.Job.Name).Int("tasks", sweep.Len).
			Msgf("job %s has %d tasks", sweep.Job.Name, sweep.Len)
	}
}

// BatchEnded implements Observer.
func (l Logger) BatchEnded(b *Batch, s Summary) {
	subject := "the run"
	if b.Name != "" {
		subject = b.Name
	} else if i := slices.IndexFunc(b.Plan.Sweeps, func(s *plan.Sweep) bool { return s.Follows }); i >= 0 {
		subject = "a pass of " + b.Plan.Sweeps[i].Job.Name
	}
	inBatch(l.Log.Info(), b).Str("event", "finished").
		Int("done", s.Done).Int("cached", s.Cached).Int("failed", s.Failed).Int("blocked", s.Blocked).Int("cancelled", s.Cancelled).
		Msgf("%s finished in %.2f s: %d done, %d cached, %d failed, %d blocked, %d cancelled",
			subject, s.Seconds, s.Done, s.Cached, s.Failed, s.Blocked, s.Cancelled)
}

// DeviceAdded implements Observer.
func (l Logger) DeviceAdded(d wire.Device) {
	l.Log.Debug().Str("event", "device_added").Str("device", d.ID).Msgf("using %s (%s on %s)", d.ID, d.Name, d.Platform)
}
