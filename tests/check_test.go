package tests

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"clbatch/internal/check"
	kit "clbatch/internal/testkit"
)

func TestCheckOfATerabyteReadsAndWritesNothing(t *testing.T) {
	p := kit.New(t)
	p.Write("huge.raw", "")
	p.Must(os.Truncate(p.Path("huge.raw"), 1<<40))
	p.Write("config.toml", `
[[job]]
name = "huge"
source = "scale.cl"
buffers.in = { read = "huge.raw", type = "f32", shape = [262144, 1024, 1024], split = 0 }
buffers.out = { like = "in", write = "out.npy" }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`)
	p.Spawn("check", p.Path("config.toml")).Wait().Exits(0).Says("16,384 of 16 rows", "up to 128 MiB a part")
	if p.Has("results") {
		t.Error("check made the results folder")
	}
}

func TestCheckBlamesACompilersCrashOnItsOwnTasks(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	const step = "step = [{ kernel = 'k', global = 1 }]"
	const crashes = "#if I == 1\n#pragma clang __debug crash\n#endif\nkernel void k() {}"
	p.Write("config.toml", codeJob("a", crashes, "each = { i = [0, 1, 2], n.range = [0, 600] }\ndefines.I = '{i}'\n"+step)+
		codeJob("b", "kernel void k() {}", step))
	var reports []check.Report
	p.Must(json.Unmarshal([]byte(p.Spawn("check", p.Path("config.toml"), "--json").Wait().Exits(1).Out()), &reports))
	if a := reports[0]; a.Failing != 600 || a.Failures[0].Task != "a[i=1,n=0]" || !strings.Contains(a.Failures[0].Error, "crashed") {
		t.Errorf("the job that crashes: %+v", a)
	}
	if b := reports[1]; b.Failing != 0 || len(b.Devices) != 1 {
		t.Errorf("the job after it: %+v", b)
	}
}
