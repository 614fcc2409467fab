package engine_test

import (
	"os"
	"strings"
	"testing"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine/enginetest"
	"clbatch/internal/task"
	"clbatch/storage/checkpoint"
)

// silentWorker leaves all reports to the test.
type silentWorker chan task.ID

func (w silentWorker) Kill() {}

func (w silentWorker) Order(add func(*wire.Orders)) {
	var orders wire.Orders
	add(&orders)
	for _, t := range orders.Tasks {
		w <- task.ID{Job: t.Job, Index: t.Task.Index}
	}
}

func TestTaskThatIsCancelledAsItIsPreparedLeavesNoLoop(t *testing.T) {
	r := newRig(t)
	r.changes(r.Engine.SetPaused(enginetest.DeviceID, true))
	one, other := make(silentWorker, 2), make(silentWorker, 2)
	r.Engine.Added(wire.Device{ID: "one", MaxBuffer: 1 << 30}, 1<<30, one)
	r.Engine.Added(wire.Device{ID: "other", MaxBuffer: 1 << 30}, 1<<30, other)
	const launch = `{ kernel = "k", global = 1 }`
	r.start(strings.Replace(sweep("a", 2, `checkpoint = "1m"`), launch, `{ for = "t", range = [0, 10], do = [`+launch+`] }`, 1), true)
	saves, stays := <-one, <-other

	file, err := os.Create(r.Path("results/a/.staging/saved"))
	r.Must(err)
	header := checkpoint.Header{Round: 5, Rounds: 10}
	_, err = header.Write(file)
	r.Must(err)
	r.Must(file.Close())
	release := r.Engine.HoldPreparing()
	r.Engine.Reported("one", &wire.Report{
		Progress: []wire.Progress{{Task: saves, News: wire.Saved, Files: []task.Output{{Staged: file.Name()}}}},
		Results:  []wire.Result{{Task: saves, Verdict: wire.Changed}},
	})
	for words(r.Engine.Status("").Tasks) != "1 ready, 1 running" {
		r.Engine.Ping()
	}
	r.Engine.Ping()
	r.changes(r.Engine.Cancel("a"))
	release()
	r.Engine.Reported("other", &wire.Report{Results: []wire.Result{{Task: stays, Verdict: wire.Returned}}})
	r.AwaitPass()

	r.totals("2 cancelled")
	job := r.Engine.Status("").Jobs[0]
	r.Same(job.Loops, "[]")
	r.Same(job.Partial, 0)
}
