package tests

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

// search is one entry of tune --json.
type search struct {
	Job, Device string
	Best        map[string]int
	Variants    []struct {
		Name, State, Reason string
		Seconds             *float64
	}
}

func tune(p *kit.Project, args ...string) *kit.Process {
	return p.Spawn(append([]string{"tune", p.Path("config.toml")}, args...)...).Wait()
}

func searches(p *kit.Project, code int, args ...string) (found []search) {
	p.T.Helper()
	out := tune(p, append(args, "--json")...).Exits(code).Out()
	p.Must(json.Unmarshal([]byte(out), &found))
	return found
}

// judges wants each variant's state and reason to hold some text.
func (s search) judges(t *testing.T, want map[string]string) {
	t.Helper()
	for _, v := range s.Variants {
		if got := v.State + ": " + v.Reason; !strings.Contains(got, want[v.Name]) || (v.State == "ok") != (v.Seconds != nil) {
			t.Errorf("%s is %q, want %q", v.Name, got, want[v.Name])
		}
	}
	if len(s.Variants) != len(want) {
		t.Errorf("%d variants were tried, want %d", len(s.Variants), len(want))
	}
}

func allRanAs(p *kit.Project, job, tuned string, tasks int) {
	p.T.Helper()
	if manifest := p.Read("results/" + job + "/manifest.jsonl"); strings.Count(manifest, `"tuned":`+tuned) != tasks {
		p.T.Errorf("want %d tasks that ran as %s:\n%s", tasks, tuned, manifest)
	}
}

func TestBadVariantsArePassedOver(t *testing.T) {
	p := kit.New(t)
	p.Simulate(2)
	p.Write("config.toml", codeJob("j", kit.Nap+`
#if A == 0
#error too small
#endif
kernel void k(global int *sum, int i) {
  doze(A == 1 ? 150 : A == 2 ? 20 : A == 6 ? 60000 : 0);
  sum[0] += i + (A == 3);
  if (A == 4) sum[1L << 40] = 1;
  if (A == 5) sum[1] = 1;
}`, `each.i = [10, 11, 12]
tune.over.A = [0, 1, 2, 3, 4, 5, 6, 7]
buffers.sum = { type = "i32", values = [100], write = "{i}.npy" }
step = [{ kernel = "k", global = 1, local = "1 + (A == 7)" }]`))
	found := searches(p, 0)
	if len(found) != 1 || found[0].Best["A"] != 2 || p.Has("results") {
		t.Fatalf("two cards of one model have found %+v", found)
	}
	found[0].judges(t, map[string]string{
		"A=0": "too small", "A=1": "ok", "A=2": "ok", "A=3": `wrong: buffer "sum": compared with A=1: mismatch`,
		"A=4": "failed", "A=5": "failed", "A=6": "failed: cut short", "A=7": "does not divide",
	})
	explained := p.Command("explain", "j").Exits(0).Out()
	if !strings.Contains(explained, "8 of 8 variants") || !strings.Contains(explained, "got 111, want 110") {
		t.Errorf("explain says:\n%s", explained)
	}

	if run := p.Run("").Ends(kit.Counts{Done: 3}); len(run.Events("tuning")) > 0 {
		t.Error("the winner was not kept")
	}
	kit.Holds[int32](p, "results/j/12.npy", 112)
	allRanAs(p, "j", `{"A":2}`, 3)
	p.Command("report", "--html", p.Path("run.html")).Exits(0)
	if !strings.Contains(p.Read("run.html"), "too small") {
		t.Error("the page lacks a reason")
	}
}

// quickerWithA has the same result in each variant.
func quickerWithA(values string) string {
	return codeJob("j", kit.Nap+`kernel void k(global int *out) { doze(120 / A); out[0] = 7; }`, `
vars.n = 1
tune.over.A = `+values+`
buffers.out = { type = "i32", shape = ["n"], write = "out.npy" }
step = [{ kernel = "k", global = 1 }]`)
}

