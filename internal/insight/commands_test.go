package insight_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"clbatch/internal/engine"
	"clbatch/internal/insight"
	kit "clbatch/internal/testkit"
	"clbatch/scheduler"
	"clbatch/storage"
)

func TestMain(m *testing.M) { kit.Main(m) }

const (
	forever = 3_600_000 // milliseconds

	scale = `
[[job]]
name = "scale"
source = "scale.cl"
each.f = { glob = "in/*.npy" }
buffers.in = { read = "{f}" }
buffers.out = { like = "in", write = "{f.name}" }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`
)

func status(p *kit.Project, job ...string) (report insight.Report) {
	p.T.Helper()
	p.Must(json.Unmarshal([]byte(p.Command(append([]string{"status", "--json"}, job...)...).Exits(0).Out()), &report))
	return report
}

// eventually waits until explain says a text.
func eventually(p *kit.Project, job, text string) *kit.Process {
	p.T.Helper()
	var explain *kit.Process
	p.Until("explain to say "+text, func() bool {
		explain = p.Command("explain", job)
		return strings.Contains(explain.Out(), text)
	})
	return explain.Exits(0)
}

// recorded reports whether the journal has a run.
func recorded(p *kit.Project) bool {
	notes, journal, err := storage.ReadNotes(p.Path(".clbatch"))
	p.Must(err)
	defer journal.Close()
	run, err := notes.Get("run", "")
	p.Must(err)
	return run != nil
}

func haveStates(t *testing.T, report insight.Report, want string) {
	t.Helper()
	var states []string
	for _, j := range report.Jobs {
		states = append(states, j.FullName()+" "+j.State)
	}
	if got := strings.Join(states, ", "); got != want {
		t.Errorf("the jobs are %q, want %q", got, want)
	}
}

func TestExplainSaysWhyAJobWaits(t *testing.T) {
	p := kit.New(t)
	p.Simulate(2)
	run := p.Start(`limits.device_memory = "64MiB"` +
		kit.NapJob("hog", 2, forever, `devices = ["*-2"]`+"\n"+`buffers.room = { type = "u8", shape = [41943040] }`) +
		kit.NapJob("next", 3, 1, `needs = ["hog"]`))
	eventually(p, "hog", "-2: waits for memory: 64 MiB of 64 MiB is reserved").
		Says("hog: running", "the next needs 40 MiB", "not among the job's devices")
	p.Command("explain", "next").Exits(0).Says("next: waiting", `waits for all of job "hog", which has 2 tasks left`)
	p.Command("status").Exits(0).Says("Running since", "1 running, 1 ready", "1 task in hand", "idle")

	report := status(p)
	haveStates(t, report, "hog running, next waiting")
	if want := (engine.Counts{scheduler.Waiting: 3, scheduler.Ready: 1, scheduler.Running: 1}); !report.Running || report.Tasks != want {
		t.Errorf("running is %v with the tasks %v, want %v", report.Running, report.Tasks, want)
	}

	p.Until("the run to be on record", func() bool { return recorded(p) })
	run.Stop(syscall.SIGKILL)
	haveStates(t, status(p), "hog interrupted, next interrupted")
	p.Command("explain", "next").Exits(0).Says("The run stopped with 3 tasks left")
}

func TestExplainSaysWhyAJobFailed(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "in/good.npy", []float32{1})
	kit.Save(p, "in/ints.npy", []int32{1})
	p.Write("in/torn1.npy", "\x93NUMPY")
	p.Write("in/torn2.npy", "\x93NUMPY")
	p.Run(scale + kit.NapJob("broken", 30, 1, `code = "int x = no_such_name;"`) + kit.NapJob("next", 2, 1, `needs = ["broken"]`)).
		Ends(kit.Counts{Done: 1, Failed: 33, Blocked: 2})

	haveStates(t, status(p), "scale failed, broken failed, next blocked")
	p.Command("status").Exits(0).Says("Not running", "1 done, 33 failed, 2 blocked")
	p.Command("explain", "scale").Exits(0).Says("2 tasks failed:", "torn1.npy", "torn2.npy", "1 task failed:", "ints.npy")
	p.Command("explain", "next").Exits(0).Says("2 tasks blocked:", `job "broken"`)
	said := p.Command("explain", "broken").Exits(0).Says("30 tasks failed:", "no_such_name", "and 20 more").Out()
	if strings.Count(said, "does not build") != 1 {
		t.Errorf("the error is not told just once:\n%s", said)
	}
}

func TestExplainSaysWhyATaskRanAgain(t *testing.T) {
	p := kit.New(t)
	for _, name := range []string{"edited", "removed", "same"} {
		kit.Save(p, "in/"+name+".npy", []float32{1})
	}
	p.Run(scale).Ends(kit.Counts{Done: 3})
	kit.Save(p, "in/edited.npy", []float32{2})
	kit.Save(p, "in/new.npy", []float32{3})
	p.Must(os.Remove(p.Path("results/scale/removed.npy")))
	p.Run("").Ends(kit.Counts{Done: 3, Cached: 1})
	p.Command("explain", "scale").Exits(0).Says("1 task cached", "edited.npy] ran because an input changed",
		"new.npy] ran because it has no earlier result", "removed.npy] ran because an output was changed or removed")

	p.Run("", "--force").Ends(kit.Counts{Done: 4})
	p.Command("explain", "scale").Exits(0).Says("4 tasks ran, each because --force was given")
	p.Run(strings.Replace(scale, "gain = 2", "gain = 3", 1)).Ends(kit.Counts{Done: 4})
	p.Command("explain", "scale", "--json").Exits(0).Says(`"why":"the job or its source changed","count":4`)
}

