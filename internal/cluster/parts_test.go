package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

// rowSum adds to each row of a 2-D array those above and below it.
const rowSum = `
[[job]]
name = "rows"
code = """kernel void k(global const float *in, global float *out) {
  long x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
  out[y * w + x] = in[max(y - 1, 0L) * w + x] + in[y * w + x] + in[min(y + 1, h - 1) * w + x];
}"""
parts.size = 64
buffers.in = { read = "in/x.npy", split = 0, halo = 1, edge = "wrap" }
buffers.out = { like = "in", write = "out.npy" }
step = [{ kernel = "k", global = ["in.shape[1]", "in.shape[0]"] }]
`

// saveRows makes rowSum's input, and returns its result. A run that is under way never sees half of the file.
func (r *rig) saveRows(height, width int) []float32 {
	n := height * width
	in := kit.Save(r.Project, "in/new.npy", ramp(n, 0, 1), int64(height), int64(width))
	r.Must(os.Rename(r.Path("in/new.npy"), r.Path("in/x.npy")))
	return kit.Series(n, func(i int) float32 { return in[(i+n-width)%n] + in[i] + in[(i+width)%n] })
}

// partsBy counts the parts and other pieces of work that an agent has done. It needs a log of the level debug.
func partsBy(run *kit.Process, agent string) int {
	return len(slices.DeleteFunc(run.Events("part_done"), func(e kit.Event) bool { return filepath.Dir(e.Device) != agent }))
}

func TestOnlyAPartsRegionTravels(t *testing.T) {
	for shared, trips := range map[string]int{`[]`: 2, `["results"]`: 2, `["."]`: 1} { // the coordinator alone joins the parts
		t.Run(shared, func(t *testing.T) {
			r := anyDeviceRig(t)
			const height, width, bytes = 2000, 1000, 8_000_000
			want := r.saveRows(height, width)
			run := r.coordinate("cluster.shared = " + shared + rowSum + gate)
			tap := r.newTap(nil)
			r.agent("one", "--url", tap.url, "--cache", "1MiB")
			r.agent("two", "--url", tap.url, "--cache", "1MiB")
			run.Await("task_done")
			kit.Holds(r.Project, "results/rows/out.npy", want...)
			if n := tap.count(); n < trips*bytes || n > trips*bytes+bytes/2 {
				t.Errorf("%d bytes travelled, want about %d times %d", n, trips, bytes)
			}
			if tap.saw("/.parts/") {
				t.Error("an agent was told of the coordinator's scratch files")
			}
			r.Until("the agents to hold nothing", func() bool { return len(r.held("one"))+len(r.held("two")) == 0 })
		})
	}
}

func TestPartsOfManyPieces(t *testing.T) {
	r := anyDeviceRig(t)
	want := r.saveRows(100, 20_001)
	run := r.coordinate(rowSum)
	r.agent("one")
	r.endsOnce(run, 1)
	kit.Holds(r.Project, "results/rows/out.npy", want...)
}

func TestSeamIsCheckedOnAnAgent(t *testing.T) {
	r := anyDeviceRig(t)
	r.saveRows(200, 10)
	run := r.coordinate(strings.Replace(rowSum, `halo = 1, edge = "wrap"`, "halo = 0", 1))
	r.agent("one")
	run.Wait().Ends(kit.Counts{Failed: 1}).Says("seam check", "halo is too small")
}

