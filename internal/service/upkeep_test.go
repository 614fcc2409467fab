package service

import (
	"os"
	"strings"
	"testing"

	"clbatch/internal/engine/enginetest"
)

// These tests move, remove and replace the files of a service, as people do.

// flat gives files of one name in two folders the same output.
var flat = enginetest.Job("a", "{f.name}", `each.f = { glob = "in/**/*.bin", follow = true }
buffers.in = { read = "{f}", type = "u8" }`)

func TestRenamedFolderIsNeverThereTwice(t *testing.T) {
	r := newRig(t, "in/day1/1.bin")
	r.configure(flat)
	r.pass(1, "[a[f=in/day1/1.bin]]")
	r.Must(os.Rename(r.Path("in/day1"), r.Path("in/monday")))
	r.pass(1, "[a[f=in/monday/1.bin]]")
	r.Same([]any{r.Engine.Status("").Jobs[0].Total, r.Engine.Summary().Whole()}, "[1 true]")
}

func TestTaskGetsItsOutputsNameWhenTheOtherLeaves(t *testing.T) {
	r := newRig(t, "in/day1/1.bin")
	r.configure(flat)
	r.pass(1, "[a[f=in/day1/1.bin]]")
	r.Write("in/day2/1.bin", "2")
	r.pass(1, "[a[f=in/day2/1.bin]]")
	r.Same(r.Engine.Summary().Failed, 1)
	r.Must(os.Remove(r.Path("in/day1/1.bin")))
	r.pass(1, "[a[f=in/day2/1.bin]]")
	r.Same(r.Engine.Summary().Whole(), true)
}

func TestRemovedOutputIsMadeAgainForTheGather(t *testing.T) {
	r := newRig(t, "in/1.bin")
	r.configure(pipeline)
	r.pass(3, "[a[f=in/1.bin] b[f=in/1.bin] c]")
	r.Must(os.Remove(r.Path("results/b/1.bin")))
	r.Write("in/2.bin", "1")
	r.AwaitPass()
	r.pass(5, "[a[f=in/2.bin] b[f=in/1.bin] b[f=in/2.bin] c]")
	r.Same(r.Engine.Summary().Whole(), true)
}

func TestRemovedResultsFolderIsMadeAgain(t *testing.T) {
	r := newRig(t, "in/1.bin")
	r.configure(flat)
	r.pass(1, "[a[f=in/1.bin]]")
	r.Must(os.RemoveAll(r.Path("results")))
	r.Write("in/2.bin", "1")
	r.pass(2, "[a[f=in/1.bin] a[f=in/2.bin]]")
	r.Same(r.Engine.Summary().Whole(), true)
}

func TestFileMendedJustBeforeAnotherJobsRetryRunsAgain(t *testing.T) {
	r := newRig(t, "in/1.bin")
	r.Fail("b[f=in/1.bin]", "torn")
	r.Write("mask.bin", "1")
	r.configure(flat + enginetest.Job("b", "{f.name}", `buffers.in = { from = "a.out" }
buffers.mask = { read = "mask.bin", type = "u8" }`))
	r.pass(2, "[a[f=in/1.bin] b[f=in/1.bin]]")
	r.Hold("a[f=in/2.bin]")
	r.Fail("a[f=in/2.bin]", "torn")
	r.Write("in/2.bin", "1")
	r.AwaitHeld()

	r.Fail("b[f=in/1.bin]", "")
	r.Write("mask.bin", "2")
	_, err := r.service.retry(t.Context(), "a")
	r.Must(err)
	r.Release()
	r.AwaitPass()
	r.pass(4, "[a[f=in/2.bin] a[f=in/2.bin] b[f=in/1.bin]]")
}

func TestSubmissionWhoseInputKeepsChangingFails(t *testing.T) {
	r := newRig(t, "inbox/w.bin")
	r.configure("")
	const reads = `buffers.in = { read = "w.bin", type = "u8" }`
	r.Hold("early")
	r.submit("scan", enginetest.Job("early", "y.bin", reads)+enginetest.Job("late", "y.bin", reads+"\nneeds = ['early']"))
	for pass := range 3 {
		r.AwaitHeld()
		r.Write("inbox/w.bin", strings.Repeat("2", 2+pass))
		r.Hold("late")
		r.Release()
		r.AwaitHeld()
		r.Write("inbox/w.bin", "1")
		r.Hold("early")
		r.Release()
	}
	receipt := r.receipt("scan")
	r.Same([]bool{strings.Contains(receipt.Error, "w.bin keeps changing"), receipt.whole(), receipt.Refused()}, "[true false false]")
}

func TestFolderThatComesBackIsTakenAgain(t *testing.T) {
	r := newRig(t, "in/day1/1.bin")
	r.configure(flat)
	r.pass(1, "[a[f=in/day1/1.bin]]")
	r.Must(os.Rename(r.Path("in/day1"), r.Path("away")))
	r.pass(0, "[]")
	r.Must(os.Rename(r.Path("away"), r.Path("in/day1")))
	r.pass(1, "[]")
}
