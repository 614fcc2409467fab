package service_test

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestSubmitKeepsRelativePathsAndExitsAsARun(t *testing.T) {
	s := newSite(t)
	s.Write("config.toml", strings.Replace(watch, "1h", "0s", 1)+`watch.read_roots = ["mine"]`)
	s.save("mine/x.npy", 5)
	s.Write("mine/scale.cl", kit.Scale)
	submit := func(name, text string, flags ...string) *kit.Process {
		s.Write(name, text)
		return s.Command(append([]string{"submit", s.Path(name)}, flags...)...)
	}
	submit("mine/job.toml", double, "--wait").Exits(2).Says("nothing was submitted")
	submit("mine/job.toml", double).Exits(0).Says("when it starts")
	s.serve("").ends("done/job", kit.Counts{Done: 1})
	s.holds("job/scale/y.npy", 10)

	submit("mine/job.toml", double, "--wait", "--json").Ends(kit.Counts{Done: 1}).Says("job.2")
	s.holds("job.2/scale/y.npy", 10)
	submit("mine/job.toml", double).Exits(0).Says("submitted as job.3")
	s.ends("done/job.3", kit.Counts{Done: 1})
	submit("mine/input.toml", scale("scale", "none.npy", 2, ""), "--wait").Exits(1).Says("none.npy")
	submit("mine/source.toml", strings.Replace(double, "scale.cl", "none.cl", 1), "--wait").Exits(2).Says("none.cl")
	submit("mine/syntax.toml", "[[job").Exits(2).Says("syntax.toml")
	submit("outside.toml", double).Exits(2).Says("read_roots")
}

func TestCancelStopsARunningKernelAndSparesOthers(t *testing.T) {
	s := newSite(t)
	s.Simulate(1)
	s.serve(watch)
	s.drop("built", kit.NapJob("nap", 1, 0, "")) // so that the next starts at once
	s.receipt("done/built")
	s.Write("inbox/mine/stuck.toml", strings.Replace(kit.NapJob("nap", 3, forever, ""), "nap.cl", "../nap.cl", 1))
	waiter := s.Spawn("submit", s.Path("inbox/mine/stuck.toml"), "--wait", "-c", s.Path("config.toml"))
	s.awaitRunning("stuck")
	s.drop("behind", double)
	s.Command("cancel", "stuck").Exits(0)
	s.ends("failed/stuck", kit.Counts{Cancelled: 3})
	waiter.Wait().Exits(1)
	s.ends("done/behind", kit.Counts{Done: 1})

	s.Command("cancel", "stuck").Exits(0).Says("nothing to cancel")
	s.Command("cancel", "unheard").Exits(2).Says("no job or submission")
}

func TestCancelOfOneJobAndOfSubmissionsThatHaveNotStarted(t *testing.T) {
	s := newSite(t).serve(watch)
	s.drop("waits", scale("scale", "none.npy", 2, ""))
	s.Await("submission_waiting")
	s.Command("cancel", "waits").Exits(0)
	s.contains(s.receipt("failed/waits").Error, "cancelled")

	s.drop("planning", strings.Replace(scale("scale", "{i}/x.npy", 2, "each.i = { range = [0, 2_000_000] }"), "y.npy", "{i}.npy", 1))
	s.drop("two", double+kit.NapJob("nap", 1, forever, `needs = ["scale"]`)+scale("last", "x.npy", 2, `needs = ["nap"]`))
	s.Await("task_done")
	s.awaitRunning("two/nap")
	s.Command("cancel", "two/nab").Exits(2).Says("two/nap")
	s.Command("cancel", "two/nap").Exits(0)
	s.ends("failed/two", kit.Counts{Done: 1, Cancelled: 1, Blocked: 1})
	s.Command("cancel", "planning").Exits(0)
	s.contains(s.receipt("failed/planning").Error, "cancelled")
}

// mendable has a job that works and one that fails until mend is called.
func (s *site) mendable(folder string) (jobs string, mend func()) {
	s.save(folder+"x.npy", 1, 2)
	s.Write(folder+"torn.npy", "torn")
	return scale("fine", "x.npy", 2, "") + scale("torn", "torn.npy", 2, ""), func() { s.save(folder+"torn.npy", 4) }
}

func TestRetryOfASubmissionRunsOnlyWhatFailed(t *testing.T) {
	s := newSite(t).serve(watch)
	jobs, mend := s.mendable("inbox/")
	for _, name := range []string{"live", "stopped"} {
		s.drop(name, jobs)
		s.ends("failed/"+name, kit.Counts{Done: 1, Failed: 1})
	}
	mend()
	s.Command("retry", "live").Exits(0)
	s.ends("done/live", kit.Counts{Done: 1, Cached: 1})
	s.holds("live/torn/y.npy", 8)
	s.Command("retry", "live").Exits(0).Says("nothing to retry")

	s.Stop(syscall.SIGTERM)
	s.Command("retry", "stopped").Exits(0).Says("when it starts")
	s.serve("").ends("done/stopped", kit.Counts{Done: 1, Cached: 1})
	if left, _ := os.ReadDir(s.Path("inbox/failed")); len(left) > 0 {
		t.Errorf("failed/ still has %v", left)
	}
}

