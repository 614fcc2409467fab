package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestCastAwayConstSpoilsNoOtherTask(t *testing.T) {
	const head = "kernel void k(global const float *w, global float *out) { size_t n = get_global_id(0); "
	for name, w := range map[string]string{
		"shared": `read = "w.npy"`, "gathered": `from = "first.out", gather = true`, "chained": `from = "first.out"`,
	} {
		t.Run(name, func(t *testing.T) {
			p := kit.New(t)
			kit.Save(p, "w.npy", make([]float32, 100_000))
			rest := `each.i = { range = [0, %d] }
buffers = { w = { ` + w + ` }, out = { like = "w", write = "{i}.npy" } }
step = [{ kernel = "k", global = "w.size" }]`
			p.Run(scaleJob("first", "w.npy", "w.npy", "") +
				codeJob("rude", head+"out[n] = ((global float *)w)[n] += 1; }", fmt.Sprintf(rest, 2)) +
				codeJob("polite", head+"out[n] = w[n] + 1; }", fmt.Sprintf(rest, 20))).
				Ends(kit.Counts{Done: 21, Failed: 2}).Says(`changed buffer "w"`)
			for i := range 20 {
				kit.Holds(p, fmt.Sprintf("results/polite/%d.npy", i), slices.Repeat([]float32{1}, 100_000)...)
			}
		})
	}
}

// A CPU device shares the worker's memory, where a far write could land on anything. So there the
// writes stay within a few guards' lengths. CLBATCH_TEST_STRAYS sets their number, and their seed.
func TestFarWritesSpoilNoOtherTask(t *testing.T) {
	strays, reach := 6, 19
	if kit.GPU {
		reach = 26
	}
	if n, err := strconv.Atoi(os.Getenv("CLBATCH_TEST_STRAYS")); err == nil {
		strays = n
	}
	p := kit.New(t)
	random := rand.New(rand.NewPCG(uint64(strays), 1))
	sizes := []int{1000, 3000, 60_000, 300_000, 2_000_000}
	for _, n := range sizes {
		kit.Save(p, fmt.Sprint(n, ".npy"), kit.Series(n, func(i int) int32 { return int32(i) }))
	}
	// Each job strays once, since one that has strayed is treated with more care.
	const tasks = 24
	config, guilty := "", make([]int, strays)
	for j := range strays {
		size := sizes[j%len(sizes)]
		at := 1 + random.IntN(1<<(reach-2-random.IntN(10)))
		at = []int{-at, size + at - 1}[random.IntN(2)]
		guilty[j] = random.IntN(tasks)
		config += codeJob(fmt.Sprint("j", j), `kernel void k(global const int *shared, global int *own, global int *out, int i, int guilty, long at) {
  long n = get_global_id(0);
  out[n] += (own[n] += shared[n]) + i;
  if (i == guilty && n < 256) out[at + (at < 0 ? -n : n)] = -7; }`, fmt.Sprintf(`
vars = { guilty = %d, at = %d }
each.i = { range = [0, %d] }
buffers.shared = { read = "%d.npy" }
buffers.own = { read = "%[4]d.npy", slice = [0, "%[4]d - i"] }
buffers.out = { like = "own", write = "{i}.npy" }
step = [{ kernel = "k", global = "own.size" }]`, guilty[j], at, tasks, size))
	}
	run := p.Start(config)
	for ended := 0; !run.Exited(); ended = len(run.Events("task_done")) {
		p.Until("progress", func() bool { return run.Exited() || len(run.Events("task_done")) > ended })
	}
	for _, f := range run.Summary().Failures {
		var j, i int
		_, err := fmt.Sscanf(f.Task, "j%d[i=%d]", &j, &i)
		if err != nil || i != guilty[j] {
			t.Errorf("%s did not stray, but failed: %s", f.Task, f.Error)
		}
	}
	for j := range strays {
		for i := range tasks {
			if i != guilty[j] {
				kit.Holds(p, fmt.Sprintf("results/j%d/%d.npy", j, i), kit.Series(sizes[j%len(sizes)]-i, func(n int) int32 { return int32(2*n + i) })...)
			}
		}
	}
	causes := map[string]int{}
	for _, lost := range run.Events("worker_lost") {
		for _, cause := range []string{"past the end", "before the start", "crashed", "as const", "changed while"} {
			if strings.Contains(lost.Message, cause) {
				causes[cause]++
			}
		}
	}
	t.Logf("%d strays: %+v; workers were lost for %v", strays, run.Summary().Counts, causes)
}

// allowVariables gives the options under which the project's first device has program-scope variables.
// PoCL 3 has them only in OpenCL C 2.0, which later versions refuse.
func allowVariables(p *kit.Project) string {
	if d := firstDevice(p); d.Platform == "Portable Computing Language" && !strings.HasPrefix(d.Driver, "3.") {
		return `options = "-cl-std=CL3.0"`
	}
	return `options = "-cl-std=CL2.0"`
}

