package tests

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestFilesOfEverySizeComeOutRight(t *testing.T) {
	p := kit.New(t)
	// Empty, in the slab, just out of it, one chunk, and chunks with a remainder.
	sizes := []int{0, 1, 1000, 65536, 65537, 1 << 20, 2_500_001}
	for i, n := range sizes {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), ramp(n, i, 1))
	}
	run := p.Run(sweep).Ends(kit.Counts{Done: len(sizes)})
	for i, n := range sizes {
		kit.Holds(p, fmt.Sprintf("results/scale/%d.npy", i), ramp(n, i, 2)...)
	}
	for line := range strings.Lines(run.Log()) {
		var fields map[string]any
		p.Must(json.Unmarshal([]byte(line), &fields))
		for _, key := range []string{"time", "level", "message", "event"} {
			if fields[key] == nil {
				t.Errorf("no %s in %s", key, line)
			}
		}
	}
	manifest := p.Read("results/scale/manifest.jsonl")
	if strings.Count(manifest, "\n") != len(sizes) || !strings.Contains(manifest, `"outputs":["3.npy"]`) {
		t.Errorf("the manifest is %s", manifest)
	}
}

func TestManySmallTasksShareCopiesButNoBytes(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("z", "kernel void k(global int *out, int i) { out[i % 50] += i; }", `
each.i = { range = [0, 1500] }
buffers.out = { type = "i32", shape = ["50 + i % 3"], fill = "i % 2", write = "{i}.npy" }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Done: 1500})
	for i := range 1500 {
		want := slices.Repeat([]int32{int32(i % 2)}, 50+i%3)
		want[i%50] += int32(i)
		kit.Holds(p, fmt.Sprintf("results/z/%d.npy", i), want...)
	}
}

func TestPooledBuffersStartClean(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("z", "kernel void k(global int *out, int i) { out[get_global_id(0)] += i; }", `
each.i = { range = [1, 41] }
buffers.out = { type = "i32", shape = ["100000 - i"], write = "{i}.npy" }
step = [{ kernel = "k", global = "out.size" }]`)).Ends(kit.Counts{Done: 40})
	for i := 1; i <= 40; i++ {
		kit.Holds(p, fmt.Sprintf("results/z/%d.npy", i), slices.Repeat([]int32{int32(i)}, 100000-i)...)
	}
}

// Random steps run on two queues, and must give what running them in order gives.
// The kernel has the name of a built-in function, which PoCL changes.
func TestStepsKeepTheirOrder(t *testing.T) {
	p := kit.New(t)
	p.Env = append(p.Env, "POCL_MAX_PTHREAD_COUNT=4")
	const code = `kernel void mix(global const uint *a, global const uint *b, global uint *c, uint k) {
  size_t i = get_global_id(0); c[i] = a[i] * 31 + b[i] + k; }`
	random, names := rand.New(rand.NewPCG(7, 7)), strings.Fields("m n o p q r s t u v w x y z") // so many that launches often share none
	config, want := "", map[string][]uint32{}
	for job := range 12 {
		size, held, text := []int{512, 300_032}[job%2], make([]uint32, len(names)), ""
		for i, name := range names {
			held[i] = uint32(i + 1)
			text += fmt.Sprintf("buffers.%s = { type = \"u32\", shape = [%d], fill = %d, write = \"%[1]s.npy\" }\n", name, size, held[i])
		}
		text += "step = [\n"
		for k := range uint32(30) {
			order := random.Perm(len(names))
			a, b, c := order[0], order[1], order[2]
			switch random.IntN(12) {
			case 0:
				text += fmt.Sprintf("{ swap = [%q, %q] },\n", names[a], names[b])
				held[a], held[b] = held[b], held[a]
			case 1:
				text += fmt.Sprintf("{ copy = %q, to = %q },\n", names[a], names[b])
				held[b] = held[a]
			case 2:
				text += fmt.Sprintf("{ fill = %q, value = \"%s[7] %% 1000\" },\n", names[a], names[b])
				held[a] = held[b] % 1000
			default:
				text += fmt.Sprintf("{ kernel = \"mix\", args = [%q, %q, %q, %d], global = %d, local = 64 },\n", names[a], names[b], names[c], k, size)
				held[c] = held[a]*31 + held[b] + k
			}
		}
		config += codeJob(fmt.Sprint("j", job), code, text+"]")
		for i, name := range names {
			want[fmt.Sprintf("results/j%d/%s.npy", job, name)] = slices.Repeat(held[i:i+1], size)
		}
	}
	p.Run(config).Ends(kit.Counts{Done: 12})
	for name, values := range want {
		kit.Holds(p, name, values...)
	}
}

func TestRunningAgainDoesOnlyWhatChanged(t *testing.T) {
	p := kit.New(t)
	p.Write("k.h", "#define K 1\n")
	p.Write("scale.cl", "#include \"k.h\"\n"+strings.Replace(kit.Scale, "* gain", "* gain * K", 1))
	for i := range 4 {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), ramp(8, i, 1))
	}
	config := sweep + downstream
	p.Run(config).Ends(kit.Counts{Done: 8})
	p.Run("").Ends(kit.Counts{Cached: 8})

	kit.Save(p, "in/1.npy", ramp(8, 50, 1))
	p.Must(os.Remove(p.Path("results/next/2.npy")))
	p.Run("").Ends(kit.Counts{Done: 3, Cached: 5})
	kit.Holds(p, "results/next/1.npy", ramp(8, 50, 6)...)

	p.Write("k.h", "#define K 2\n")
	p.Run("").Ends(kit.Counts{Done: 8})
	kit.Holds(p, "results/next/1.npy", ramp(8, 50, 24)...)
	p.Run("", "--force").Ends(kit.Counts{Done: 8})

	p.Write("in/3.npy", "torn")
	p.Run("").Ends(kit.Counts{Cached: 6, Failed: 1, Blocked: 1})
	for _, job := range []string{"scale", "next"} {
		if manifest := p.Read("results/" + job + "/manifest.jsonl"); strings.Contains(manifest, "3.npy") || !p.Has("results/"+job+"/.old/3.npy") {
			t.Errorf("%s should move its old output, and not list it: %s", job, manifest)
		}
	}

	p.Must(os.RemoveAll(p.Path(".clbatch")))
	p.Run("").Ends(kit.Counts{Done: 6, Failed: 1, Blocked: 1}).Says("no journal")
}

func TestBuildCacheIsUsedAndRepaired(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "in/0.npy", ramp(8, 0, 1))
	entry := func() (string, string) {
		entries, _ := filepath.Glob(p.Path(".clbatch/programs/*"))
		if len(entries) != 2 { // the job's program and the worker's own
			t.Fatalf("the cache holds %v", entries)
		}
		name := ".clbatch/programs/" + filepath.Base(entries[0])
		return name, p.Read(name)
	}
	p.Run(sweep).Ends(kit.Counts{Done: 1})
	name, first := entry()
	p.Run("", "--force").Ends(kit.Counts{Done: 1})
	if _, again := entry(); again != first {
		t.Error("the program was built again")
	}
	p.Write(name, first[:len(first)/2])
	p.Run("", "--force").Ends(kit.Counts{Done: 1})
	if _, repaired := entry(); len(repaired) <= len(first)/2 {
		t.Error("the damaged entry is still there")
	}
	kit.Holds(p, "results/scale/0.npy", ramp(8, 0, 2)...)
}

func TestBuildErrorIsShownOnceWithTheUsersLine(t *testing.T) {
	p := kit.New(t)
	p.Write("my headers/bad.h", "\n\nint f(void) { return nonesuch; }\n")
	run := p.Run(codeJob("bad", "#include \"my headers/bad.h\"\nkernel void k(global int *out) {}", `
defines = { A = 1, B = 2 }
each.i = { range = [0, 300] }
buffers.out = { type = "i32", shape = [1] }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Failed: 300}).Says("bad.h:3:")
	shown := 0
	for _, e := range run.Events("task_failed") {
		if strings.Contains(e.Message, "nonesuch") {
			shown++
		}
	}
	if shown != 1 {
		t.Errorf("the build log was shown %d times", shown)
	}
}

