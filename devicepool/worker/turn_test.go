package worker

import (
	"encoding/binary"
	"os"
	"testing"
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