func TestProgramScopeVariablesStartAnew(t *testing.T) {
	p := kit.New(t)
	programs := map[string]string{
		"plain":  "global int total = 1;\nkernel void k(global int *out, int i) { out[0] = total += i; }",
		"static": "#define KEEP static global\nint add(int i) { KEEP int total = 1; return total += i; }\nkernel void k(global int *out, int i) { out[0] = add(i); }",
		"branch": "#if __OPENCL_C_VERSION__ >= 200\nconst int one = 1; int total;\n#endif\nkernel void k(global int *out, int i) { out[0] = one + (total += i); }",
	}
	config, options := "", allowVariables(p)
	for name, code := range programs {
		config += codeJob(name, code, options+`
each.i = [10, 20, 30]
buffers.out = { type = "i32", shape = [1], write = "{i}.npy" }
step = [{ kernel = "k", global = 1 }]`)
	}
	run := p.Run(config)
	if kit.GPU && run.Summary().Devices[0].Platform == "rusticl" {
		run.Ends(kit.Counts{Failed: 9}).Says("the device has no program-scope variables")
		return
	}
	run.Ends(kit.Counts{Done: 9})
	for name := range programs {
		for _, i := range []int32{10, 20, 30} {
			kit.Holds(p, fmt.Sprintf("results/%s/%d.npy", name, i), i+1)
		}
	}
}

// slowFive lets a later step overtake its caller, unless that step waits.
const slowFive = `int five(void) {
  volatile int count = 0;
  for (int i = 0; i < 30000000; i++) count++;
  return count > 0 ? 5 : 0;
}
`

func TestKernelsShareProgramScopeVariablesOrAreRefused(t *testing.T) {
	p := kit.New(t)
	run := p.Run(codeJob("j", slowFive+`global int kept;
kernel void put() { kept = five(); }
kernel void get(global int *out) { out[0] = kept; }`, allowVariables(p)+`
buffers.out = { type = "i32", shape = [1], write = "out.npy" }
step = [{ kernel = "put", global = 1 }, { kernel = "get", global = 1 }]`))
	if run.Summary().Done == 0 {
		run.Says("program-scope variables", "use a buffer")
	} else {
		kit.Holds[int32](p, "results/j/out.npy", 5)
	}
}

func TestLaterStepsSeeWhatCastAwayConstWrote(t *testing.T) {
	p := kit.New(t)
	p.Env = append(p.Env, "POCL_MAX_PTHREAD_COUNT=4")
	const code = slowFive + `kernel void put(global const int *kept) { ((global int *)kept)[0] = five(); }
kernel void get(global const int *kept, global int *out) { out[0] = kept[0]; }
kernel void look(read_only image2d_t kept, global int *out) { out[0] = read_imagei(kept, (int2)(0, 0)).x; }`
	const rest = `buffers.kept = { type = "i32", shape = [1, 1], image = "integer" }
buffers.out = { type = "i32", shape = [1], write = "out.npy" }
step = [{ fill = "kept", value = 1 }, { kernel = %q, global = 1 }, { kernel = "put", global = 1 }, { kernel = %[1]q, global = 1 }]`
	p.Run(codeJob("get", code, fmt.Sprintf(rest, "get")) + codeJob("look", code, fmt.Sprintf(rest, "look"))).Ends(kit.Counts{Done: 2})
	kit.Holds[int32](p, "results/get/out.npy", 5)
	kit.Holds[int32](p, "results/look/out.npy", 5)
}

func TestBufferOfTheLargestSizeFits(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Env = append(p.Env, "POCL_MEMORY_LIMIT=1")
	job := codeJob("j", "kernel void k(global uchar *sea, global uchar *out, long last) { out[0] = sea[last]; }", `
vars.last = "256 * 1024 * 1024 - 1"
buffers = { sea = { type = "u8", shape = ["last + 1"], fill = 3 }, out = { type = "u8", shape = [1], write = "out.npy" } }
step = [{ kernel = "k", global = 1 }]`)
	p.Run(job).Ends(kit.Counts{Done: 1})
	kit.Holds[uint8](p, "results/j/out.npy", 3)
	p.Run("limits.device_memory = \"1MiB\"\n"+job, "--set", "last=1048574").Ends(kit.Counts{Done: 1})
}

func TestLongKernelHoldsBackNoResult(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Env = append(p.Env, "POCL_MAX_PTHREAD_COUNT=4")
	run := p.Start(kit.NapJob("long", 1, 600_000, "priority = 1") + kit.NapJob("short", 20, 20, ""))
	p.Until("the short tasks", func() bool { return len(run.Events("task_done")) == 20 })
}

func TestStrayBesideALongKernelCostsOneTask(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Env = append(p.Env, "POCL_MAX_PTHREAD_COUNT=4")
	p.Write("nap.cl", strings.Replace(kit.Nap, "{ doze(ms);", "{ if (ms == 301) out[1] = 0; doze(ms);", 1))
	run := p.Run(kit.NapJob("good", 60, 20, "") + kit.NapJob("bad", 1, 301, "")).Ends(kit.Counts{Done: 60, Failed: 1})
	if failures(run)["bad"] == "" {
		t.Error("another task was blamed")
	}
}

func TestLoopsThatShareADeviceKeepTheirState(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	config := ""
	for _, name := range []string{"a", "b"} {
		config += codeJob(name, kit.Nap+`kernel void step(global const int *by, global const int *u, global int *next) {
  doze(2); next[0] = u[0] + by[0]; }`, `
buffers = { by = { type = "i32", values = [3] }, u = { type = "i32", shape = [1], fill = 1, write = "u.npy" }, next = { like = "u" } }
step = [{ for = "t", range = [0, 301], do = [{ kernel = "step", global = 1 }, { swap = ["u", "next"] }] }]`)
	}
	p.Run(config).Ends(kit.Counts{Done: 2})
	kit.Holds[int32](p, "results/a/u.npy", 904)
	kit.Holds[int32](p, "results/b/u.npy", 904)
}
