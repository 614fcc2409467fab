package service

import (
	"fmt"
	"os"
	"testing"

	"github.com/rs/zerolog"

	"clbatch/configs"
	"clbatch/internal/engine"
	"clbatch/internal/engine/enginetest"
	"clbatch/internal/inbox"
	"clbatch/jobs"
)

// These tests have a fake worker, and see which tasks each pass looks at.

type rig struct {
	*enginetest.Rig
	service *Service
	once    bool
	emptied <-chan struct{}
}

// pipeline follows a folder, passes each file on, and gathers them all.
var pipeline = enginetest.Job("a", "{f.name}", `each.f = { glob = "in/*.bin", follow = true }
buffers.in = { read = "{f}", type = "u8" }`) +
	enginetest.Job("b", "{f.name}", `buffers.in = { from = "a.out" }`) +
	enginetest.Job("c", "all.bin", `buffers.in = { from = "b.out", gather = true }`)

func newRig(t *testing.T, files ...string) *rig {
	r := &rig{Rig: enginetest.New(t)}
	for _, name := range files {
		r.Write(name, "1")
	}
	return r
}

// configure starts the service, or reloads it.
func (r *rig) configure(text string) {
	r.Write("config.toml", "watch = { dir = 'inbox', settle = '1ms', input_wait = '1h' }\n"+text)
	config, err := configs.Load(r.Path("config.toml"))
	r.Must(err)
	if r.service == nil {
		r.service, err = Open(config, Options{Engine: r.Engine, Log: zerolog.Nop(), Once: r.once, Record: func(string) {}})
		r.Must(err)
		r.T.Cleanup(r.service.Close)
		defer func() { r.emptied = r.service.Start() }()
	}
	r.Must(r.service.Configure(config, func() ([]*jobs.Job, error) { return config.Jobs(jobs.Options{}) }))
}

// pass waits for a pass that looks at so many tasks, and runs these.
func (r *rig) pass(looked int, ran string) {
	r.T.Helper()
	r.Same(r.AwaitPass().Counts.Ended(), looked)
	r.Same(r.Ran(), ran)
}

func (r *rig) submit(name, text string) {
	_, err := r.service.accept(JobFile{Name: name + ".toml", Text: []byte(text)}, 1)
	r.Must(err)
}

func (r *rig) receipt(name string) Receipt {
	receipt, err := r.service.wait(r.T.Context(), name)
	r.Must(err)
	return receipt
}

func TestNewFileAddsTasksWithNoLookAtTheOld(t *testing.T) {
	r := newRig(t)
	for i := range 100 {
		r.Write(fmt.Sprintf("in/%d.bin", 2*i), "1")
	}
	r.configure(pipeline)
	r.Same(r.AwaitPass().Counts.Ended(), 201)
	r.Ran()

	r.Write("in/7.bin", "1")
	r.pass(3, "[a[f=in/7.bin] b[f=in/7.bin] c]")
	r.Write("in/4.bin", "2")
	r.pass(3, "[a[f=in/4.bin] b[f=in/4.bin] c]")
	r.Must(os.Remove(r.Path("in/0.bin")))
	r.pass(1, "[c]")
	r.Same(r.Engine.Summary().Done, 201)
}

func TestFailedFileBlocksTheGatherUntilItIsMended(t *testing.T) {
	r := newRig(t, "in/1.bin", "in/2.bin")
	r.Fail("a[f=in/1.bin]", "torn")
	r.configure(pipeline)
	r.pass(5, "[a[f=in/1.bin] a[f=in/2.bin] b[f=in/2.bin]]")

	r.Write("in/3.bin", "1")
	r.AwaitPass()
	r.Same(r.Ran(), "[a[f=in/3.bin] b[f=in/3.bin]]")
	summary := r.Engine.Summary()
	r.Same([]int{summary.Done, summary.Failed, summary.Blocked}, []int{4, 1, 2})

	r.Fail("a[f=in/1.bin]", "")
	r.Write("in/1.bin", "2")
	r.pass(3, "[a[f=in/1.bin] b[f=in/1.bin] c]")
	r.Same(r.Engine.Summary().Whole(), true)
}

func TestGatherKeepsAFileThatIsBeingRewritten(t *testing.T) {
	r := newRig(t, "in/1.bin", "in/2.bin")
	r.configure(pipeline)
	r.AwaitPass()
	r.Ran()

	writer, err := os.OpenFile(r.Path("in/1.bin"), os.O_WRONLY|os.O_TRUNC, 0)
	r.Must(err)
	r.Write("in/3.bin", "1")
	r.pass(3, "[a[f=in/3.bin] b[f=in/3.bin] c]")
	r.Same(r.Engine.Status("").Jobs[1].Total, 3)

	_, err = writer.WriteString("2")
	r.Must(err)
	r.Must(writer.Close())
	r.pass(3, "[a[f=in/1.bin] b[f=in/1.bin] c]")
}

