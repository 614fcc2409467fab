package cluster

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"clbatch/devicepool/wire"
	kit "clbatch/internal/testkit"
)

func (r *rig) holdsNaps(count int, ms int32) {
	r.T.Helper()
	for i := range count {
		kit.Holds(r.Project, fmt.Sprintf("results/nap/%d.npy", i), ms)
	}
	if lines := strings.Count(r.Read("results/nap/manifest.jsonl"), "\n"); lines != count || r.Has("results/nap/.staging") {
		r.T.Errorf("the manifest has %d lines, or the staging folder is still there", lines)
	}
}

// The frozen agent wakes with tasks in hand that have since been delivered to another.
func TestLeaseEndsAndTasksArePublishedOnce(t *testing.T) {
	r := parallelRig(t)
	run, frozen := r.coordinate(kit.NapJob("nap", 60, 50, "")+gate), r.agent("frozen")
	r.awaitEvents(run, "task_done", 3)
	r.Must(frozen.Process.Signal(syscall.SIGSTOP))
	r.agent("other")
	run.Await("agent_lost")
	r.Must(frozen.Process.Signal(syscall.SIGCONT))
	r.awaitEvents(frozen, "agent_joined", 2)
	r.awaitEvents(run, "task_done", 60)
	r.Command("cancel", "gate").Exits(0)
	if done := run.Wait().Ends(kit.Counts{Done: 60, Cancelled: 1}).Events("task_done"); len(done) != 60 {
		t.Errorf("%d tasks were published", len(done))
	}
	r.holdsNaps(60, 50)
}

func TestFramesThatComeTwiceCountOnce(t *testing.T) {
	onBothServers(t, anyDeviceRig, func(t *testing.T, r *rig) {
		lengths := []int{10, 20, 30, fullLoad}
		r.saveInputs(lengths...)
		run, conn := r.coordinate(sweep+chain), r.client().Conn()
		var echoed atomic.Int64
		_, err := conn.Subscribe(subjectOf("*"), func(msg *nats.Msg) {
			if msg.Header.Get("Echo") == "" {
				msg.Header.Set("Echo", "yes")
				_ = conn.PublishMsg(&nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
				echoed.Add(1)
			}
		})
		r.Must(err)
		r.Must(conn.Flush())
		r.agent("one")
		r.endsOnce(run, 8)
		r.holdsScaled("next", 6, lengths...)
		r.expectNone(run, "agent_lost")
		if echoed.Load() < 8 {
			t.Errorf("only %d frames came twice", echoed.Load())
		}
	})
}

func TestAgentsLeaveDieAndReturn(t *testing.T) {
	onBothServers(t, parallelRig, func(t *testing.T, r *rig) {
		run := r.coordinate(kit.NapJob("nap", 60, 50, ""))
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			before, agent := len(run.Events("task_done")), r.agent("one")
			r.awaitEvents(run, "task_done", before+3)
			agent.Stop(signal)
		}
		r.agent("one")
		r.endsOnce(run, 60)
		r.holdsNaps(60, 50)
		if devices := run.Summary().Devices; len(devices) != 1 || devices[0].Tasks != 60 {
			t.Errorf("one device in three sessions shows as %v", devices)
		}
	})
}

func TestCoordinatorRestarts(t *testing.T) {
	onBothServers(t, parallelRig, func(t *testing.T, r *rig) {
		jobs := kit.NapJob("nap", 60, 50, "")
		first := r.coordinate(jobs)
		r.agent("one")
		r.awaitEvents(first, "task_done", 5)
		said := len(first.Stop(syscall.SIGKILL).Events("task_done"))
		if got := r.coordinate(jobs).Wait().Exits(0).Summary(); got.Cached < said || got.Done+got.Cached != 60 {
			t.Errorf("after %d were done, the next run gives %+v", said, got.Counts)
		}
		r.holdsNaps(60, 50)
	})
}

func TestExistingServerRestarts(t *testing.T) {
	r := parallelRig(t)
	r.startServer("--jetstream", "--auth", string(r.token))
	run := r.coordinate(kit.NapJob("nap", 60, 50, ""))
	r.agent("one")
	r.awaitEvents(run, "task_done", 3)
	r.server.Stop(syscall.SIGKILL)
	r.startServer("--jetstream", "--auth", string(r.token))
	r.endsOnce(run, 60)
	r.holdsNaps(60, 50)
}

