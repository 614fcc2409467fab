package engine_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"clbatch/internal/engine"
	"clbatch/internal/engine/enginetest"
	"clbatch/jobs"
	"clbatch/jobs/plan"
)

// These tests change files under a group that is running.

func TestSharedFileThatIsReplacedLeavesOneVersion(t *testing.T) {
	const glob = `each.f = { glob = "in/*.bin" }` + "\n"
	for name, c := range map[string]struct{ file, lines, alsoRan string }{
		"read":              {"in/w.bin", `buffers.in = { read = "in/w.bin", type = "u8" }`, ""},
		"expect":            {"in/w.bin", `buffers.in = { type = "u8", shape = [1], expect = "in/w.bin" }`, ""},
		"one glob":          {"in/w.bin", glob + `buffers.in = { read = "{f}", type = "u8" }`, ""},
		"beside a glob":     {"in/w.raw", glob + `buffers.in = { read = "in/{f.stem}.raw", type = "u8" }`, ""},
		"a gather's file":   {"results/parts/3.bin", `buffers.in = { from = "parts.out", gather = true }`, "parts[i=3]"},
		"a shared gather's": {"results/parts/3.bin", "each.k = [0, 1]\n" + `buffers.in = { from = "parts.out", gather = true }`, "parts[i=3]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Write("in/w.bin", "1")
			r.Write("in/w.raw", "1")
			output := "y.bin"
			if strings.Contains(c.lines, "each.k") {
				output = "{k}.bin"
			}
			r.Hold("gate[i=0]")
			wait := r.start(sweep("parts", 20, "")+enginetest.Job("early", output, c.lines)+
				sweep("gate", 1, `needs = ["parts", "early"]`)+enginetest.Job("late", output, c.lines+"\nneeds = ['gate']"), false)
			r.AwaitHeld()
			before := r.Ran()
			r.Write(c.file, "2")
			r.Release()
			r.Must(wait())
			after := r.Ran()
			for _, task := range before {
				r.Same([]any{task, slices.Contains(after, task)}, []any{task, strings.HasPrefix(task, "early") || task == c.alsoRan})
			}
			r.Same(r.Engine.Summary().Whole(), true)
		})
	}
}

func TestOutputThatIsRemovedBeforeItIsReadIsMadeAgain(t *testing.T) {
	r := newRig(t)
	r.Hold("gate[i=0]")
	wait := r.start(sweep("a", 2, "")+sweep("gate", 1, `needs = ["a"]`)+
		enginetest.Job("b", "{i}.bin", "needs = ['gate']\nbuffers.in = { from = 'a.out' }"), false)
	r.AwaitHeld()
	r.Ran()
	r.Must(os.Remove(r.Path("results/a/1.bin")))
	r.Release()
	r.Must(wait())
	r.Same(r.Ran(), "[a[i=1] b[i=0] b[i=1] gate[i=0]]")
	r.totals("5 done")
}

func TestRetryJustBeforeAPassOverNewFilesCatchesUp(t *testing.T) {
	r := newRig(t)
	r.Write("in/1.bin", "1")
	r.Write("in/2.bin", "1")
	list := r.parse(enginetest.Job("a", "{f.name}", `each.f = { glob = "in/*.bin", follow = true }`))
	var latest *plan.Plan
	planAll := func(context.Context) (_ engine.Work, err error) {
		latest, err = plan.New(list, plan.Options{Results: r.Path("results"), Following: true})
		return engine.Work{Plan: latest}, err
	}
	calls := 0
	follow := func(context.Context) (engine.Work, error) {
		calls++
		changes := map[string]plan.FileChange{}
		switch calls {
		case 1:
			r.changes(r.Engine.Cancel("a"))
			r.Must(os.Remove(r.Path("in/1.bin")))
			changes[r.Path("in/1.bin")] = plan.FileChange{}
		case 2:
			r.changes(r.Engine.Retry("a"))
			r.Write("in/3.bin", "1")
			changes[r.Path("in/3.bin")] = plan.FileChange{Exists: true, IsNew: true}
		default:
			return engine.Work{}, engine.ErrNothingToFollow
		}
		update, err := latest.Follow(changes)
		latest = update.Plan
		return engine.Work{Plan: latest, Changes: update.Changes}, err
	}
	work, err := planAll(t.Context())
	r.Must(err)
	r.Must(r.Engine.SetJobs(work.Plan, [][]*jobs.Job{list})[0].Run(t.Context(), engine.Source{Plan: planAll, Follow: follow}))
	r.Same(r.Ran(), "[a[f=in/1.bin] a[f=in/2.bin] a[f=in/3.bin]]")
	r.totals("2 done")
}

func TestANewFileRunsOnlyItsGroups(t *testing.T) {
	r := newRig(t)
	r.Write("in/2.bin", "")
	text := enginetest.Job("a", "{f.stem}-{k}.bin", `each.f = { glob = "in/*.bin", follow = true }`+"\neach.k = [0, 1]") +
		enginetest.Job("byFile", "{f.stem}.bin", `buffers.in = { from = "a.out", gather = true, over = "k" }`) +
		enginetest.Job("byK", "{k}.bin", `buffers.in = { from = "a.out", gather = true, over = "f" }`)
	list := r.parse(text)
	planned, err := plan.New(list, plan.Options{Results: r.Path("results"), Following: true})
	r.Must(err)
	works := make(chan engine.Work)
	r.launch(r.Engine.SetJobs(planned, [][]*jobs.Job{list})[0], engine.Source{
		Stays: true,
		Plan:  func(context.Context) (engine.Work, error) { return engine.Work{Plan: planned}, nil },
		Follow: func(ctx context.Context) (engine.Work, error) {
			select {
			case work := <-works:
				return work, nil
			case <-ctx.Done():
				return engine.Work{}, ctx.Err()
			}
		},
	})
	r.AwaitPass()
	r.Same(len(r.Ran()), 5)

	r.Fail("a[f=in/1.bin,k=1]", "no")
	r.Write("in/1.bin", "")
	update, err := planned.Follow(map[string]plan.FileChange{r.Path("in/1.bin"): {Exists: true, IsNew: true}})
	r.Must(err)
	r.Same(update.Changes[1].Touched, "[true false]")
	works <- engine.Work{Plan: update.Plan, Changes: update.Changes}
	r.Same(words(r.AwaitPass().Counts), "2 done, 1 failed, 2 blocked")
	r.Same(r.Ran(), "[a[f=in/1.bin,k=0] a[f=in/1.bin,k=1] byK[k=0]]")
}

// Such a job's folder stays open, perhaps for months.
func TestWhatALostWorkerLeftGoesWithThePassOfAFollowingJob(t *testing.T) {
	r := newRig(t)
	r.Write("in/1.bin", "1")
	r.Hold("a[f=in/1.bin]")
	list := r.parse(enginetest.Job("a", "{f.name}", `each.f = { glob = "in/*.bin", follow = true }`))
	planned, err := plan.New(list, plan.Options{Results: r.Path("results"), Following: true})
	r.Must(err)
	planAll := func(context.Context) (engine.Work, error) { return engine.Work{Plan: planned}, nil }
	r.launch(r.Engine.SetJobs(planned, [][]*jobs.Job{list})[0], engine.Source{Plan: planAll, Stays: true})
	r.AwaitHeld()
	r.Write("results/a/.staging/lane/1", "half an output")
	r.Kill()
	r.AwaitPass()
	r.totals("1 done")
	r.Same([]bool{r.Has("results/a/.staging"), r.Has("results/a/.staging/lane")}, "[true false]")
}