func TestCutsAcrossFilesAndAxes(t *testing.T) {
	const jobs = `
[[job]]
name = "across"
source = "scale.cl"
parts.size = 30
buffers = { in = { stack = "frames/*.npy", split = 1, halo = 2 }, out = { like = "in", write = "out.npy" } }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]

[[job]]
name = "along"
source = "scale.cl"
parts.size = 2
buffers = { in = { stack = "frames/*.npy", split = 0 }, out = { like = "in", write = "out.tif" } }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]

[[job]]
name = "unpacked"
source = "scale.cl"
parts.size = 20
buffers = { in = { stack = "frames/*.npy", split = 2, halo = 1, edge = 5 }, out = { like = "in", write = "out.npy" } }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]

[[job]]
name = "padded"
code = "kernel void k(global const float3 *in, global float3 *out) { out[get_global_id(0)] = 2 * in[get_global_id(0)]; }"
parts.size = 40
buffers = { in = { read = "points.npy", pad = true, split = 0, halo = 1 }, out = { like = "in", pad = true, write = "out.npy" } }
step = [{ kernel = "k", global = "in.shape[0]" }]

[[job]]
name = "swapped"
code = "kernel void k(global const float *in, global const float *gain, global short *narrow) { int i = get_global_id(0); narrow[i] = in[i] * gain[2]; }"
parts.size = 40
buffers.in = { read = "points.npy", split = 0 }
buffers.gain = { read = "points.npy" }
buffers.narrow = { like = "in", type = "i16" }
buffers.out = { like = "in", write = "out.npy" }
step = [{ kernel = "k", global = "in.size" }, { swap = ["narrow", "out"] }]

[[job]]
name = "table"
source = "scale.cl"
parts.size = 2
buffers = { in = { read = "column.csv", type = "f32", split = 0 }, out = { like = "in", write = "out.npy" } }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`
	for _, shared := range []string{`[]`, `["."]`} {
		t.Run(shared, func(t *testing.T) {
			r := anyDeviceRig(t)
			const frames, height, width = 6, 100, 400
			for i := range frames {
				kit.Save(r.Project, fmt.Sprintf("frames/%d.npy", i), ramp(height*width, i*height*width, 1), height, width)
			}
			kit.Save(r.Project, "points.npy", ramp(300, 0, 1), 100, 3)
			r.Write("column.csv", "0\n1\n2\n3\n4\n")
			run := r.coordinate("log.level = 'debug'\ncluster.shared = " + shared + jobs)
			r.agent("one")
			r.endsOnce(run, 6)
			run.Says("unpacking in")
			for _, name := range []string{"across/out.npy", "along/out.tif", "unpacked/out.npy"} {
				kit.Holds(r.Project, "results/"+name, ramp(frames*height*width, 0, 2)...)
			}
			kit.Holds(r.Project, "results/padded/out.npy", ramp(300, 0, 2)...)
			kit.Holds(r.Project, "results/swapped/out.npy", kit.Series(300, func(i int) int16 { return int16(2 * i) })...)
			kit.Holds(r.Project, "results/table/out.npy", ramp(5, 0, 2)...)
		})
	}
}

func TestPartsAreMerged(t *testing.T) {
	const job = `
[[job]]
name = "merge"
code = """
kernel void k(global float *sum, global float *mean, global int *least, global int *most, global int *own, int n) {
  int i = get_global_id(0);
  sum[i] = mean[i] = least[i] = most[i] = own[i] = n + i;
}
kernel void add(global int *into, global const int *other) { into[get_global_id(0)] += other[get_global_id(0)]; }"""
parts = { total = 70, size = 1 }
buffers.sum = { type = "f32", shape = [2], reduce = "sum", write = "sum.npy" }
buffers.mean = { type = "f32", shape = [2], reduce = "mean", write = "mean.npy" }
buffers.least = { type = "i32", shape = [2], reduce = "min", write = "least.npy" }
buffers.most = { type = "i32", shape = [2], reduce = "max", write = "most.csv" }
buffers.own = { type = "i32", shape = [2], reduce = { kernel = "add" }, write = "own.npy" }
step = [{ kernel = "k", args = { n = "part.index + 1" }, global = 2 }]
`
	for _, shared := range []string{`[]`, `["."]`} {
		t.Run(shared, func(t *testing.T) {
			r := anyDeviceRig(t)
			run := r.coordinate("log.level = 'debug'\ncluster.shared = " + shared + job)
			r.agent("one")
			r.endsOnce(run, 1)
			kit.Holds[float32](r.Project, "results/merge/sum.npy", 2485, 2555)
			kit.Holds[float32](r.Project, "results/merge/mean.npy", 35.5, 36.5)
			kit.Holds[int32](r.Project, "results/merge/least.npy", 1, 2)
			kit.Holds[int32](r.Project, "results/merge/most.csv", 70, 71)
			kit.Holds[int32](r.Project, "results/merge/own.npy", 2485, 2555)
			if n := partsBy(run, "one"); n != 70+3+1 {
				t.Errorf("the agent ran %d tasks, not just the parts and two rounds of the merging kernel", n)
			}
		})
	}
}

