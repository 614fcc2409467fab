package service_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

// arrive puts a whole file in place at once.
func (s *site) arrive(name string, values ...float32) {
	s.save("arriving.npy", values...)
	s.Must(os.MkdirAll(s.Path("frames"), 0o777))
	s.Must(os.Rename(s.Path("arriving.npy"), s.Path("frames/"+name)))
}

func TestStandingPipelineTakesEachNewFileOnce(t *testing.T) {
	second := strings.NewReplacer(`read = "x.npy"`, `from = "first.out"`, "y.npy", "{f.name}").Replace(scale("second", "x.npy", 5, ""))
	s := newSite(t).serve(watch + each("first", "frames/*.npy", true) + second)
	s.arrive("a.npy", 1)
	s.awaitEvents("task_done", 2)
	s.Write("frames/bad.npy", "not an array")
	s.Await("task_blocked")
	s.arrive("b.npy", 2)
	s.awaitEvents("task_done", 4)
	s.arrive("a.npy", 3)
	s.awaitEvents("task_done", 6)
	s.holds("second/a.npy", 30)
	s.holds("second/b.npy", 20)
	s.Stop(syscall.SIGTERM).Exits(0)
	if done, failed := s.Events("task_done"), s.Events("task_failed"); len(done) != 6 || len(failed) != 1 {
		t.Errorf("done: %v\nfailed: %v", done, failed)
	}

	s.arrive("bad.npy", 4)
	s.Project.Run("", "--once").Ends(kit.Counts{Done: 2, Cached: 4})
	s.holds("second/bad.npy", 40)
}

func TestStandingJobPassesOverAnOpenFile(t *testing.T) {
	s := newSite(t)
	s.arrive("a.npy", 1)
	whole := s.Read("frames/a.npy")
	finish := s.begin("frames/open.npy", whole[:20], whole[20:])
	s.serve(watch + each("own", "frames/*.npy", true)).awaitFile("results/own/a.npy")
	finish()
	s.awaitFile("results/own/open.npy")
	s.holds("own/open.npy", 2)
	if failed := s.Events("task_failed"); len(failed) > 0 {
		t.Error(failed)
	}
}

func TestCancelledStandingJobRestsUntilItIsRetried(t *testing.T) {
	s := newSite(t)
	s.arrive("a.npy", 1)
	s.serve(watch+each("one", "frames/*.npy", true)+each("other", "frames/*.npy", true)).awaitEvents("finished", 2)
	s.Command("cancel", "one").Exits(0).Says("until it is retried")
	s.arrive("b.npy", 2)
	s.awaitFile("results/other/b.npy")
	if s.Has("results/one/b.npy") {
		t.Error("the cancelled job ran")
	}
	s.Command("retry", "one").Exits(0)
	s.awaitFile("results/one/b.npy")
}

func TestReloadAppliesAGoodConfigAndRefusesABadOne(t *testing.T) {
	s := newSite(t)
	s.save("more/x.npy", 5)
	s.arrive("a.npy", 1)
	standing := each("own", "frames/*.npy", true)
	s.serve(watch + standing).Await("task_done")
	reload := func(config string) {
		s.Write("config.toml", config)
		s.Must(s.Process.Process.Signal(syscall.SIGHUP))
	}
	roots := watch + "watch.read_roots = ['more']\n"
	for i, c := range [][2]string{
		{roots + "[[job", "config.toml"},
		{roots + "watch.setle = '1s'", "settle"},
		{roots + "results = 'other'", "restart"},
		{roots + strings.Replace(standing, "scale.cl", "none.cl", 1), "none.cl"},
	} {
		reload(c[0])
		s.contains(s.awaitEvents("reload_refused", i+1)[i].Message, c[1])
	}
	s.drop("before", scale("scale", "../more/x.npy", 2, ""))
	s.contains(s.receipt("failed/before").Error, "may read")
	s.arrive("b.npy", 2)
	s.awaitFile("results/own/b.npy")

	retired := s.Await("worker_started")
	reload(roots + "devices.exclude = ['" + retired.Device + "']\n" + strings.Replace(standing, "gain = 2", "gain = 3", 1))
	s.Await("reloaded")
	s.awaitEvents("task_done", 4)
	s.holds("own/b.npy", 6)
	s.Until("the excluded device's worker to end", func() bool { return !kit.Alive(retired.Pid) })
	s.drop("after", scale("scale", "../more/x.npy", 2, ""))
	s.ends("done/after", kit.Counts{Done: 1})
}

