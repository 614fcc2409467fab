package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

const (
	longRounds = 120
	debugLog   = "log.level = 'debug'\n" // which tells of each checkpoint
	often      = "checkpoint = '300ms'"
)

// longProject is for tests that mostly nap.
func longProject(t *testing.T, devices int) *kit.Project {
	t.Parallel()
	p := kit.New(t)
	p.Simulate(devices)
	return p
}

func awaitFile(p *kit.Project, run *kit.Process, name string) {
	p.T.Helper()
	p.Until(name, func() bool { return p.Has(name) || run.Exited() })
	if run.Exited() {
		p.T.Fatalf("the run ended before %s was seen:\n%s", name, run.Log())
	}
}

func checkpointFiles(p *kit.Project, job string) []string {
	files, err := filepath.Glob(p.Path("results/" + job + "/.checkpoints/*"))
	p.Must(err)
	return files
}

// isWhole checks all that a LongJob leaves.
func isWhole(p *kit.Project, job string, rounds int) {
	p.T.Helper()
	folder := "results/" + job + "/"
	kit.Holds(p, folder+"last.npy", kit.LongAnswer(rounds))
	for t := 0; t < rounds; t += 20 {
		name := fmt.Sprintf("u%d.npy", t)
		kit.Holds(p, folder+name, kit.LongAnswer(t+1))
		if strings.Count(p.Read(folder+"manifest.jsonl"), `"`+name+`"`) != 1 {
			p.T.Errorf("the manifest does not list %s once", name)
		}
	}
	if p.Has(folder + ".checkpoints") {
		p.T.Error("a checkpoint outlasts its task")
	}
}

func resumed(p *kit.Project, run *kit.Process, because string) kit.Event {
	p.T.Helper()
	e := run.Await("task_resumed")
	if e.Round == 0 || !strings.Contains(e.Message, because) {
		p.T.Fatalf("want a later round and %q: %+v", because, e)
	}
	return e
}

func TestALongTaskMovesFromAPausedDevice(t *testing.T) {
	p := longProject(t, 2)
	run := p.Start(kit.LongJob("sim", 200, ""))
	var status struct {
		Jobs []struct {
			Left  float64 `json:"seconds_left"`
			Loops []struct {
				Device        string
				Round, Rounds int
			}
		}
	}
	awaitFile(p, run, "results/sim/u20.npy")
	p.Must(json.Unmarshal([]byte(p.Command("status", "--json").Exits(0).Out()), &status))
	job := status.Jobs[0]
	if len(job.Loops) != 1 || job.Loops[0].Round == 0 || job.Loops[0].Rounds != 200 || job.Left <= 0 {
		t.Fatalf("the status is %+v", job)
	}
	first := job.Loops[0].Device
	p.Command("devices", "pause", first).Exits(0)
	second := resumed(p, run, "was paused").Device
	p.Command("status").Says("/200", " left")
	if done := run.Wait().Ends(kit.Counts{Done: 1}).Await("task_done"); second == first || done.Device != second {
		t.Errorf("it began on %s, went on on %s and ended on %s", first, second, done.Device)
	}
	isWhole(p, "sim", 200)
	p.Command("explain", "sim").Says("1 restart", first+" was paused")
	p.Run(kit.LongJob("sim", 200, "checkpoint = '0s'")).Ends(kit.Counts{Cached: 1})
}

func TestAStoppedTaskGoesOnUnlessItsCheckpointIsOfNoUse(t *testing.T) {
	flip := func(offset func(size int) int) func(*kit.Project, string) {
		return func(p *kit.Project, path string) {
			content, err := os.ReadFile(path)
			p.Must(err)
			content[offset(len(content))] ^= 1
			p.Must(os.WriteFile(path, content, 0o666))
		}
	}
	for name, c := range map[string]struct {
		harm func(p *kit.Project, checkpoint string)
		says string
	}{
		"sound":   {func(*kit.Project, string) {}, ""},
		"data":    {flip(func(size int) int { return size - 1 }), "damaged"},
		"header":  {flip(func(int) int { return 80 }), "damaged"},
		"version": {flip(func(int) int { return 21 }), "format version 11"},
		"short":   {func(p *kit.Project, path string) { p.Must(os.Truncate(path, 10)) }, "damaged"},
		"picture": {func(p *kit.Project, _ string) { p.Must(os.Remove(p.Path("results/sim/u0.npy"))) }, "u0.npy"},
	} {
		t.Run(name, func(t *testing.T) {
			p := longProject(t, 1)
			run := p.Start(kit.LongJob("sim", 90, ""))
			awaitFile(p, run, "results/sim/u0.npy")
			run.Stop(syscall.SIGTERM)
			files := checkpointFiles(p, "sim")
			if len(files) != 1 {
				t.Fatalf("it left the checkpoints %q:\n%s", files, run.Log())
			}
			c.harm(p, files[0])
			run = p.Run("").Ends(kit.Counts{Done: 1})
			if c.says == "" {
				resumed(p, run, "the run before")
			} else if e := run.Await("checkpoint_discarded"); !strings.Contains(e.Message, c.says) || len(run.Events("task_resumed")) > 0 {
				t.Errorf("the log is %s", run.Log())
			}
			isWhole(p, "sim", 90)
		})
	}
}

