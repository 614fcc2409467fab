package cluster

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	kit "clbatch/internal/testkit"
)

// farm is a coordinator that stays up, with the embedded server, and agents that have all joined.
type farm struct {
	*rig
	b   *testing.B
	run *kit.Process
}

func newFarm(b *testing.B, r *rig, agents int, settings string) *farm {
	r.address = "0.0.0.0:0" // so that the server demands TLS, as it does of real agents
	f := &farm{r, b, r.coordinate(settings + "\nwatch = { dir = 'inbox', settle = '10ms', read_roots = ['.'] }")}
	f.run.Await("ready")
	var all []*kit.Process
	for i := range agents {
		all = append(all, r.agent(fmt.Sprint("agent-", i)))
	}
	for _, agent := range all {
		agent.Await("worker_started")
	}
	return f
}

// measure submits jobs, after others that build their programs. It gives the time from the
// submission to its receipt, and the processor time that the coordinator took meanwhile.
func (f *farm) measure(warmUp, jobs string) (wall, busy time.Duration) {
	f.submit(warmUp)
	before := f.busy()
	for f.b.Loop() {
		f.submit(jobs)
	}
	if f.b.N > 1 {
		f.b.Fatal("use -benchtime 1x: later rounds find their inputs in the agents' caches")
	}
	f.expectNone(f.run, "agent_lost")
	return f.b.Elapsed(), f.busy() - before
}

func (f *farm) submit(jobs string) {
	f.Write("jobs.toml", jobs)
	f.Command("submit", f.Path("jobs.toml"), "--wait").Exits(0)
}

// busy is the coordinator's user and system time so far.
func (f *farm) busy() (total time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", f.run.Process.Pid))
	f.Must(err)
	for _, field := range strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))[12:14] {
		ticks, err := strconv.Atoi(field)
		f.Must(err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

// Efficiency is the time that the naps take on 16 devices over the time that the job took.
func BenchmarkSixteenSimulatedAgents(b *testing.B) {
	const agents, tasks, ms = 16, 1600, 100
	r := newRig(b)
	r.Simulate(1)
	wall, busy := newFarm(b, r, agents, "").measure(kit.NapJob("nap", 4*agents, ms, ""), kit.NapJob("nap", tasks, ms, ""))
	b.ReportMetric(100*float64(tasks*ms*time.Millisecond/agents)/float64(wall), "%efficiency")
	b.ReportMetric(float64(busy.Microseconds())/tasks, "coordinator-µs/task")
}

// Each task has a file of 4 KiB to read and one to write, and they come as fast as they can.
func BenchmarkCostOfATask(b *testing.B) {
	const tasks = 20_000
	wall, busy := measureSweep(b, tasks, 4<<10, "")
	b.ReportMetric(tasks/wall.Seconds(), "tasks/s")
	b.ReportMetric(float64(busy.Microseconds())/tasks, "coordinator-µs/task")
}

// Bytes of inputs and of outputs both count.
func BenchmarkCostOfAByte(b *testing.B) {
	const tasks, size = 16, 32 << 20
	for _, c := range []struct{ name, settings string }{{"travelling", ""}, {"shared", "cluster.shared = ['.']"}} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(2 * tasks * size)
			_, busy := measureSweep(b, tasks, size, c.settings)
			b.ReportMetric(float64(busy)/(2*tasks*size), "coordinator-ns/byte")
		})
	}
}

func measureSweep(b *testing.B, tasks, size int, settings string) (wall, busy time.Duration) {
	r := newRig(b)
	r.saveInputs(slices.Repeat([]int{size / 4}, tasks)...)
	for i := range 4 {
		kit.Save(r.Project, fmt.Sprintf("warm/%d.npy", i), ramp(size/4, i, 1))
	}
	return newFarm(b, r, 2, settings).measure(strings.Replace(sweep, "in/*", "warm/*", 1), sweep)
}
