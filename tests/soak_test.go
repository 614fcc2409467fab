//go:build soak

package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	kit "clbatch/internal/testkit"
)

// The naps spread the work over the kills. They do not change the values.
const soakPipeline = `
[[job]]
name = "make"
source = "nap.cl"
code = "kernel void k(global int *out, int i) { out[get_global_id(0)] += i * 7919 + get_global_id(0); }"
each.i = { range = [0, 5000] }
buffers.out = { type = "i32", shape = ["i % 50 == 0 ? 100000 : 512"], write = "{i}.npy" }
step = [{ kernel = "nap", args = { ms = 20 }, global = 1, local = 1 }, { kernel = "k", global = "out.size", local = 32 }]

[[job]]
name = "stir"
code = "kernel void k(global int *x) { x[get_global_id(0)] ^= x[get_global_id(0)] >> 3; }"
buffers.x = { from = "make.out", write = "{i}.npy" }
step = [{ kernel = "k", global = "x.size", local = 32 }]
`

func TestSoakOfRandomKills(t *testing.T) {
	calm, p := kit.New(t), kit.New(t)
	p.Simulate(2)
	calm.Simulate(2)
	undisturbed := calm.Start(soakPipeline)
	random, said := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	run := p.Start(soakPipeline)
	end := func() {
		for _, e := range run.Events("task_done") {
			if said[e.Task] {
				t.Fatalf("%s was said to be done, and ran again", e.Task)
			}
			said[e.Task] = true
		}
		if failed := run.Events("task_failed"); len(failed) > 0 {
			t.Fatal(failed[0].Message)
		}
	}
	for kills, ofWorkers := 0, 0; kills < 200; {
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		if run.Exited() {
			t.Fatalf("the run ended after only %d kills", kills)
		}
		var workers []int
		for _, e := range run.Events("worker_started") {
			if kit.Alive(e.Pid) {
				workers = append(workers, e.Pid)
			}
		}
		if random.IntN(4) == 0 {
			run.Stop(syscall.SIGKILL)
			end()
			run = p.Start("")
			kills++
		} else if len(workers) > 0 {
			_ = syscall.Kill(workers[random.IntN(len(workers))], syscall.SIGKILL)
			kills, ofWorkers = kills+1, ofWorkers+1
		}
		if kills == 200 {
			t.Logf("killed %d workers and %d schedulers; %d tasks were done by then", ofWorkers, kills-ofWorkers, len(said))
		}
	}
	if s := run.Wait().Exits(0).Summary(); s.Done+s.Cached != 10_000 {
		t.Fatalf("got %+v", s.Counts)
	}
	end()
	undisturbed.Wait().Ends(kit.Counts{Done: 10_000})
	for _, job := range []string{"make", "stir"} {
		if files, _ := os.ReadDir(p.Path("results/" + job)); len(files) != 5002 { // with the manifest and .owner
			t.Errorf("%s holds %d files", job, len(files))
		}
		for i := range 5000 {
			if name := fmt.Sprintf("results/%s/%d.npy", job, i); p.Read(name) != calm.Read(name) {
				t.Fatalf("%s differs", name)
			}
		}
	}
}

func TestSoakKeepsAWorkerFlat(t *testing.T) {
	p := kit.New(t)
	if !kit.GPU {
		p.Simulate(1)
	}
	kit.Save(p, "x.npy", ramp(256, 0, 1))
	run := p.Start(scaleJob("scale", "x.npy", "{i}.npy", "each.i = { range = [0, 120000] }"))
	pid, resident := run.Await("worker_started").Pid, regexp.MustCompile(`VmRSS:\s*(\d+)`)
	sample := func(task int) (mib, files int) {
		p.Until("progress", func() bool { return p.Has(fmt.Sprintf("results/scale/%d.npy", task)) })
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		p.Must(err)
		kib, _ := strconv.Atoi(string(resident.FindSubmatch(status)[1]))
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		t.Logf("at task %d: %d MiB, %d open files", task, kib>>10, len(open))
		return kib >> 10, len(open)
	}
	firstMiB, firstFiles := sample(15_000)
	sample(60_000)
	if mib, files := sample(105_000); mib > firstMiB+64 || files > firstFiles+32 {
		t.Error("the worker grew")
	}
	run.Wait().Ends(kit.Counts{Done: 120_000})
}