func TestAWinnerIsKeptBySizesAndIsNoPartOfAKey(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	config := quickerWithA("[2, 60]")
	searched := func(run *kit.Process, want int) {
		t.Helper()
		if got := len(run.Events("tuned")); got != want {
			t.Errorf("%d searches, want %d:\n%s", got, want, run.Log())
		}
	}
	searched(p.Run(config).Ends(kit.Counts{Done: 1}), 1)
	searched(p.Run("", "--force").Ends(kit.Counts{Done: 1}), 0)
	searched(tune(p).Exits(0), 0)
	searched(tune(p, "j", "--force").Exits(0), 1)
	allRanAs(p, "j", `{"A":60}`, 1)
	searched(p.Run("").Ends(kit.Counts{Cached: 1}), 0)
	allRanAs(p, "j", `{"A":60}`, 1)
	searched(p.Run("", "--set", "n=2").Ends(kit.Counts{Done: 1}), 1)
	tune(p, "k").Exits(2).Says("no job")
}

func TestAKilledSearchGoesOn(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	run := p.Start(quickerWithA("[3, 2, 1, 4, 60]"))
	run.Await("tuning")
	p.Until("two variants to have been tried", func() bool {
		out := p.Command("explain", "j").Out()
		return strings.Contains(out, "of 5 variants") && !strings.Contains(out, "1 of 5 variants")
	})
	run.Stop(syscall.SIGKILL)
	again := p.Run("").Ends(kit.Counts{Done: 1})
	if log := again.Log(); strings.Contains(log, "up to 5 of") || strings.Contains(log, "up to 4 of") {
		t.Errorf("it began anew:\n%s", log)
	}
	allRanAs(p, "j", `{"A":60}`, 1)
}

func TestEachModelRunsItsOwnWinner(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Drivers("libpocl.so.2", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
	kit.Save(p, "one.npy", []int32{1})
	config := func(devices string) string {
		return "devices.use = 'all'\n" + codeJob("j", `kernel void k(global int *out) {
#ifdef POCL_DEVICE_ADDRESS_BITS
  out[0] = A == 1;
#else
  out[0] = A == 2;
#endif
}`, devices+`
tune.over.A = [1, 2]
buffers.out = { type = "i32", shape = [1], expect = "one.npy", write = "out.npy" }
step = [{ kernel = "k", global = 1 }]`)
	}
	p.Write("config.toml", config(""))
	found := searches(p, 0)
	if len(found) != 2 || found[0].Best["A"] == found[1].Best["A"] {
		t.Fatalf("found %+v", found)
	}
	for _, s := range found {
		p.Run(config(fmt.Sprintf("devices = [%q]", s.Device)), "--force").Ends(kit.Counts{Done: 1})
		allRanAs(p, "j", fmt.Sprintf(`{"A":%d}`, s.Best["A"]), 1)
	}
}

func TestTolerancesAndSnapshotsOfTrials(t *testing.T) {
	p := kit.New(t)
	job := func(keys string) string {
		return codeJob("j", `kernel void k(global float *x) { x[0] += 1 + A * 0.001f; }`, keys+`
tune.over.A = [0, 1, 100]
buffers.x = { type = "f32", shape = [1] }
step = [{ for = "t", range = [0, 2], do = [{ kernel = "k", global = 1 }, { write = "x", to = "{t}.npy" }] }]`)
	}
	p.Write("config.toml", job(""))
	searches(p, 0)[0].judges(t, map[string]string{"A=0": "ok", "A=1": "wrong", "A=100": "wrong"})
	p.Write("config.toml", job("tune.rtol = 0.01"))
	searches(p, 0)[0].judges(t, map[string]string{"A=0": "ok", "A=1": "ok", "A=100": "wrong"})
	if p.Has("results") {
		t.Error("a trial has published something")
	}
}

func TestNoVariantWorks(t *testing.T) {
	p := kit.New(t)
	config := codeJob("j", `kernel void k() { misspelt(A); }`, "tune.over.A = [1, 2]\nstep = [{ kernel = 'k', global = 1 }]")
	p.Run(config).Ends(kit.Counts{Failed: 1}).Says("none of the 2 variants", "misspelt")
	if found := searches(p, 1); found[0].Best != nil {
		t.Errorf("found %+v", found)
	}
}

// The tuned job in the middle takes a temporary and makes one. The last is split, and merges with a kernel.
func TestTuningInAPipeline(t *testing.T) {
	p := kit.New(t)
	const n = 300_000
	const code = `kernel void k(global const float *in, global float *out) {
  for (int i = 0; i < EACH; i++) out[get_global_id(0) * EACH + i] = in[get_global_id(0) * EACH + i] + (EACH == 1 ? 5 : 1);
}
kernel void note(global int *most) { most[0] = EACH > 1; }
kernel void merge(global int *into, global const int *other) { into[0] += other[0] * (EACH > 1); }`
	const tuned = "tune.over.EACH = [2, 1, 4]\nstep = [{ kernel = 'k', global = 'in.size / EACH' }"
	for i := range 3 {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), ramp(n, i, 1))
	}
	p.Write("config.toml", strings.Replace(sweep, `, write = "{f.name}"`, "", 1)+
		codeJob("middle", code, "buffers = { in.from = 'scale.out', out.like = 'in' }\n"+tuned+"]")+
		codeJob("last", code, `parts.size = 100_000
buffers.in = { from = "middle.out", split = 0 }
buffers.out = { like = "in", write = "{f.name}" }
buffers.most = { type = "i32", shape = [1], reduce = { kernel = "merge" }, write = "parts-{f.name}" }
`+tuned+", { kernel = 'note', global = 1 }]"))
	want := map[string]string{"EACH=2": "ok", "EACH=1": "wrong", "EACH=4": "ok"}
	searches(p, 0, "middle")[0].judges(t, want)

	run := p.Run("").Ends(kit.Counts{Done: 9})
	if events := run.Events("tuned"); len(events) != 1 || events[0].Job != "last" {
		t.Errorf("only the last job was left to tune: %v", events)
	}
	in := ramp(n, 2, 2)
	kit.Holds(p, "results/last/2.npy", kit.Series(n, func(i int) float32 { return in[i] + 2 })...)
	kit.Holds[int32](p, "results/last/parts-2.npy", 3)
	allRanAs(p, "last", `{"EACH":`, 3)
	searches(p, 0, "last")[1].judges(t, want)
	p.Run("").Ends(kit.Counts{Cached: 9})
}

