package insight_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

type traceEvent struct {
	Ph, Cat, Name string
	Pid, Tid      int
	Ts, Dur       float64
	Args          struct{ Task, Name string }
}

type trace struct{ TraceEvents []traceEvent }

func readTrace(p *kit.Project) (t trace) {
	p.T.Helper()
	p.Command("report", "--trace", p.Path("trace.json")).Exits(0)
	p.Must(json.Unmarshal([]byte(p.Read("trace.json")), &t))
	return t
}

func (t trace) spans(phase string) []traceEvent {
	return slices.DeleteFunc(slices.Clone(t.TraceEvents), func(e traceEvent) bool { return e.Ph != "X" || e.Cat != phase })
}

func TestTraceHasOneKernelSpanForEachTask(t *testing.T) {
	const tasks = 250
	p := kit.New(t)
	for i := range tasks {
		kit.Save(p, fmt.Sprintf("in/%d.npy", i), make([]float32, 64))
	}
	p.Run(scale).Ends(kit.Counts{Done: tasks})
	trace := readTrace(p)
	kernels, seen := trace.spans("kernel"), map[string]bool{}
	for _, e := range kernels {
		seen[e.Args.Task] = true
		if e.Name != "scale: scale" {
			t.Fatalf("a kernel's span is %+v", e)
		}
	}
	if len(kernels) != tasks || len(seen) != tasks {
		t.Errorf("%d spans for %d tasks, want %d of each", len(kernels), len(seen), tasks)
	}
	for _, phase := range []string{"read", "upload", "kernel", "download", "write"} {
		spans, ends := trace.spans(phase), map[int]float64{}
		if len(spans) == 0 {
			t.Errorf("no span for %s", phase)
		}
		// Perfetto drops spans that overlap on one track.
		for _, e := range spans {
			if e.Ts < ends[e.Tid]-1e-3 || e.Dur < 0 {
				t.Fatalf("%+v begins before %v, where its track's last span ends", e, ends[e.Tid])
			}
			ends[e.Tid] = e.Ts + e.Dur
			if !slices.ContainsFunc(trace.TraceEvents, func(m traceEvent) bool { return m.Ph == "M" && m.Tid == e.Tid && m.Args.Name == phase }) {
				t.Fatalf("the track of %+v has no name", e)
			}
		}
	}
}

func TestKernelTimesComeFromTheDevice(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Run(`
[[job]]
name = "nap"
source = "nap.cl"
each.ms = [30, 60]
buffers.out = { type = "i32", shape = [1], write = "{ms}.npy" }
step = [{ for = "t", range = [0, 2], do = [{ kernel = "nap", global = 1 }] }]
`).Ends(kit.Counts{Done: 2})
	// A busy machine can only lengthen a nap.
	naps := map[string]float64{"ms=30": 0.03, "ms=60": 0.06}
	kernels := readTrace(p).spans("kernel")
	for _, e := range kernels {
		if nap := naps[strings.Trim(e.Args.Task, "nap[]")]; nap == 0 || e.Dur/1e6 < 2*nap {
			t.Errorf("%+v is shorter than its two naps", e)
		}
	}
	profile := status(p).Jobs[0].Profiles()[0]
	if len(kernels) != 2 || profile.Launches != 4 || len(profile.Variants[0].Rows) != 2 {
		t.Fatalf("the spans are %+v, and the profile is %+v", kernels, profile)
	}
	for _, row := range profile.Variants[0].Rows {
		if nap := naps[row.Label]; nap == 0 || row.Seconds < nap {
			t.Errorf("%+v is shorter than its nap", row)
		}
	}
	p.Command("explain", "nap").Exits(0).Says("By ms", "fastest")
}
