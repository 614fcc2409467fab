package tests

import (
	"fmt"
	"slices"
	"testing"

	kit "clbatch/internal/testkit"
)

const downstream = `
[[job]]
name = "next"
source = "scale.cl"
buffers.in = { from = "scale.out" }
buffers.out = { like = "in", write = "{f.name}" }
step = [{ kernel = "scale", args = { gain = 3 }, global = "in.size" }]
`

const gather = `
[[job]]
name = "stack"
source = "scale.cl"
buffers.in = { from = "next.out", gather = true }
buffers.out = { like = "in", write = "all.npy" }
step = [{ kernel = "scale", args = { gain = 1 }, global = "in.size" }]
`

// uploads adds up, for each device, the files that one job's tasks sent to it.
func uploads(run *kit.Process, job string) map[string]int {
	counts := map[string]int{}
	for _, e := range run.Events("task_done") {
		if e.Job == job {
			counts[e.Device] += e.Uploads
		}
	}
	return counts
}

func TestSharedInputGoesUpOnceADevice(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "x.npy", ramp(100_000, 0, 1))
	// The second job writes the shared buffer, so each of its tasks needs a copy.
	run := p.Run(scaleJob("reads", "x.npy", "{i}.npy", "each.i = { range = [0, 30] }") +
		codeJob("writes", "kernel void k(global float *x, int i) { x[get_global_id(0)] *= i; }", `
each.i = { range = [0, 30] }
buffers.x = { read = "x.npy", write = "{i}.npy" }
step = [{ kernel = "k", global = "x.size" }]`)).Ends(kit.Counts{Done: 60})
	total := uploads(run, "reads")
	for device, n := range uploads(run, "writes") {
		total[device] += n
	}
	for device, n := range total {
		if n != 1 {
			t.Errorf("the input went to %s %d times", device, n)
		}
	}
	for i := range 30 {
		kit.Holds(p, fmt.Sprintf("results/reads/%d.npy", i), ramp(100_000, 0, 2)...)
		kit.Holds(p, fmt.Sprintf("results/writes/%d.npy", i), ramp(100_000, 0, float32(i))...)
	}
}

func TestChainedOutputStaysOnItsDevice(t *testing.T) {
	p := kit.New(t)
	var all []float32
	for i := range 20 {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), ramp(70_000, i, 1))
		all = append(all, ramp(70_000, i, 6)...)
	}
	run := p.Run(sweep + downstream + gather).Ends(kit.Counts{Done: 41})
	madeOn, stayed := map[string]string{}, 0
	for _, e := range run.Events("task_done") {
		switch frame := e.Task[len(e.Job):]; {
		case e.Job == "scale":
			madeOn[frame] = e.Device
		case e.Job == "next" && madeOn[frame] == e.Device:
			stayed++
			if e.Uploads != 0 {
				t.Errorf("%s went up again", e.Task)
			}
		case e.Job == "next" && e.Uploads != 1:
			t.Errorf("%s ran elsewhere, with %d uploads", e.Task, e.Uploads)
		}
	}
	if stayed == 0 {
		t.Error("no task followed its input")
	}
	kit.Holds(p, "results/stack/all.npy", all...)
	if _, shape := kit.Load[float32](p, "results/stack/all.npy"); !slices.Equal(shape, []int64{20, 70_000}) {
		t.Errorf("the shape is %v", shape)
	}
}

func TestChangedFileIsNotServedFromTheDevice(t *testing.T) {
	for _, c := range []struct {
		changed, result string
		gain            float32
	}{
		{"x.npy", "results/late/1.npy", 2},
		{"results/scale/0.npy", "results/next/0.npy", 3},
	} {
		t.Run(c.changed, func(t *testing.T) {
			p := kit.New(t)
			p.Simulate(1)
			kit.Save(p, "in/0.npy", ramp(8, 0, 1))
			kit.Save(p, "x.npy", ramp(8, 0, 1))
			const afterNap = `needs = ["nap"]` + "\n"
			run := p.Start(sweep + scaleJob("early", "x.npy", "{i}.npy", "each.i = [0, 1]") +
				kit.NapJob("nap", 1, 3000, `needs = ["scale", "early"]`) +
				scaleJob("late", "x.npy", "{i}.npy", afterNap+"each.i = [0, 1]") + downstream + afterNap)
			p.Until("the first jobs", func() bool { return len(run.Events("task_done")) >= 3 })
			kit.Save(p, c.changed, ramp(8, 5, 1))
			run.Wait().Ends(kit.Counts{Done: 7})
			kit.Holds(p, c.result, ramp(8, 5, c.gain)...)
		})
	}
}

func TestTasksTooLargeForOneAnotherTakeTurns(t *testing.T) {
	p := kit.New(t)
	job := func(name string, size int) string {
		return codeJob(name, "kernel void k(global uchar *sea) { sea[0] = 1; }", fmt.Sprintf(`
each.i = { range = [0, 4] }
buffers.sea = { type = "u8", shape = [%d] }
step = [{ kernel = "k", global = 1 }]`, size))
	}
	p.Run(`limits.device_memory = "16MiB"`+job("fits", 10<<20)+job("huge", 20<<20)).
		Ends(kit.Counts{Done: 4, Failed: 4}).Says(`"sea"`, "20 MiB", "16 MiB")
}

func TestEveryFormatHandsOnItsShape(t *testing.T) {
	for _, ext := range []string{"raw", "png", "pgm", "tif"} {
		kit.New(t).Run(codeJob("up", "kernel void k(global uchar *x) { x[get_global_id(0)] = 7; }", `
buffers.x = { type = "u8", shape = [5, 6, 1], write = "x.`+ext+`" }
step = [{ kernel = "k", global = "x.size" }]`) + codeJob("down", "kernel void k(global uchar *x) {}", `
buffers.x = { from = "up.x" }
step = [{ kernel = "k", global = "x.shape[2]" }]`)).Ends(kit.Counts{Done: 2})
	}
}