func TestEachDefineGetsItsOwnBuild(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("d", "kernel void k(global T *out) { out[0] = N * sizeof(T); }", `
each.case = [{ c = "short", n = 3 }, { c = "short", n = 4 }]
defines = { T = "{case.c}", N = "{case.n}" }
buffers.out = { type = "i16", shape = [1], write = "{case.n}.npy" }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Done: 2})
	kit.Holds[int16](p, "results/d/3.npy", 6)
	kit.Holds[int16](p, "results/d/4.npy", 8)
}

func TestPrintfGoesToTheLog(t *testing.T) {
	p := kit.New(t)
	run := p.Run(codeJob("p", `kernel void k(void) { printf("hello %d\n", 42); }`, `step = [{ kernel = "k", global = 1 }]`))
	if said := run.Ends(kit.Counts{Done: 1}).Await("kernel_output"); said.Message != said.Job+": hello 42" || said.Job == "" {
		t.Errorf("got %+v", said)
	}
}

func TestSweepOverOffsetsStartsAtZero(t *testing.T) {
	p := kit.New(t)
	p.Write("x.raw", "abcdef")
	p.Run(codeJob("cut", "kernel void k(global uchar *x) { x[0]++; }", `
each.i = { range = [0, 3] }
buffers.x = { read = "x.raw", type = "u8", shape = [2], offset = "2 * i", write = "{i}.npy" }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Done: 3})
	for i, want := range []string{"bb", "dd", "ff"} {
		kit.Holds(p, fmt.Sprintf("results/cut/%d.npy", i), []byte(want)...)
	}
}

func TestOneKernelRunsWithManySizes(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Env = append(p.Env, "POCL_MAX_PTHREAD_COUNT=32")
	const code = "kernel void k(global int *out) { doze(100); out[get_global_id(0)] = 1; }"
	run := p.Run(codeJob("tasks", kit.Nap+code, `
each.n.range = [1, 7]
buffers.out = { type = "i32", shape = ["n"], write = "{n}.npy" }
step = [{ kernel = "k", global = "n", local = 1 }]`) + codeJob("steps", kit.Nap+code, `
needs = ["tasks"]
buffers = { a = { type = "i32", shape = [7] }, b = { type = "i32", shape = [8], write = "b.npy" } }
step = [{ kernel = "k", args = ["a"], global = 7, local = 1 }, { kernel = "k", args = ["b"], global = 8, local = 1 }]`)).Ends(kit.Counts{Done: 7})
	if lost := run.Events("worker_lost"); len(lost) > 0 {
		t.Errorf("a worker was lost: %v", lost)
	}
}