// No trial runs a merging kernel, so the winner's may be wrong.
func TestAMergingKernelRunsAsTheReference(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Run(codeJob("j", kit.Nap+`
#if A == 0
#error too small
#endif
kernel void k(global int *sum) { doze(A == 1 ? 20 : 0); sum[0] = 1; }
kernel void merge(global int *into, global const int *other) { into[0] += other[0] * A; }`, `tune.over.A = [0, 1, 2]
parts = { total = 3, size = 1 }
buffers.sum = { type = "i32", shape = [1], reduce = { kernel = "merge" }, write = "sum.npy" }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Done: 1})
	allRanAs(p, "j", `{"A":2}`, 1)
	kit.Holds[int32](p, "results/j/sum.npy", 3)
}

// dropsARemainder is quickest with EACH = 4, which is right only where that divides the size.
func dropsARemainder(name, keys string) string {
	return codeJob(name, kit.Nap+`kernel void k(global int *x) {
  if (get_global_id(0) == 0) doze(EACH == 1 ? 20 : 0);
  for (int i = 0; i < EACH; i++) x[get_global_id(0) * EACH + i] += 1;
}`, "tune.over.EACH = [1, 4]\n"+keys)
}

func TestAWinnerIsCheckedOnOtherSizes(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	for i, size := range []int{16, 12, 18, 12} {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), make([]int32, size))
	}
	config := dropsARemainder("j", `each.f.glob = "in/*.npy"
buffers.x = { read = "{f}", write = "{f.name}" }
step = [{ kernel = "k", global = "div(x.size, EACH)" }, { write = "x", to = "early-{f.name}" }]`)
	for _, args := range [][]string{nil, {"--force"}} { // the second has a kept winner
		p.Run(config, args...).Ends(kit.Counts{Done: 3, Failed: 1}).Says("EACH=4, which won on another task, differs here from EACH=1", "got 0, want 1")
		allRanAs(p, "j", `{"EACH":4}`, 3)
		kit.Holds(p, "results/j/3.npy", slices.Repeat([]int32{1}, 12)...)
		if p.Has("results/j/2.npy") || p.Has("results/j/early-2.npy") {
			t.Error("a wrong result was published")
		}
	}
}

func TestAWinnerIsCheckedOnTheLastPart(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	config := dropsARemainder("j", `parts = { size = 16, verify = false }
buffers.x = { read = "in.npy", split = 0, write = "out.npy" }
step = [{ kernel = "k", global = "div(x.size, EACH)" }]`)
	kit.Save(p, "in.npy", make([]int32, 52))
	p.Run(config).Ends(kit.Counts{Done: 1})
	kit.Holds(p, "results/j/out.npy", slices.Repeat([]int32{1}, 52)...)
	kit.Save(p, "in.npy", make([]int32, 54))
	p.Run("").Ends(kit.Counts{Failed: 1}).Says("differs here from EACH=1")
}

func TestAKeptWinnerIsCheckedOnceOnOtherVars(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	config := codeJob("j", kit.Nap+`kernel void k(global int *sum, int n) {
  doze(STEP == 1 ? 20 : 0);
  printf("as %d\n", STEP);
  for (int i = 0; i < n / STEP; i++) sum[0] += STEP;
}`, `vars.n = 8
tune.over.STEP = [1, 4]
buffers.sum = { type = "i32", shape = [1], write = "sum.npy" }
step = [{ kernel = "k", global = 1 }]`)
	p.Run(config).Ends(kit.Counts{Done: 1})
	p.Run("", "--set", "n=9").Ends(kit.Counts{Failed: 1}).Says("got 8, want 9")
	for _, want := range []int{1, 0} {
		run := p.Run("", "--set", "n=12", "--force").Ends(kit.Counts{Done: 1})
		if got := strings.Count(run.Log(), "as 1"); got != want {
			t.Errorf("the reference ran %d times, want %d:\n%s", got, want, run.Log())
		}
	}
	kit.Holds[int32](p, "results/j/sum.npy", 12)
}

func TestCheckPassesOverVariantsAsARunWould(t *testing.T) {
	p := kit.New(t)
	check := func(values string) *kit.Process {
		p.Write("config.toml", codeJob("j", "#if A == 0\n#error too small\n#endif\nkernel void k(int i) {}",
			"each.i = [1, 2]\ntune.over.A = "+values+"\nstep = [{ kernel = 'k', global = 4, local = 'A' }]"))
		return p.Spawn("check", p.Path("config.toml")).Wait()
	}
	check("[0, 3, 2]").Exits(0).Says("checked as A=2", "for A=0", "does not build")
	check("[0, 3]").Exits(1).Says("too small", "2 tasks would fail")
}

func TestAWinnerDoesNotOutliveWhatItWasCheckedOn(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	config := func(modes, second string) string {
		return codeJob("j", kit.Nap+`kernel void k(global int *a, global int *b) { doze(FAST ? 0 : 20); a[0] = FAST && MODE; b[0] = FAST; }`, `
each.mode = `+modes+`
defines.MODE = "{mode}"
tune.over.FAST = [0, 1]
buffers.a = { type = "i32", shape = [1], write = "a{mode}.npy" }
buffers.b = { like = "a"`+second+` }
step = [{ kernel = "k", global = 1 }]`)
	}
	p.Run(config(`["false", "true"]`, "")).Ends(kit.Counts{Done: 1, Failed: 1}).Says("differs here from FAST=0")
	allRanAs(p, "j", `{"FAST":1}`, 1)
	p.Run(config(`["false"]`, `, write = "b.npy"`)).Ends(kit.Counts{Done: 1})
	kit.Holds[int32](p, "results/j/b.npy", 0)
}