func TestRegionsOfAnUntrustedFileAreFingerprinted(t *testing.T) {
	const job = `
[[job]]
name = "j"
code = "kernel void k(global const uchar *in, global uchar *out) { out[get_global_id(0)] = in[get_global_id(0)]; }"
parts.size = 2
buffers = { in = { read = "shm/x.bin", type = "u8", split = 0 }, out = { like = "in", write = "out.bin" } }
step = [{ kernel = "k", global = "in.size" }]
`
	r := anyDeviceRig(t)
	r.InMemory("shm")
	r.Write("shm/x.bin", "abcdef")
	run := r.coordinate(job)
	r.agent("one")
	r.endsOnce(run, 1)
	r.coordinate(job).Wait().Ends(kit.Counts{Cached: 1})
	r.EditMapped("shm/x.bin", "f", "z")
	r.endsOnce(r.coordinate(job), 1)
	if got := r.Read("results/j/out.bin"); got != "abcdez" {
		t.Errorf("the result is %q", got)
	}
}

func TestSlicesTravelUntilTheFileIsCheaper(t *testing.T) {
	const job = `
[[job]]
name = "window"
code = "kernel void k(global const float *in, global float *out) { *out = in[1]; }"
each.i = { range = [0, %d] }
buffers = { in = { read = "in/0.npy", slice = ["i", "i + 100000"] }, out = { type = "f32", shape = [1], write = "{i}.npy" } }
step = [{ kernel = "k", global = 1 }]
`
	const file, slice = 4_400_000, 400_000
	for name, c := range map[string]struct {
		tasks, most int
		cache       string
	}{
		"few":         {3, 4 * slice, "1GiB"},
		"overlapping": {80, 3*file + 2*slice, "1GiB"},
		"small cache": {30, 31 * slice, "1MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			r := anyDeviceRig(t)
			r.saveInputs(file / 4)
			run := r.coordinate(fmt.Sprintf(job, c.tasks))
			tap := r.newTap(nil)
			r.agent("one", "--url", tap.url, "--cache", c.cache)
			r.endsOnce(run, c.tasks)
			for i := range c.tasks {
				kit.Holds(r.Project, fmt.Sprintf("results/window/%d.npy", i), float32(i+1))
			}
			if tap.count() > c.most {
				t.Errorf("%d bytes travelled, want at most %d", tap.count(), c.most)
			}
		})
	}
}

func TestOnlyTheSliceOfAStackTravels(t *testing.T) {
	const files, length = 12, 100_000
	for _, cache := range []string{"1GiB", "1MiB"} {
		t.Run(cache, func(t *testing.T) {
			r := anyDeviceRig(t)
			r.saveInputs(slices.Repeat([]int{length}, files)...)
			run := r.coordinate(`
[[job]]
name = "columns"
source = "scale.cl"
each.i = [0, 500]
buffers = { in = { stack = "in/*.npy", slice = [[], ["i", "i + 10"]] }, out = { like = "in", write = "{i}.npy" } }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`)
			tap := r.newTap(nil)
			r.agent("one", "--url", tap.url, "--cache", cache)
			r.endsOnce(run, 2)
			kit.Holds(r.Project, "results/columns/500.npy", kit.Series(10*files, func(i int) float32 { return float32(2 * (500 + i/10 + i%10)) })...)
			if tap.count() > 4*length {
				t.Errorf("%d bytes travelled, which is more than one file has", tap.count())
			}
		})
	}
}

func TestTheDefaultSizeOfAPartFitsTheCache(t *testing.T) {
	r := anyDeviceRig(t)
	want := r.saveRows(1000, 1000)
	run := r.coordinate(strings.Replace(rowSum, "parts.size = 64", "", 1))
	r.agent("one", "--cache", "1MiB")
	r.endsOnce(run, 1)
	kit.Holds(r.Project, "results/rows/out.npy", want...)
}
