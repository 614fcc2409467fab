package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"clbatch/internal/engine"
	"clbatch/internal/engine/enginetest"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

type rig struct{ *enginetest.Rig }

func newRig(t *testing.T) rig { return rig{enginetest.New(t)} }

func sweep(name string, tasks int, lines string) string {
	return enginetest.Job(name, "{i}.bin", fmt.Sprintf("each.i = { range = [0, %d] }\n%s", tasks, lines))
}

// chain is three tasks, one after each of them, and one that gathers those.
var chain = sweep("a", 3, "") +
	enginetest.Job("b", "{i}.bin", `buffers.in = { from = "a.out" }`) +
	enginetest.Job("c", "all.bin", `buffers.in = { from = "b.out", gather = true }`)

func (r rig) parse(text string) []*jobs.Job {
	list, err := jobs.Parse(r.Path("config.toml"), []byte(text), jobs.Options{})
	r.Must(err)
	return list
}

func (r rig) source(list []*jobs.Job, results string) engine.Source {
	return engine.Source{Plan: func(context.Context) (engine.Work, error) {
		planned, err := plan.New(list, plan.Options{Results: r.Path(results)})
		return engine.Work{Plan: planned}, err
	}}
}

// launch runs a group until it ends or the test does. The function waits for that.
func (r rig) launch(g *engine.Group, source engine.Source) func() error {
	ended := make(chan error, 1)
	go func() { ended <- g.Run(r.T.Context(), source) }()
	r.T.Cleanup(func() { <-g.Done() })
	return func() error { return <-ended }
}

// start makes the jobs those of the config.
func (r rig) start(text string, stays bool) func() error {
	list := r.parse(text)
	source := r.source(list, "results")
	source.Stays = stays
	work, err := source.Plan(r.T.Context())
	r.Must(err)
	return r.launch(r.Engine.SetJobs(work.Plan, [][]*jobs.Job{list})[0], source)
}

func (r rig) submit(name, text string, origin engine.Origin) func() error {
	return r.launch(r.Engine.Submit(name, "ada", origin), r.source(r.parse(text), "results/"+name))
}

func words(c engine.Counts) string {
	var parts []string
	for state, n := range c {
		if n != 0 {
			parts = append(parts, fmt.Sprint(n, " ", scheduler.State(state)))
		}
	}
	return strings.Join(parts, ", ")
}

// totals checks that Status and Summary both give these counts.
func (r rig) totals(want string) {
	r.T.Helper()
	s := r.Engine.Summary()
	r.Same(words(r.Engine.Status("").Tasks), want)
	r.Same(words(engine.Counts{
		scheduler.Done: s.Done, scheduler.Cached: s.Cached, scheduler.Failed: s.Failed, scheduler.Blocked: s.Blocked, scheduler.Cancelled: s.Cancelled,
	}), want)
}

func (r rig) changes(answer engine.Answer, err error) {
	r.T.Helper()
	r.Must(err)
	if !answer.Changed {
		r.T.Fatal(answer.Message)
	}
}

func (r rig) jobNames() (names []string) {
	for _, j := range r.Engine.Status("").Jobs {
		names = append(names, j.FullName())
	}
	return names
}

func TestFailureBlocksOnlyWhatNeedsIt(t *testing.T) {
	r := newRig(t)
	r.Fail("a[i=1]", "torn")
	r.Must(r.start(chain, false)())
	r.Same(r.Ran(), "[a[i=0] a[i=1] a[i=2] b[i=0] b[i=2]]")
	r.totals("4 done, 1 failed, 2 blocked")
	failure := r.Engine.Summary().Failures[0]
	r.Same([]string{failure.Job, failure.Task, failure.Error}, "[a a[i=1] torn]")
}

func TestRetryRunsWhatFailedAndCountsEachTaskOnce(t *testing.T) {
	r := newRig(t)
	r.Fail("a[i=1]", "torn")
	r.start(chain, true)
	r.AwaitPass()
	r.Ran()

	r.Fail("a[i=1]", "")
	r.changes(r.Engine.Retry("c"))
	r.AwaitPass()
	r.Same(r.Ran(), "[a[i=1] b[i=1] c]")
	r.totals("7 done")
	r.Same(len(r.Engine.Summary().Failures)+len(r.Engine.Status("").Jobs[0].Problems), 0)

	answer, err := r.Engine.Retry("c")
	r.Must(err)
	r.Same(answer, engine.NothingToRetry("c"))
}

func TestRetryOfOneJobLeavesAnotherFailed(t *testing.T) {
	r := newRig(t)
	r.Fail("a[i=0]", "torn")
	r.Fail("b[i=0]", "torn")
	r.start(sweep("a", 2, "")+sweep("b", 2, ""), true)
	r.AwaitPass()
	r.Ran()
	r.changes(r.Engine.Retry("b"))
	r.AwaitPass()
	r.Same(r.Ran(), "[b[i=0]]")
	r.totals("2 done, 2 failed")
}

func TestRetryDuringAPassFollowsIt(t *testing.T) {
	r := newRig(t)
	r.Hold("a[i=0]")
	r.Fail("a[i=0]", "torn")
	wait := r.start(sweep("a", 1, ""), false)
	r.AwaitHeld()
	r.changes(r.Engine.Retry("a"))
	r.Release()
	r.Must(wait())
	r.Same(r.Ran(), "[a[i=0] a[i=0]]")
	r.totals("1 failed")
	if _, err := r.Engine.Retry("a"); err == nil {
		t.Error("a run that has finished took a retry")
	}
}