func TestFileThatTasksShareRunsThemAllAgain(t *testing.T) {
	r := newRig(t, "in/1.bin", "in/2.bin", "dark.bin")
	r.configure(enginetest.Job("a", "{f.name}", `each.f = { glob = "in/*.bin", follow = true }
buffers.in = { read = "dark.bin", type = "u8" }`))
	r.pass(2, "[a[f=in/1.bin] a[f=in/2.bin]]")
	r.Write("dark.bin", "2")
	r.pass(2, "[a[f=in/1.bin] a[f=in/2.bin]]")
}

func TestOnceEndsWithOneVersionOfASharedFile(t *testing.T) {
	r := newRig(t, "in/1.bin", "dark.bin")
	r.once = true
	writer, err := os.Create(r.Path("in/2.bin"))
	r.Must(err)
	r.Hold("a[f=in/2.bin]")
	r.configure(enginetest.Job("a", "{f.name}", `each.f = { glob = "in/*.bin", follow = true }
buffers.in = { read = "{f}", type = "u8" }`) + enginetest.Job("b", "{f.name}", `buffers.in = { from = "a.out" }
buffers.dark = { read = "dark.bin", type = "u8" }`))
	r.pass(2, "[a[f=in/1.bin] b[f=in/1.bin]]")

	_, err = writer.WriteString("1")
	r.Must(err)
	r.Must(writer.Close())
	r.AwaitHeld()
	r.Write("dark.bin", "2")
	r.Release()
	<-r.emptied
	r.Same(r.Ran(), "[a[f=in/2.bin] b[f=in/1.bin] b[f=in/2.bin]]")
}

func TestCancelledStandingJobCatchesUpWhenRetried(t *testing.T) {
	r := newRig(t, "in/1.bin")
	r.configure(pipeline)
	r.pass(3, "[a[f=in/1.bin] b[f=in/1.bin] c]")
	_, err := r.service.cancel(t.Context(), "b")
	r.Must(err)
	r.Write("in/2.bin", "1")
	r.pass(1, "[a[f=in/2.bin]]")
	r.Same(r.Engine.Status("").Jobs[2].RestsFor, "b")

	_, err = r.service.retry(t.Context(), "b")
	r.Must(err)
	r.pass(5, "[b[f=in/2.bin] c]")
}

func TestSubmissionIsRetriedFromItsReceipt(t *testing.T) {
	r := newRig(t)
	r.configure("")
	r.Fail("a[i=1]", "torn")
	r.submit("scan", enginetest.Job("a", "{i}.bin", "each.i = [0, 1]"))
	r.Same(r.receipt("scan").Failed, 1)
	r.Same(r.Has("inbox/failed/scan.toml"), true)

	r.Fail("a[i=1]", "")
	_, err := r.service.retry(t.Context(), "scan")
	r.Must(err)
	r.Same(r.receipt("scan").whole(), true)
	r.Same(r.Ran(), "[a[i=0] a[i=1] a[i=1]]")
	r.Same(r.service.Summary().Whole(), true)
}

func TestCancelOfASubmissionWaitsForItsReceipt(t *testing.T) {
	r := newRig(t)
	r.configure("")
	r.Hold("a")
	r.submit("running", enginetest.Job("a", "y.bin", ""))
	r.submit("waiting", enginetest.Job("b", "y.bin", `buffers.in = { read = "late.bin", type = "u8" }`))
	r.AwaitHeld()
	for _, name := range []string{"running", "waiting"} {
		_, err := r.service.cancel(t.Context(), name)
		r.Must(err)
		r.Same(r.Has("inbox/failed/"+name+".json"), true)
	}
	r.Same(r.receipt("running").Cancelled, 1)
	r.Same(r.receipt("waiting").Error, engine.ErrCancelled)
}

func TestFolderThatRsyncIsFillingIsAwaited(t *testing.T) {
	r := newRig(t, "inbox/in/1.bin", "inbox/in/.2.bin.Xk29aQ")
	config := &configs.Config{Watch: configs.Watch{Dir: r.Path("inbox")}}
	text := []byte(enginetest.Job("a", "{f.name}", `each.f = { glob = "in/*.bin" }`))
	found := surveyDrop(config, r.Path("inbox/scan.toml"), "scan", text, func(path string) error {
		if path == r.Path("inbox/in/.2.bin.Xk29aQ") {
			return fmt.Errorf("%s %w", path, inbox.ErrUnsettled)
		}
		return nil
	})
	if found.transfer == nil || found.awaited == nil {
		t.Errorf("got %+v", found)
	}
}