func TestDamageOnTheWayNeverReachesAResult(t *testing.T) {
	// This is in the data of every input and output, and in nothing else.
	marker := bytes.Repeat([]byte{0x41}, 64)
	for name, c := range map[string]struct {
		length, after int // bytes that pass unharmed
		cut           bool
	}{
		"small input":  {length: 10_000},
		"small output": {length: 10_000, after: 50_000},
		"large input":  {length: 1_000_000},
		"large output": {length: 1_000_000, after: 6_000_000},
		"cut":          {length: 1_000_000, after: 2_000_000, cut: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			values := kit.Save(r.Project, "in/0.npy", slices.Repeat([]int32{0x41414141}, c.length))
			run := r.coordinate(`
[[job]]
name = "same"
code = "kernel void k(global int *x) {}"
buffers.x = { read = "in/0.npy", write = "0.npy" }
step = [{ kernel = "k", global = 1 }]`)
			var harmed atomic.Bool
			tap := r.newTap(func(piece []byte, before int) bool {
				at := bytes.Index(piece, marker)
				if at < 0 || before+len(piece) < c.after || harmed.Swap(true) {
					return false
				}
				piece[at+len(marker)/2]++
				return c.cut
			})
			r.agent("one", "--url", tap.url)
			r.endsOnce(run, 1)
			kit.Holds(r.Project, "results/same/0.npy", values...)
			if !harmed.Load() {
				t.Error("nothing was damaged")
			}
		})
	}
}

func TestBadKernelOnAnAgentCostsOneTask(t *testing.T) {
	for name, c := range map[string]struct {
		fault, extra, want string
		tries              int
	}{
		"crash":   {"out[1L << 40] = 1;", "retries = 1", "crashed", 2},
		"overrun": {"out[1] = 0;", "", `past the end of buffer "out"`, 1},
		"timeout": {"for (;;) out[0] += 1;", `timeout = "2s"`, "timed out", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			run := r.coordinate(`
[[job]]
name = "mixed"
code = "kernel void k(global volatile int *out, int i) { out[0] = i; if (i == 7) { ` + c.fault + ` } }"
each.i = { range = [0, 20] }
buffers.out = { type = "i32", shape = [1], write = "{i}.npy" }
step = [{ kernel = "k", global = 1 }]
` + c.extra)
			r.agent("one")
			run.Wait().Ends(kit.Counts{Done: 19, Failed: 1}).Says(c.want)
			for i := range int32(20) {
				if name := fmt.Sprintf("results/mixed/%d.npy", i); i != 7 {
					kit.Holds(r.Project, name, i)
				} else if r.Has(name) {
					t.Error("the bad task's output was published")
				}
			}
			if lost := run.Events("worker_lost"); len(lost) < c.tries {
				t.Errorf("the task was not tried %d times: %v", c.tries, lost)
			}
			r.expectNone(run, "agent_lost")
		})
	}
}

func TestRetryGoesToAnotherAgent(t *testing.T) {
	r := parallelRig(t)
	run, failing := r.coordinate(kit.NapJob("nap", 1, 1, "retries = 1")), r.mock("failing")
	task := failing.take()
	r.agent("sound")
	r.Until("the second device", func() bool { return strings.Contains(r.Command("status").Out(), "sound/") })
	failing.say(note{Ended: &wire.Result{Task: task.ID(), Verdict: wire.Failed, Error: "the card is on fire"}})
	r.endsOnce(run, 1)
	r.holdsNaps(1, 1)
}

func TestBuildErrorNamesTheUsersFile(t *testing.T) {
	r := anyDeviceRig(t)
	r.saveInputs(1, 1)
	r.Write("scale.cl", "\n\n"+strings.Replace(kit.Scale, "* gain", "* gian", 1))
	run := r.coordinate(sweep + chain)
	r.agent("one")
	run.Wait().Ends(kit.Counts{Failed: 2, Blocked: 2}).Says("scale.cl:5", "gian")
}

func TestInputThatChangesWhileItWaitsIsReadAnew(t *testing.T) {
	for name, shared := range map[string]string{"travelling": "[]", "shared": `["in"]`} {
		t.Run(name, func(t *testing.T) {
			r := anyDeviceRig(t)
			r.saveInputs(100)
			run := r.coordinate("cluster.shared = " + shared + sweep)
			r.Until("the task to be ready", func() bool { return strings.Contains(r.Command("explain", "scale").Out(), "waits for a device") })
			// Size and time stay, so only the coordinator can tell.
			before, err := os.Stat(r.Path("in/0.npy"))
			r.Must(err)
			kit.Save(r.Project, "in/0.npy", ramp(100, 5, 1))
			r.Must(os.Chtimes(r.Path("in/0.npy"), before.ModTime(), before.ModTime()))
			r.agent("one")
			r.endsOnce(run, 1)
			kit.Holds(r.Project, "results/scale/0.npy", ramp(100, 5, 2)...)
			r.coordinate("cluster.shared = " + shared + sweep).Wait().Ends(kit.Counts{Cached: 1})
		})
	}
}
