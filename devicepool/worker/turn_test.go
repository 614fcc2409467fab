package worker

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"clbatch/devicepool/wire"
)

// Through the binary this could pass by a retry, after a crash of the worker.
func TestLoopThatHasYieldedStoresItsSmallOutput(t *testing.T) {
	const job = `
code = "kernel void k(global int *n) { if (get_global_id(0) == 0) n[0]++; }"
buffers.n = { type = "i32", shape = [1], write = "n.bin" }
step = [{ for = "t", range = [0, 20000], do = [{ kernel = "k", global = 256, local = 1 }] }]`
	r := newRig(t)
	orders := r.orders(t.TempDir(), job)
	r.orders(t.TempDir(), job).AddTo(orders)
	r.worker.backlog.carryOut(orders)
	for range orders.Tasks {
		data, err := os.ReadFile(r.staged().Outputs[0].Staged)
		must(t, err)
		if got := binary.LittleEndian.Uint32(data); got != 20000 {
			t.Errorf("it counted %d rounds", got)
		}
	}
}

func TestCopyingTooFarFromAResidentOfAnotherJobIsFound(t *testing.T) {
	r := newRig(t)
	folder := t.TempDir()
	must(t, os.WriteFile(folder+"/x.bin", make([]byte, 64), 0o666))
	job := func(in, out string, count int) *wire.Orders {
		return r.orders(folder, fmt.Sprintf(`
code = "kernel void k(global const int *in, global int *out) { out[get_global_id(0)] = in[get_global_id(0)]; }"
each.i = [1, 2]
buffers = { %[1]s = { read = "x.bin", type = "i32" }, %[2]s = { like = %[1]q } }
step = [{ kernel = "k", args = [%[1]q, %[2]q], global = %[3]d }]`, in, out, count))
	}
	r.run(job("a", "b", 16))
	r.worker.backlog.carryOut(job("b", "a", 17))
	select {
	case result := <-r.results:
		t.Errorf("the task ended: %+v", result)
	case fault := <-r.faults:
		if !strings.Contains(fault.Error, `past the end of buffer "a"`) {
			t.Error(fault.Error)
		}
	}
}
