package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

func try(p *kit.Project, config string, args ...string) *kit.Process {
	p.T.Helper()
	if config != "" {
		p.Write("config.toml", config)
	}
	return p.Spawn(append([]string{"try", p.Path("config.toml"), "--json"}, args...)...).Wait()
}

func saveNumbered(p *kit.Project, count int) {
	for i := range count {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), []float32{float32(i), 1})
	}
}

func TestATrialLeavesTheResultsAlone(t *testing.T) {
	p := kit.New(t)
	saveNumbered(p, 4)
	p.Run(sweep).Ends(kit.Counts{Done: 4})
	edited := strings.Replace(sweep, "gain = 2", `gain = "gain"`, 1) + "vars.gain = 3\n"
	try(p, edited).Ends(kit.Counts{Done: 1})
	try(p, "", "--first", "2").Ends(kit.Counts{Done: 2})
	kit.Holds(p, "trial/scale/1.npy", float32(3), 3)
	try(p, "", "scale", "--where", "f.index > 1", "--set", "gain=5", "--out", p.Path("other")).Ends(kit.Counts{Done: 2})
	kit.Holds(p, "other/scale/3.npy", float32(15), 5)

	p.Must(os.Symlink("results", p.Path("link")))
	for want, args := range map[string][]string{
		"among the real results":      {"--out", p.Path("link")},
		"give another --out":          {"--out", p.Path("results/scale/below")},
		`did you mean "scale"`:        {"scal"},
		"no job has all of its names": {"--where", "g == 1"},
		"none of the 4 tasks":         {"--where", "f.index > 9"},
		"1 or more":                   {"--first", "0"},
		"are for --compare":           {"--rtol", "1"},
	} {
		try(p, "", args...).Exits(2).Says(want)
	}
	try(p, "", "--device", "no such card").Exits(3)
	p.Run(sweep).Ends(kit.Counts{Cached: 4})
}

func TestATrialWorksBesideARun(t *testing.T) {
	p := kit.New(t)
	p.Write("wait.sh", "case $1 in *trial*) ;; *) touch began; for i in $(seq 600); do [ -e go ] || sleep 0.1; done;; esac; echo > \"$1\"")
	run := p.Start(`log.file = "run.log"
http.listen = "127.0.0.1:0"
[[job]]
name = "wait"
command = ["sh", "wait.sh", "{out}"]
buffers.out = { write = "out.txt" }
`)
	p.Until("the command", func() bool { return p.Has("began") })
	try(p, "").Ends(kit.Counts{Done: 1})
	if strings.Contains(p.Read("run.log"), "task_done") || !p.Has("trial/wait/out.txt") {
		t.Errorf("the trial should have its own log and folder: %s", p.Read("run.log"))
	}
	p.Write("go", "")
	run.Wait().Ends(kit.Counts{Done: 1})
}

// The value of a task of make is 10 s + i.
const trialPipeline = `
[[job]]
name = "make"
code = "kernel void k(global int *x, int s, int i) { x[0] = 10 * s + i; }"
each = { s = [1, 2], i = { range = [0, 6] } }
buffers.x = { type = "i32", shape = [1] }
step = [{ kernel = "k", global = 1 }]
[[job]]
name = "all"
buffers.x = { from = "make.x", gather = true, write = "all.npy" }
[[job]]
name = "sums"
buffers.x = { from = "make.x", reduce = "sum", over = "i", table = "sums.csv" }
[[job]]
name = "window"
each.w = { range = [0, 4] }
buffers.x = { from = "make.x", gather = true, over = "i", slice = [["w", "w + 2"]], write = "{s}-{w}.npy" }
[[job]]
name = "other"
each.i = [5, 4]
buffers.y = { type = "i32", values = ["-i"] }
[[job]]
name = "join"
unmatched = "skip"
buffers.a = { from = "other.y", write = "a{s}-{i}.npy" }
buffers.b = { from = "make.x", write = "b{s}-{i}.npy" }
`