func TestWhatDependsOnACancelledStandingJobIsShownAsBlocked(t *testing.T) {
	s := newSite(t)
	s.arrive("a.npy", 1)
	s.serve(watch + each("first", "frames/*.npy", true) + scale("second", "frames/a.npy", 2, `needs = ["first"]`)).Await("finished")
	shows := func(job, state string) {
		s.Until(job+" to be "+state, func() bool { return strings.HasPrefix(s.Command("explain", job).Out(), job+": "+state) })
	}
	s.Command("cancel", "first").Exits(0)
	shows("first", "cancelled")
	shows("second", "blocked")
	s.Command("status").Says("until first is retried")
	s.Command("retry", "second").Exits(0).Says("retrying")
	shows("first", "done")
	shows("second", "done")
}

func TestReloadStopsJobsThatWereChangedOrRemoved(t *testing.T) {
	s := newSite(t)
	s.Simulate(3)
	s.serve(watch + kit.NapJob("changed", 1, forever, "") + kit.NapJob("removed", 1, forever, "") + kit.NapJob("kept", 1, forever, ""))
	for _, job := range []string{"changed", "removed", "kept"} {
		s.awaitRunning(job)
	}
	s.Write("config.toml", watch+kit.NapJob("changed", 1, 1, "")+kit.NapJob("kept", 1, forever, ""))
	s.Must(s.Process.Process.Signal(syscall.SIGHUP))
	s.Await("reloaded")
	if stopped := s.Events("job_cancelled"); len(stopped) != 2 || stopped[0].Job == "kept" || stopped[1].Job == "kept" {
		t.Errorf("it stopped %v", stopped)
	}
	s.Command("cancel", "kept").Exits(0).Says("cancelled kept")
	s.awaitFile("results/changed/0.npy")
}

func TestStandingJobKeepsItsTableCurrent(t *testing.T) {
	s := newSite(t).serve(watch + `
[[job]]
name = "list"
each.f = { glob = "frames/*.txt", follow = true }
buffers.x = { read = "{f}", type = "i32", table = "t.csv" }`)
	for _, c := range [][3]string{{"b", "1", "frames/b.txt,1\n"}, {"a", "2", "frames/a.txt,2\nframes/b.txt,1\n"}} {
		s.Write("frames/"+c[0]+".txt", c[1])
		s.Until("the row of "+c[0], func() bool { return s.Has("results/list/t.csv") && s.Read("results/list/t.csv") == "f,x\n"+c[2] })
	}
}

func TestPartsOfAFailedTaskGoWithItsFile(t *testing.T) {
	s := newSite(t)
	// Parts start in any order. These are more than the devices hold, so some have ended when the last fails.
	s.save("frames/bad.npy", make([]float32, 200)...)
	s.save("frames/good.npy", 1, 2)
	s.serve(watch + `
[[job]]
name = "rows"
code = "kernel void k(global float *x) {}"
each.f = { glob = "frames/*.npy", follow = true }
parts.size = 1
buffers.x = { read = "{f}", split = 0, write = "{f.name}" }
step = [{ kernel = "k", global = 1 }, { assert = "part.hi < 200" }]
`)
	s.Await("finished")
	kept := func() int {
		entries, _ := os.ReadDir(s.Path("results/rows/.parts"))
		return len(entries)
	}
	if kept() != 1 {
		t.Fatalf("%d tasks have parts, want the one that failed; the log is\n%s", kept(), s.Log())
	}
	s.Must(os.Remove(s.Path("frames/bad.npy")))
	s.Until("its parts to go", func() bool { return kept() == 0 })
}
