package insight

import (
	"io"
	"testing"

	"clbatch/internal/engine"
	"clbatch/scheduler"
)

const million = 1_000_000

// BenchmarkTask is what the recorder adds to the engine's loop for each task.
func BenchmarkTask(b *testing.B) {
	for _, state := range []scheduler.State{scheduler.Done, scheduler.Cached} {
		b.Run(state.String(), func(b *testing.B) {
			r := newRig(b, million)
			r.event.State = state
			if state == scheduler.Cached {
				r.event.Task = nil
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				r.end(i % million)
			}
		})
	}
}

// BenchmarkStartAndClose is what the recorder adds to a run in which no task has to run.
func BenchmarkStartAndClose(b *testing.B) {
	r := newRig(b, million)
	for b.Loop() {
		recorder := NewRecorder(r.journal)
		recorder.Watch(r.watched())
		recorder.Observe(&engine.StageStarted{Job: r.event.Job, Sweep: r.event.Sweep, Tasks: million})
		recorder.Close()
	}
}

// BenchmarkAfterAMillionTasks times the last save, and the answers to status and report --trace.
func BenchmarkAfterAMillionTasks(b *testing.B) {
	r := newRig(b, million)
	r.endAll(million)
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			r.end(0)
			r.saveRecords()
			r.saveTimeline()
			_, err := r.journal.Notes().Get(runNote, "") // waits for the commit
			must(b, err)
		}
	})
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			r.report(Question{})
		}
	})
	b.Run("trace", func(b *testing.B) {
		for b.Loop() {
			must(b, r.report(Question{Timeline: true}).WriteTrace(io.Discard))
		}
	})
}