func TestATrialRunsWhatItsTasksNeed(t *testing.T) {
	p := kit.New(t)
	try(p, trialPipeline, "all", "--first", "3").Ends(kit.Counts{Done: 4})
	kit.Holds(p, "trial/all/all.npy", int32(10), 11, 12)
	try(p, "", "all", "--where", "i == 4").Ends(kit.Counts{Done: 3})
	kit.Holds(p, "trial/all/all.npy", int32(14), 24)
	try(p, "", "sums", "--first", "2").Ends(kit.Counts{Done: 6})
	if got := p.Read("trial/sums/sums.csv"); got != "s,x\n1,21\n2,41\n" {
		t.Errorf("each group should have its first two tasks:\n%s", got)
	}
	try(p, "", "window", "--where", "s == 2 && w == 3").Ends(kit.Counts{Done: 3})
	kit.Holds(p, "trial/window/2-3.npy", int32(23), 24)
	try(p, "", "join").Ends(kit.Counts{Done: 3})
	kit.Holds(p, "trial/join/a1-5.npy", int32(-5))
	kit.Holds(p, "trial/join/b1-5.npy", int32(15))
	try(p, "", "make", "--where", "s == 2", "--first", "1").Ends(kit.Counts{Done: 1})
	kit.Holds(p, "trial/make/x-0-1.npy", int32(20))
	try(p, "").Ends(kit.Counts{Done: 8})
	kit.Holds(p, "trial/all/all.npy", int32(10), 11, 15)
}

func TestATrialKeepsWhatFailsExpect(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "a.npy", []float32{1, 2, 3, 4})
	kit.Save(p, "short.npy", []float32{1})
	job := func(name, in, out string) string {
		return fmt.Sprintf(`[[job]]
name = %q
source = "scale.cl"
buffers.in = { read = "a.npy"%s }
buffers.out = { like = "in", %s }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`, name, in, out)
	}
	run := try(p, job("plain", "", `write = "sub/o.npy", expect = "a.npy"`)+job("unwritten", "", `expect = "short.npy"`)+
		job("split", ", split = 0", `write = "o.npy", expect = "a.npy"`)+"parts.size = 2\n"+
		"[[job]]\nname = \"host\"\nbuffers.x = { read = \"a.npy\", write = \"o.npy\", expect = \"short.npy\" }\n")
	run.Ends(kit.Counts{Failed: 4}).Says("mismatch in 4 of 4", "the shapes differ", "is kept in")
	for _, name := range []string{"plain/sub/o.npy", "unwritten/out.npy", "split/o.npy"} {
		kit.Holds(p, "trial/"+name, float32(2), 4, 6, 8)
	}
	kit.Holds(p, "trial/host/o.npy", float32(1), 2, 3, 4)
	p.Run("").Ends(kit.Counts{Failed: 4})
	if p.Has("results/plain/sub/o.npy") {
		t.Error("a run has kept an output that failed")
	}
}

func TestATrialRunsOneVariant(t *testing.T) {
	p := kit.New(t)
	config := codeJob("j", "kernel void k(global int *x) { x[get_global_id(0)] = N * sizeof(T); }", `
buffers.x = { type = "i32", shape = [3], write = "x.npy" }
step = [{ kernel = "k", global = "N" }]
tune.over = { N = [1, 2, 3], T = ["short", "long"] }
tune.where = ["N > 1"]`)
	try(p, config).Ends(kit.Counts{Done: 1}).Says("j runs as the variant N=2, T=short")
	kit.Holds(p, "trial/j/x.npy", int32(4), 4, 0)
	try(p, "", "--set", "T='long'").Ends(kit.Counts{Done: 1}).Says("N=2, T=long")
	try(p, "", "--set", "T=long", "--set", "N=3").Ends(kit.Counts{Done: 1})
	kit.Holds(p, "trial/j/x.npy", int32(24), 24, 24)
	try(p, "", "--set", "N=1").Exits(2).Says("no variant with those values")
}

func needsOclgrind(t *testing.T) *kit.Project {
	if kit.GPU {
		t.Skip("it needs Oclgrind, and no GPU")
	}
	return kit.New(t)
}