func TestATimeoutCountsAcrossRunsAndSnapshotsFollowTheJob(t *testing.T) {
	p := longProject(t, 1)
	job := kit.LongJob("sim", longRounds, "timeout = '3s'") // two such runs would be enough
	p.Run(job).Ends(kit.Counts{Failed: 1}).Says("timed out", "reached round", fmt.Sprint("of ", longRounds))
	kit.Holds(p, "results/sim/u20.npy", kit.LongAnswer(21))
	resumed(p, p.Run(job).Ends(kit.Counts{Failed: 1}).Says("timed out"), "")
	resumed(p, p.Run(kit.LongJob("sim", longRounds, "")).Ends(kit.Counts{Done: 1}), "")
	isWhole(p, "sim", longRounds)
}

func TestSnapshotsOfAFailedTaskStayUntilTheJobChanges(t *testing.T) {
	p := longProject(t, 1)
	job := func(name string) string {
		return fmt.Sprintf(`
[[job]]
name = "a"
source = "nap.cl"
each.i = [2, 9]
buffers.out = { type = "i32", shape = [1] }
step = [{ for = "t", range = [0, 4], do = [
  { fill = "out", value = "t" }, { print = "t is {out[0]}" }, { assert = "out[0] < i" }, { write = "out", to = "%s{i}-{t}.npy" },
] }]`, name)
	}
	for _, want := range []kit.Counts{{Done: 1, Failed: 1}, {Cached: 1, Failed: 1}} {
		run := p.Run(job("x")).Ends(want).Says(`the assertion "out[0] < i" is false (at t = 2)`)
		if e := run.Await("print"); e.Job != "a" || !strings.HasSuffix(e.Message, ": t is 0") {
			t.Errorf("it printed %+v", e)
		}
		kit.Holds[int32](p, "results/a/x2-1.npy", 1)
		kit.Holds[int32](p, "results/a/x9-0.npy", 0)
	}
	p.Run(job("y")).Ends(kit.Counts{Done: 1, Failed: 1})
	if p.Has("results/a/x2-1.npy") || !p.Has("results/a/.old/x2-1.npy") || !p.Has("results/a/y2-1.npy") {
		t.Error("the snapshots of the earlier job have not moved, or those of this one have")
	}
}

// Its inputs are a temporary and a large array, and it has an open loop in a counted one.
func TestPartsAndTakersOfTemporariesGoOnAfterAKill(t *testing.T) {
	const size = 300_000
	for name, split := range map[string]string{"whole": "", "parts": ", split = 0"} {
		t.Run(name, func(t *testing.T) {
			p := longProject(t, 1)
			kit.Save(p, "in.npy", ramp(size, 0, 1))
			config := debugLog + `
[[job]]
name = "make"
source = "scale.cl"
buffers = { in = { read = "in.npy" }, out = { like = "in" } }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
` + codeJob("sim", kit.Nap+`kernel void add(global const float *in, global float *sum) { sum[get_global_id(0)] += in[get_global_id(0)]; }`, often+`
vars.n = 0
buffers = { in = { from = "make.out"`+split+` }, sum = { like = "in", write = "sum.npy" }, out = { type = "i32", shape = [1] } }
step = [{ for = "a", range = [0, 4], do = [{ set = { n = 0 } }, { while = "n < 10", limit = 99, do = [
  { set = { n = "n + 1" } }, { kernel = "nap", args = { ms = 50 }, global = 1 }, { kernel = "add", global = "in.size" },
] }] }]`)
			if split != "" {
				config += fmt.Sprintf("parts = { size = %d, verify = false }", size/2)
			}
			run := p.Start(config)
			p.Until("a checkpoint", func() bool { return len(run.Events("checkpoint")) > 0 || run.Exited() })
			run.Stop(syscall.SIGKILL)
			p.Run("").Exits(0).Await("task_resumed")
			kit.Holds(p, "results/sim/sum.npy", ramp(size, 0, 80)...)
			if files := checkpointFiles(p, "sim"); files != nil {
				t.Errorf("it left %q", files)
			}
		})
	}
}

