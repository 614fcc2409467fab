package cluster

import (
	"encoding/binary"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"clbatch/devicepool/wire"
	kit "clbatch/internal/testkit"
)

func TestAgentsComeAndGoAmidParts(t *testing.T) {
	const job = `
[[job]]
name = "slow"
source = "slow.cl"
parts = { size = 1 }
buffers = { in = { read = "in/0.npy", split = 0 }, out = { like = "in", write = "out.npy" } }
step = [{ kernel = "slow", global = 1, local = 1 }]
`
	const parts = 80
	r := parallelRig(t)
	r.Write("slow.cl", kit.Nap+"kernel void slow(global const float *in, global float *out) { doze(20); *out = 2 * *in; }")
	r.saveInputs(parts)
	run := r.coordinate("log.level = 'debug'" + job)
	first := r.agent("first")
	run.Await("part_done")
	r.Must(first.Process.Signal(syscall.SIGSTOP)) // or it may finish before the next has started
	later := r.agent("later")
	r.Until("a part on the later agent", func() bool { return run.Exited() || partsBy(run, "later") > 0 })
	r.Must(first.Process.Signal(syscall.SIGCONT))
	later.Stop(syscall.SIGKILL)
	r.agent("later")
	first.Stop(syscall.SIGTERM)
	r.endsOnce(run, 1)
	kit.Holds(r.Project, "results/slow/out.npy", ramp(parts, 0, 2)...)
	if a, b := partsBy(run, "first"), partsBy(run, "later"); a+b != parts || b == 0 {
		t.Errorf("the agents did %d and %d of %d parts", a, b, parts)
	}
}

// counting has two parts of two elements for each task.
const counting = `
[[job]]
name = "count"
code = "kernel void k(global int *out, int first) { out[get_global_id(0)] = first + get_global_id(0); }"
each.i = [0]
parts = { total = 4, size = 2, verify = false }
buffers.out = { type = "i32", shape = ["part.size"], split = 0, write = "{i}.npy" }
step = [{ kernel = "k", args = { first = "part.lo" }, global = 2 }]
`

func rowsOf(name string, values ...int32) outputPiece {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return outputPiece{Name: name, Rows: true, Data: data}
}

func TestAgentMustSendExactlyAPartsRows(t *testing.T) {
	good := rowsOf("out", 7, 8)
	head, tail := good, good
	head.Data, tail.Data = good.Data[:3], good.Data[3:]
	replies := [][]outputPiece{
		{head, tail}, // as it should be
		{}, {head}, {rowsOf("out", 7)}, {rowsOf("out", 7, 8, 9)}, {good, head}, {good, rowsOf("other", 7, 8)}, {good, whole("7.npy")},
	}
	r := parallelRig(t)
	run := r.coordinate(strings.Replace(counting, "[0]", fmt.Sprintf("{ range = [0, %d] }", len(replies)), 1))
	m := r.mock("rogue")
	go func() {
		for d := new(delivery); m.link.receive(d) == nil; d = new(delivery) {
			for _, o := range d.Orders {
				for _, task := range o.Tasks {
					i, _ := task.Task.Each[0].Value.Int64()
					m.finish(task.ID(), replies[i]...)
				}
			}
		}
	}()
	for _, f := range run.Wait().Ends(kit.Counts{Done: 1, Failed: len(replies) - 1}).Summary().Failures {
		if !strings.Contains(f.Error, "agent rogue") {
			t.Errorf("%s: %s", f.Task, f.Error)
		}
	}
	kit.Holds[int32](r.Project, "results/count/0.npy", 7, 8, 7, 8)
}

func TestRowsCountOnlyWhileTheirTaskLasts(t *testing.T) {
	for name, goOn := range map[string]func(*mock, wire.Task){
		"it is lost midway": func(m *mock, task wire.Task) {
			half := rowsOf("out", 7)
			half.Task = task.ID()
			m.say(note{Piece: &half}, note{Removed: true}, note{Piece: &half})
		},
		"it writes after the end": func(m *mock, task wire.Task) {
			first := int32(task.Task.Part.Lo)
			m.finish(task.ID(), rowsOf("out", first, first+1))
			m.finish(task.ID(), rowsOf("out", 7, 8))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			run, m := r.coordinate(counting), r.mock("rogue")
			goOn(m, m.take())
			run.Await("agent_lost")
			r.agent("sound")
			r.endsOnce(run, 1)
			kit.Holds[int32](r.Project, "results/count/0.npy", 0, 1, 2, 3)
		})
	}
}

func TestInputThatChangesAmidPartsMakesThemStale(t *testing.T) {
	r := parallelRig(t)
	kit.Save(r.Project, "in/x.npy", make([]float32, 6400*4), 6400, 4)
	run, m := r.coordinate(rowSum), r.mock("first")
	task := m.take()
	if task.Task.Halves != nil {
		m.finish(task.ID())
		task = m.take()
	}
	m.finish(task.ID(), rowsOf("out", make([]int32, 64*4)...))
	want := r.saveRows(6400, 4)
	m.say(note{Removed: true})
	r.agent("second")
	r.endsOnce(run, 1)
	kit.Holds(r.Project, "results/rows/out.npy", want...)
}