func TestOclgrindNamesTheUsersLine(t *testing.T) {
	p := needsOclgrind(t)
	p.Write("get.h", "// a header\nfloat get(global const float *p, int i) {\n  return p[i];\n}\n")
	var config string
	cases := []struct{ body, want string }{
		{"out[i] = get(in, i + 1);", "read of size 4 at byte 20 of a global buffer|get.h:3, work-item (4,0,0): return p[i];"},
		{"out[i - 1] = 1;", "write of size 4 at byte -4|1.cl:4"},
		{"local float t[5]; t[i] = in[i];\nout[i] = t[4 - i];", "race|2.cl:4|2.cl:5"},
		{"out[0] = i;", "Write-write data race|3.cl:4"},
		{"float t[4]; t[i] = 1;", "private|4.cl:4"},
		{"if (i < 2) barrier(CLK_LOCAL_MEM_FENCE);", "divergence|5.cl:4"},
		{"for (int n = 0; n < 300; n++) out[i] += in[5 + n];", "1499 more like it"},
		{"out[i] = in[i];", ""},
	}
	for n, c := range cases {
		p.Write(fmt.Sprint(n, ".cl"), "#include \"get.h\"\nkernel void operate(global const float *in, global float *out) {\nint i = get_global_id(0);\n"+c.body+"\n}\n")
		config += fmt.Sprintf(`[[job]]
name = "j%d"
source = "%[1]d.cl"
defines = { A = 1, B = 2 }
devices = ["nvidia*"]
buffers.in = { type = "f32", shape = [5] }
buffers.out = { like = "in", write = "out.npy" }
step = [{ kernel = "operate", global = 5, local = 5 }]
`, n)
	}
	p.Write("config.toml", config)
	for range 2 { // the second time, from cached binaries
		found := failures(try(p, "", "--oclgrind").Ends(kit.Counts{Done: 1, Failed: len(cases) - 1}))
		for n, c := range cases {
			for want := range strings.SplitSeq(c.want, "|") {
				if got := found[fmt.Sprint("j", n)]; !strings.Contains(got, want) {
					t.Errorf("%s\nshould give %q, but gives: %s", c.body, want, got)
				}
			}
		}
	}
	p.Env = append(p.Env, "PATH=")
	try(p, "", "--oclgrind").Exits(3).Says("apt install oclgrind")
}

func TestOclgrindFindsNothingInSoundJobs(t *testing.T) {
	p := needsOclgrind(t)
	kit.Save(p, "a.npy", ramp(7, 1, 1))
	run := try(p, trialPipeline+codeJob("loop", `
kernel void turn(global const uint *a, global uint *b) { uint x = a[get_global_id(0)]; b[get_global_id(0)] = x << 8 | x >> 24; }
kernel void count(global const uint *a, global uint *n, local uint *t) {
  t[get_local_id(0)] = a[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(n, t[2 - get_local_id(0)]);
}
kernel void see(read_only image2d_t picture, global float *seen) { seen[0] = read_imagef(picture, (int2)(1, 0)).x; }`, `
buffers.a = { type = "u32", shape = [3], fill = 1, write = "a.npy" }
buffers.b = { like = "a" }
buffers.n = { type = "u32", shape = [1], write = "n.npy" }
buffers.large = { type = "u8", shape = [262145], write = "large.npy" }
buffers.picture = { type = "f32", values = [[1, 2]] }
buffers.seen = { type = "f32", shape = [1], write = "seen.npy" }
step = [
  { for = "t", range = [0, 2], do = [{ kernel = "turn", global = 3 }, { swap = ["a", "b"] }, { write = "a", to = "{t}.npy" }] },
  { kernel = "count", args = { t = { local = 3 } }, global = 3, local = 3 },
  { kernel = "see", global = 1 },
]`)+`
[[job]]
name = "split"
source = "scale.cl"
buffers.in = { read = "a.npy", split = 0, halo = 1 }
buffers.out = { like = "in", write = "o.npy" }
parts.size = 3
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`, "--oclgrind")
	run.Ends(kit.Counts{Done: 10}).Says(`"platform":"Oclgrind"`)
	kit.Holds(p, "trial/loop/n.npy", uint32(3<<16))
	kit.Holds(p, "trial/loop/seen.npy", float32(2))
	kit.Holds(p, "trial/split/o.npy", ramp(7, 1, 2)...)
}

