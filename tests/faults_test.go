package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

// oneBadTask runs 60 tasks, of which number 37 ends with fault, and returns its error.
func oneBadTask(t *testing.T, size int, fault, extra string) string {
	p := kit.New(t)
	run := p.Run(codeJob("mixed", `kernel void k(global const int *in, global volatile int *out, int n, int i) {
  for (int k = 0; k < n; k++) out[k] = in[k];
  if (i == 37) { `+fault+` } }`, extra+fmt.Sprintf(`
vars.n = %d
each.i = { range = [0, 60] }
buffers = { in = { type = "i32", shape = ["n"], fill = "i" }, out = { type = "i32", shape = ["n"], write = "{i}.npy" } }
step = [{ kernel = "k", global = 1 }]`, size))).Ends(kit.Counts{Done: 59, Failed: 1})
	for i := range 60 {
		if name := fmt.Sprintf("results/mixed/%d.npy", i); i != 37 {
			kit.Holds(p, name, slices.Repeat([]int32{int32(i)}, size)...)
		} else if p.Has(name) {
			t.Error("the bad task's output was published")
		}
	}
	return run.Summary().Failures[0].Error
}

func TestABadKernelCostsOneTask(t *testing.T) {
	for name, c := range map[string]struct {
		size               int
		fault, extra, want string
	}{
		"crash":                   {100, "out[1L << 40] = 1;", "", "crashed"},
		"overrun by one":          {100, "out[n] = 0;", "", `past the end of buffer "out" (i32[100]), up to 4 bytes`},
		"overrun of a large one":  {100_000, "out[n + 3] = 0;", "", "up to 16 bytes"},
		"overrun that copies":     {100, "out[n] = in[n];", "", `buffer "out"`},
		"overrun into neighbours": {100, "for (int k = n; k < 20000; k++) out[k] = -1;", "", `past the end of buffer "out" (i32[100]), at least 65536 bytes`},
		"underrun":                {100, "out[-300] = 0;", "", `before the start of buffer "out" (i32[100]), up to 1200 bytes`},
		"far overrun":             {100, "out[n + 16383] = 0;", "", "past the end"},
		"overrun by its length":   {100_000, "out[2 * n - 1] = 0;", "", "up to 400000 bytes"},
		"underrun of an input":    {100, "((global int *)in)[-1] = 0;", "", `before the start of buffer "in"`},
		"const cast away":         {100, "((global int *)in)[5] = -1;", "", `changed buffer "in"`},
		"timeout":                 {100, "for (long k = 0; k < 100000000000L; k++) out[0] += 1;", `timeout = "1500ms"`, "timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := oneBadTask(t, c.size, c.fault, c.extra); !strings.Contains(got, c.want) {
				t.Errorf("%q lacks %q", got, c.want)
			}
		})
	}
}

func TestTimeoutLeavesOutTheQueue(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	run := p.Run(kit.NapJob("slow", 2, 2500, "") + kit.NapJob("quick", 20, 100, `timeout = "2s"`)).Ends(kit.Counts{Done: 22})
	if lost := run.Events("worker_lost"); len(lost) > 0 {
		t.Errorf("lost a worker: %v", lost)
	}
}

func TestLongLoopDoesNotHoldUpOtherResults(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	run := p.Start(kit.NapJob("first", 1, 1, "") + kit.NapJob("short", 3, 1, `needs = ["first"]`) + `
[[job]]
name = "long"
source = "nap.cl"
buffers.out = { type = "i32", shape = [1] }
step = [{ for = "t", range = [0, 400000], do = [{ kernel = "nap", args = { ms = 1 }, global = 1, local = 1 }] }]`)
	p.Until("the short tasks", func() bool { return len(run.Events("task_done")) == 4 })
}

func TestSweepThatAlwaysCrashesIsGivenUp(t *testing.T) {
	p := kit.New(t)
	run := p.Run(codeJob("doomed", "kernel void k(global int *out) { out[1] = 0; }", `
each.i = { range = [0, 5000] }
buffers.out = { type = "i32", shape = [1] }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Failed: 5000})
	run.Await("job_given_up")
	if len(run.Events("worker_started")) > 60 {
		t.Errorf("started %d workers", len(run.Events("worker_started")))
	}
}

func TestRetryFindsAFixedInput(t *testing.T) {
	p := kit.New(t)
	run := p.Start(scaleJob("scale", "x.npy", "y.npy", "retries = 8"))
	run.Await("task_retry")
	kit.Save(p, "x.npy", ramp(4, 0, 1))
	run.Wait().Ends(kit.Counts{Done: 1})
}

func TestKilledWorkerCostsNoTask(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	run := p.Start(kit.NapJob("nap", 3, 700, ""))
	p.Must(syscall.Kill(run.Await("worker_started").Pid, syscall.SIGKILL))
	run.Wait().Ends(kit.Counts{Done: 3}).Await("worker_lost")
}

func TestBrokenDeviceIsSetAsideAndTestedAgain(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	// PoCL lists no device while its cache folder cannot be made.
	cache := p.Path("cache")
	p.Env = append(p.Env, "POCL_CACHE_DIR="+filepath.Join(cache, "pocl"))
	run := p.Start(kit.NapJob("nap", 30, 100, ""))
	run.Await("task_done")
	p.Must(os.Rename(cache, cache+".away"))
	p.Write("cache", "")
	p.Must(syscall.Kill(run.Await("worker_started").Pid, syscall.SIGKILL))
	run.Await("device_set_aside")
	p.Must(os.Remove(cache))
	run.Wait().Ends(kit.Counts{Done: 30})
}

func TestInputThatChangesInTheQueueIsPlannedAgain(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	for i := range 40 {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), []int32{0, 1})
	}
	run := p.Start(`[[job]]
name = "nap"
source = "nap.cl"
each.f = { glob = "in/*.npy" }
buffers.out = { read = "{f}", write = "{f.name}" }
step = [{ kernel = "nap", args = { ms = 100 }, global = 1, local = 1 }]`)
	run.Await("task_done")
	kit.Save(p, "in/39.npy", []int32{0, 2, 3})
	run.Wait().Ends(kit.Counts{Done: 40})
	kit.Holds[int32](p, "results/nap/39.npy", 100, 2, 3)
	p.Run("").Ends(kit.Counts{Cached: 40})
}

func TestInterruptedRunResumes(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			p := kit.New(t)
			p.Simulate(2)
			first := p.Start(kit.NapJob("nap", 80, 50, ""))
			first.Await("task_done")
			first.Stop(signal)
			if signal != syscall.SIGKILL {
				first.Exits(128 + int(signal))
			}
			said := len(first.Events("task_done"))
			if s := p.Run("").Exits(0).Summary(); s.Cached < said || s.Cached+s.Done != 80 {
				t.Errorf("%d were said to be done, and then came %+v", said, s.Counts)
			}
			if files, _ := os.ReadDir(p.Path("results/nap")); len(files) != 82 { // with the manifest and .owner
				t.Errorf("the folder holds %d files", len(files))
			}
		})
	}
}

func TestSecondSignalStopsAtOnceAndSecondRunIsRefused(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	run := p.Start(kit.NapJob("nap", 1, 600_000, ""))
	run.Await("worker_started")
	p.Run("").Exits(2).Says("already running", fmt.Sprint(run.Process.Pid))
	p.Must(run.Process.Signal(syscall.SIGINT))
	run.Await("stopping")
	run.Stop(syscall.SIGINT).Exits(130)
}