func TestAProgramWithVariablesTakesNoCheckpoints(t *testing.T) {
	p := longProject(t, 1)
	code := strings.Replace(kit.Nap, "out[0] = ms;", "out[0] = ++calls;", 1)
	run := p.Run(debugLog + codeJob("a", "global int calls = 0;\n"+code, allowVariables(p)+`
checkpoint = "1ms"
buffers.out = { type = "i32", shape = [1], write = "calls.npy" }
step = [{ for = "t", range = [0, 25], do = [{ kernel = "nap", args = { ms = 40 }, global = 1 }] }]`))
	run.Ends(kit.Counts{Done: 1}).Says("takes no checkpoints")
	if len(run.Events("checkpoint")) > 0 {
		t.Error("it took one")
	}
}

// serveLong starts a service with one long task, and returns once that is under way.
func serveLong(p *kit.Project, settings, keys string) *kit.Process {
	run := p.Start(settings + "\nwatch = { dir = 'inbox', settle = '10ms' }\n" + kit.LongJob("sim", 10_000, keys))
	awaitFile(p, run, "results/sim/u20.npy")
	return run
}

func drop(p *kit.Project, job string) {
	p.Write("inbox/.new", job)
	p.Must(os.Rename(p.Path("inbox/.new"), p.Path("inbox/other.toml")))
}

// outlasts checks that the long task goes on, as it should, once the other has ended.
func outlasts(p *kit.Project, run *kit.Process, otherEnd string) {
	p.T.Helper()
	if e := run.Await(otherEnd); e.Job != "other" {
		p.T.Fatalf("the log is %s", run.Log())
	}
	resumes := run.Events("task_resumed")
	t := resumes[len(resumes)-1].Round/20*20 + 20
	name := fmt.Sprintf("results/sim/u%d.npy", t)
	awaitFile(p, run, name)
	kit.Holds(p, name, kit.LongAnswer(t+1))
}

func TestAHigherPriorityTakesALongTasksMemory(t *testing.T) {
	p := longProject(t, 1)
	const large = `buffers.large = { type = "u8", shape = [6000000] }`
	run := serveLong(p, "limits.device_memory = '8MiB'", large)
	drop(p, codeJob("other", kit.Nap, large+`
priority = 1
buffers.out = { type = "i32", shape = [1], write = "out.npy" }
step = [{ kernel = "nap", args = { ms = 1 }, global = 1 }]`))
	resumed(p, run, "higher priority")
	outlasts(p, run, "task_done")
}

// Under the default interval, only a save before the worker's end gives a checkpoint.
func TestALongTaskSavesBeforeItsNeighboursFaultEndsTheWorker(t *testing.T) {
	p := longProject(t, 1)
	run := serveLong(p, "", "")
	drop(p, codeJob("other", `kernel void overrun(global int *out) { out[100] = 1; }`, `
buffers.out = { type = "i32", shape = [1], write = "out.npy" }
step = [{ kernel = "overrun", global = 1 }]`))
	resumed(p, run, "was lost")
	outlasts(p, run, "task_failed")
}

// Nothing tells who crashed the worker, so both are suspects, and need the device alone.
func TestACrashIsJudgedWithoutWaitingForALongTask(t *testing.T) {
	p := longProject(t, 1)
	run := serveLong(p, "", often)
	drop(p, codeJob("other", `kernel void crash(global int *out) { out[1L << 44] = 1; }`, `
buffers.out = { type = "i32", shape = [1], write = "out.npy" }
step = [{ kernel = "crash", global = 1 }]`))
	resumed(p, run, "was lost")
	outlasts(p, run, "task_failed")
}

// They are more than one of the journal's records takes, and come faster than they can be audited.
func TestManySnapshotsOutliveAKill(t *testing.T) {
	const rounds = 700
	p := longProject(t, 1)
	run := p.Start(debugLog + fmt.Sprintf(`
[[job]]
name = "a"
source = "nap.cl"
checkpoint = "100ms"
buffers = { out = { type = "i32", shape = [1] }, u = { like = "out" } }
step = [{ for = "t", range = [0, %d], do = [
  { kernel = "nap", args = { ms = 5 }, global = 1 }, { fill = "u", value = "t" }, { write = "u", to = "{t}.npy" },
] }]`, rounds))
	awaitFile(p, run, "results/a/300.npy")
	p.Until("a checkpoint", func() bool { return checkpointFiles(p, "a") != nil || run.Exited() })
	run.Stop(syscall.SIGKILL)
	p.Run("").Ends(kit.Counts{Done: 1}).Await("task_resumed")
	p.Run("").Ends(kit.Counts{Cached: 1})
	var line struct{ Outputs []string }
	p.Must(json.Unmarshal([]byte(p.Read("results/a/manifest.jsonl")), &line))
	if len(line.Outputs) != rounds || p.Has("results/a/.old") {
		t.Fatalf("it lists %d outputs, or some have moved", len(line.Outputs))
	}
	for round, name := range line.Outputs {
		kit.Holds(p, "results/a/"+name, int32(round))
	}
}