func TestRetryOfARunningSubmission(t *testing.T) {
	s := newSite(t)
	s.Simulate(1)
	s.serve(watch)
	device := s.Await("worker_started").Device
	s.Command("devices", "pause", device).Exits(0)
	jobs, mend := s.mendable("inbox/")
	s.drop("scan", jobs)
	s.Await("task_failed")
	mend()
	s.Command("retry", "scan").Exits(0).Says("will be retried")
	s.Command("devices", "resume", device).Exits(0)
	s.ends("done/scan", kit.Counts{Done: 2})
}

func TestBatchTakesCancelAndRetry(t *testing.T) {
	s := newSite(t)
	jobs, mend := s.mendable("")
	s.Process = s.Start(jobs + kit.NapJob("stuck", 1, forever, `needs = ["fine"]`))
	s.Await("task_failed")
	s.awaitRunning("stuck")
	mend()
	s.Command("retry", "torn").Exits(0)
	s.Command("cancel", "stuk").Exits(2).Says(`"stuck"`)
	s.Command("cancel", "stuck").Exits(0)
	s.Wait().Ends(kit.Counts{Done: 2, Cancelled: 1})
	s.holds("torn/y.npy", 8)
}

func TestRetryAfterABatchKeepsItsOverrides(t *testing.T) {
	s := newSite(t)
	jobs, mend := s.mendable("")
	jobs = strings.NewReplacer("args = { gain = 2 }, ", "", "buffers.in", "vars.gain = 2\nbuffers.in").Replace(jobs)
	s.Project.Run(jobs, "--set", "gain=10").Ends(kit.Counts{Done: 1, Failed: 1})
	s.Command("cancel", "torn").Exits(0).Says("not running")
	mend()
	s.Command("retry", "torn", "--json").Ends(kit.Counts{Done: 1})
	s.holds("torn/y.npy", 40)
	s.Command("retry", "turn").Exits(2).Says(`"torn"`)
}

func TestPausedDeviceGetsNoWork(t *testing.T) {
	s := newSite(t).serve(watch)
	workers := s.awaitEvents("worker_started", 2)
	for i, name := range []string{"first", "second"} {
		paused := workers[i].Device
		var answer struct{ Changed bool }
		s.Must(json.Unmarshal([]byte(s.Command("devices", "pause", paused, "--json").Out()), &answer))
		if !answer.Changed {
			t.Error("pausing changed nothing")
		}
		s.drop(name, kit.NapJob("nap", 8, 20, ""))
		for _, d := range s.ends("done/"+name, kit.Counts{Done: 8}).Devices {
			if (d.ID == paused) != (d.Tasks == 0) {
				t.Errorf("with %s paused, %s did %d tasks", paused, d.ID, d.Tasks)
			}
		}
		s.Command("devices", "resume", paused).Exits(0)
	}
	s.Command("devices", "pause", "none").Exits(2).Says(workers[0].Device)
}

func TestSocketIsOpenToOwnerAndGroupOnly(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	s := newSite(t).serve(watch)
	info, err := os.Stat(s.Path(".clbatch/control.sock"))
	s.Must(err)
	if info.Mode() != os.ModeSocket|0o660 {
		t.Errorf("its mode is %v", info.Mode())
	}
	s.Stop(syscall.SIGKILL)
	s.Command("devices", "pause", "any").Exits(2).Says("not running")
}

func TestCancelOfOneJobOutlastsARestart(t *testing.T) {
	s := newSite(t).serve(watch)
	s.drop("two", kit.NapJob("nap", 1, forever, "")+scale("last", "x.npy", 2, `needs = ["nap"]`))
	s.awaitRunning("two/nap")
	s.Command("cancel", "two/last").Exits(0)
	s.Stop(syscall.SIGKILL)
	s.serve("").awaitRunning("two/nap")
	s.Command("cancel", "two/nap").Exits(0)
	s.ends("failed/two", kit.Counts{Cancelled: 2})
}

func TestMistakeInTheConfigDoesNotLockCommandsOut(t *testing.T) {
	s := newSite(t).serve(watch)
	s.drop("stuck", kit.NapJob("nap", 1, forever, ""))
	s.awaitRunning("stuck")
	s.Write("config.toml", "bogus = 1\n"+watch)
	s.Command("status").Exits(0).Says("stuck", "bogus")
	s.Command("cancel", "stuck").Exits(0).Says("cancelled stuck")
	s.Stop(syscall.SIGTERM)
	s.Command("retry", "stuck").Exits(2).Says("bogus")
}

func TestWatchFolderThatIsMadeAnewIsLockedAgain(t *testing.T) {
	s := newSite(t).serve(watch)
	s.Must(os.Rename(s.Path("inbox"), s.Path("old")))
	s.drop("scan", "[[job")
	s.receipt("failed/scan")
	s.Write("second.toml", "state = 'second'\n"+watch)
	s.Spawn("run", s.Path("second.toml")).Wait().Exits(2).Says("already watching")
}

func TestPausedDeviceThatComesBackIsStillPaused(t *testing.T) {
	s := newSite(t).serve(watch)
	device := s.Await("worker_started").Device
	s.Command("devices", "pause", device).Exits(0)
	for i, more := range []string{"devices.exclude = ['" + device + "']", ""} {
		s.Write("config.toml", watch+more)
		s.Must(s.Process.Process.Signal(syscall.SIGHUP))
		s.awaitEvents("reloaded", i+1)
	}
	s.drop("scan", kit.NapJob("nap", 8, 20, ""))
	for _, d := range s.ends("done/scan", kit.Counts{Done: 8}).Devices {
		if d.ID == device && d.Tasks > 0 {
			t.Errorf("it did %d tasks", d.Tasks)
		}
	}
}