func TestModelsAreCompared(t *testing.T) {
	p := needsOclgrind(t)
	const code = `kernel void k(global float *x) {
#ifdef POCL_DEVICE_ADDRESS_BITS
x[2] += 0.25f;
#endif
}`
	var config string
	ends := []string{`write = "x.npy"`, `write = "x.raw"`, `write = "x.csv"`, `write = "x.zarr"`, `table = "x.csv"`}
	for n, end := range ends {
		config += codeJob(fmt.Sprint("j", n), code, `buffers.x = { type = "f32", shape = [4], fill = 8, `+end+` }
step = [{ kernel = "k", global = 1 }]`)
	}
	try(p, config, "--compare").Exits(3).Says("needs two models") // its two devices are alike
	p.Drivers("libpocl.so.2", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
	for job, problem := range failures(try(p, "", "--compare").Ends(kit.Counts{Done: len(ends), Failed: len(ends)})) {
		for _, want := range []string{"pocl-", "oclgrind-", "mismatch in 1 of 4", "index [2", "8.25"} {
			if !strings.Contains(problem, want) {
				t.Errorf("%s should say %q: %s", job, want, problem)
			}
		}
	}
	try(p, "", "--compare", "--atol", "0.3").Ends(kit.Counts{Done: 2 * len(ends)}).Says("agree on 2 models")
}

func TestCheckBuildsNothingForCachedTasks(t *testing.T) {
	p := kit.New(t)
	saveNumbered(p, 3)
	p.Run(sweep + `
[[job]]
name = "again"
source = "scale.cl"
buffers.in = { from = "scale.out" }
buffers.out = { like = "in" }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
[[job]]
name = "save"
buffers.x = { from = "again.out", write = "{f.name}" }
`).Ends(kit.Counts{Done: 9})
	built := func(flags ...string) (string, int) {
		p.Must(os.RemoveAll(p.Path(".clbatch/programs")))
		out := p.Spawn(append([]string{"check", p.Path("config.toml")}, flags...)...).Wait().Exits(0).Out()
		entries, _ := os.ReadDir(p.Path(".clbatch/programs"))
		var programs int
		for _, entry := range entries {
			if strings.Contains(p.Read(".clbatch/programs/"+entry.Name()), "gain") { // and not the worker's own
				programs++
			}
		}
		return out, programs
	}
	if out, programs := built(); strings.Count(out, "3 tasks, for which nothing was built") != 3 || programs != 0 {
		t.Errorf("it built %d programs:\n%s", programs, out)
	}
	if out, programs := built("--force"); strings.Contains(out, "cached") || programs != 1 {
		t.Errorf("with --force it built %d programs:\n%s", programs, out)
	}
	kit.Save(p, "in/1.npy", []float32{7})
	if out, programs := built(); strings.Count(out, "2 tasks, for which nothing was built") != 2 || programs != 1 {
		t.Errorf("after an edit it built %d programs:\n%s", programs, out)
	}
}

func TestOclgrindChoosesGroupsThatShowRaces(t *testing.T) {
	p := needsOclgrind(t)
	job := func(name, body string) string {
		return codeJob(name, `kernel void k(global int *x) {
  local int t[4096];
  int i = get_global_id(0), own = get_local_id(0), next = (own + 1) % get_local_size(0);
  t[own] = i;
`+body+"\n}", `buffers.x = { type = "i32", shape = [60], write = "x.npy" }
step = [{ kernel = "k", global = 60, local = "auto" }]`)
	}
	const wait = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
	config := job("sound", wait+"x[i] = t[next];") + job("within", "x[i] = t[next];") +
		job("between", "x[i] = i;"+wait+"int got = x[59 - i];"+wait+"x[i] = got;")
	found := failures(try(p, config, "--oclgrind").Ends(kit.Counts{Done: 1, Failed: 2}))
	if !strings.Contains(found["within"], "race") || !strings.Contains(found["between"], "race") {
		t.Errorf("it found %q", found)
	}
}