func TestCancelStopsAJobAndBlocksWhatFollows(t *testing.T) {
	r := newRig(t)
	r.Hold("a[i=0]")
	r.start(sweep("a", 1, "")+sweep("b", 2, `needs = ["a"]`)+sweep("other", 1, ""), true)
	r.AwaitHeld()
	r.changes(r.Engine.Cancel("a"))
	r.AwaitPass()
	r.totals("1 done, 2 blocked, 1 cancelled")

	r.changes(r.Engine.Retry("b"))
	r.AwaitPass()
	r.totals("4 done")
	answer, err := r.Engine.Cancel("a")
	r.Must(err)
	r.Same(answer.Changed, false)
}

func TestUnknownNameGetsTheNearest(t *testing.T) {
	r := newRig(t)
	r.Must(r.start(sweep("blur", 1, ""), false)())
	_, err := r.Engine.Cancel("blurr")
	if _, ok := errors.AsType[*engine.UnknownError](err); !ok || !strings.Contains(err.Error(), `"blur"`) {
		t.Errorf("got %v", err)
	}
}

func TestReloadKeepsStopsAndRemovesJobs(t *testing.T) {
	r := newRig(t)
	r.start(sweep("kept", 2, ""), true)
	r.AwaitPass()
	r.Hold("removed[i=0]")
	r.start(sweep("kept", 2, "")+sweep("removed", 1, ""), true)
	r.AwaitHeld()

	r.start(sweep("kept", 3, ""), true)
	r.AwaitPass()
	r.AwaitPass()
	r.Same(r.Ran(), "[kept[i=0] kept[i=1] kept[i=2]]")
	r.Same(r.jobNames(), "[kept]")
	r.totals("3 done")
}

func TestJobThatIsNowRefusedIsNotDone(t *testing.T) {
	r := newRig(t)
	list := r.parse(sweep("a", 1, ""))
	source := r.source(list, "results")
	work, err := source.Plan(t.Context())
	r.Must(err)
	source.Follow = func(context.Context) (engine.Work, error) {
		return engine.Work{}, errors.New("two tasks write one name")
	}
	if r.launch(r.Engine.SetJobs(work.Plan, [][]*jobs.Job{list})[0], source)() == nil {
		t.Error("the error was lost")
	}
	r.Same(r.Engine.Status("").Jobs[0].Error, "two tasks write one name")
	r.Same(r.Engine.Summary().Whole(), false)
}

func TestSubmissionLeavesOnlyItsCounts(t *testing.T) {
	r := newRig(t)
	r.Fail("a[i=1]", "torn")
	r.Must(r.submit("scan", sweep("a", 2, ""), engine.Dropped)())
	r.totals("1 done, 1 failed")
	r.Same(r.Engine.Summary().Failures[0].Job, "scan/a")
	r.Same(r.jobNames(), "[]")

	r.Fail("a[i=1]", "")
	r.Must(r.submit("scan", sweep("a", 2, ""), engine.Retried)())
	r.totals("1 done, 1 cached")
	r.Same(r.Engine.Summary().Whole(), true)
}

func TestSubmissionCancelledWhileItWaitsHasNoPass(t *testing.T) {
	r := newRig(t)
	waiting := make(chan struct{})
	wait := r.launch(r.Engine.Submit("scan", "ada", engine.Dropped), engine.Source{Plan: func(ctx context.Context) (engine.Work, error) {
		close(waiting)
		<-ctx.Done()
		return engine.Work{}, ctx.Err()
	}})
	<-waiting
	if _, err := r.Engine.Cancel("scan/a"); err == nil {
		t.Error("one job was cancelled before there were any")
	}
	r.changes(r.Engine.Cancel("scan"))
	r.Same(wait(), engine.ErrCancelled)
}

func TestPausedDeviceIsGivenNothing(t *testing.T) {
	r := newRig(t)
	r.changes(r.Engine.SetPaused(enginetest.DeviceID, true))
	r.start(sweep("a", 1, ""), true)
	for r.Engine.Status("").Tasks[scheduler.Ready] == 0 {
		r.Same(r.Ran(), "[]")
	}
	r.Same(r.Ran(), "[]")
	r.changes(r.Engine.SetPaused(enginetest.DeviceID, false))
	r.AwaitPass()
	r.Same(r.Ran(), "[a[i=0]]")
}

// If it went behind all that wait, each such task's temporaries would be kept until then.
func TestTaskThatIsTriedAgainKeepsItsPlaceInTheWindow(t *testing.T) {
	r := newRig(t)
	r.Fail("b[i=1]", "torn")
	const window = 4
	for i := range window {
		r.Hold(fmt.Sprintf("b[i=%d]", 2+i))
	}
	large := strings.Replace(sweep("a", 10, ""), `[1], write = "{i}.bin"`, "[134217728]", 1)
	wait := r.start(large+enginetest.Job("b", "{i}.bin", "retries = 1\n"+`buffers.in = { from = "a.out" }`), false)
	for range window {
		r.AwaitHeld()
	}
	r.Same(r.Engine.Summary().Failed, 1)
	r.Release()
	r.Must(wait())
	r.totals("19 done, 1 failed")
}