func TestQuestionsThatHaveNoAnswer(t *testing.T) {
	p := kit.New(t)
	p.Write("config.toml", kit.NapJob("nap", 1, 1, ""))
	p.Command("status").Exits(2).Says("no run is recorded")
	p.Run("").Ends(kit.Counts{Done: 1})
	p.Command("explain", "npa").Exits(2).Says(`"npa"`)
	p.Command("report").Exits(2).Says("--html", "--trace")
	p.Command("report", "--html", p.Path("absent/r.html")).Exits(2).Says("absent/r.html")
	p.Write("config.toml", kit.NapJob("other", 1, 1, ""))
	p.Command("explain", "other").Exits(0).Says("was not part of the last run")
}

func TestSubmissions(t *testing.T) {
	p := kit.New(t)
	drop := func(name, text string) {
		p.Write("inbox/.part", text)
		p.Must(os.Rename(p.Path("inbox/.part"), p.Path("inbox/"+name+".toml")))
	}
	p.Write("inbox/nap.cl", kit.Nap)
	run := p.Start(`watch = { dir = "inbox", settle = "10ms", input_wait = "1h" }`)
	run.Await("ready")
	drop("good", kit.NapJob("a", 2, 1, "")+kit.NapJob("b", 1, 1, ""))
	drop("typo", kit.NapJob("a", 1, 1, "retrys = 1"))
	drop("early", kit.NapJob("a", 1, 1, `buffers.late = { read = "late.npy" }`))
	run.Await("submission_done")
	run.Await("submission_failed")
	eventually(p, "early", "late.npy").Says("early: waiting", "waits up to")
	if got, want := status(p).Submissions, (engine.Submissions{Running: 1, Done: 1, Failed: 1}); got != want {
		t.Errorf("the submissions are %+v, want %+v", got, want)
	}

	ended := func() {
		t.Helper()
		haveStates(t, status(p, "good"), "good/a done, good/b done")
		haveStates(t, status(p, "good/b"), "good/b done")
		p.Command("explain", "typo").Exits(0).Says("typo: failed", "retrys")
		p.Command("status").Exits(0).Says("good/a", "typo")
		p.Command("explain", "never").Exits(2).Says(`"never"`)
	}
	ended()
	run.Stop(syscall.SIGTERM).Exits(0)
	ended()
	drop("later", "")
	p.Command("explain", "early").Exits(0).Says("waits for clbatch to run")
	p.Command("explain", "later").Exits(0).Says("waits for clbatch to run")

	kit.Save(p, "inbox/late.npy", []float32{1})
	p.Must(os.Remove(p.Path("inbox/later.toml")))
	p.Spawn("run", p.Path("config.toml"), "--once").Wait().Exits(0).Says("1 done\nSubmissions: 0 running, 1 done, 0 failed", "results/early/a/")
	haveStates(t, status(p, "good"), "good/a done, good/b done")
}

func TestAFollowedTaskCountsOnce(t *testing.T) {
	p := kit.New(t)
	p.Write("in/torn.npy", "\x93NUMPY")
	run := p.Start(`watch = { dir = "inbox", settle = "10ms" }` + strings.Replace(scale, `"in/*.npy"`, `"in/*.npy", follow = true`, 1))
	for i := range 3 {
		kit.Save(p, "next.npy", []float32{1})
		p.Must(os.Rename(p.Path("next.npy"), p.Path(fmt.Sprintf("in/%d.npy", i))))
		p.Until("the file to be done", func() bool { return len(run.Events("task_done")) > i })
	}
	eventually(p, "scale", "scale: failed (3 done, 1 failed)").Says("Kernel scale: 3 launches")
	if got, want := status(p).Tasks, (engine.Counts{scheduler.Done: 3, scheduler.Failed: 1}); got != want {
		t.Errorf("the tasks are %v, want %v", got, want)
	}
}

func TestRemoteDevices(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Write("token", strings.Repeat("0123456789abcdef", 3))
	p.Must(os.Chmod(p.Path("token"), 0o600))
	p.Write("agent/name", "far")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	p.Must(err)
	p.Must(free.Close())
	run := p.Start(fmt.Sprintf("devices.use = \"none\"\ncluster = { listen = %q, token_file = \"token\" }", free.Addr()) +
		kit.NapJob("short", 3, 20, "") + kit.NapJob("long", 1, forever, `needs = ["short"]`))
	eventually(p, "short", "waits for a device")
	p.Spawn("agent", "--url", "nats://"+free.Addr().String(), "--token-file", p.Path("token"), "--state", p.Path("agent"))
	eventually(p, "long", "1 task on devices")
	devices := status(p).Devices
	if len(devices) != 1 || !strings.Contains(devices[0].ID, "far") || devices[0].Done != 3 || devices[0].InHand != 1 {
		t.Fatalf("the devices are %+v", devices)
	}
	p.Command("cancel", "long").Exits(0)
	run.Wait()
	p.Command("explain", "short").Exits(0).Says("Kernel nap: 3 launches", devices[0].ID)
	if kernels := readTrace(p).spans("kernel"); len(kernels) != 3 {
		t.Errorf("the trace has the kernels %+v", kernels)
	}
}
