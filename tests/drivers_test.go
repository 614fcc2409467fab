package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"clbatch/devicepool/wire"
	"clbatch/internal/machine"
	kit "clbatch/internal/testkit"
)

func cc(t *testing.T, args ...string) string {
	out, err := exec.Command("cc", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func emptyLibrary(t *testing.T, path string) { cc(t, "-shared", "-x", "c", os.DevNull, "-o", path) }

// imitate makes a project whose cards are PoCL behind testdata/imitation.c.
func imitate(t *testing.T, driver string, cards int) *kit.Project {
	p := kit.New(t)
	p.Simulate(cards)
	// The imitation has the real loader's name, so it depends on that by another.
	folder := t.TempDir()
	real := filepath.Join(folder, "libreal.so")
	emptyLibrary(t, real)
	cc(t, "-shared", "-fPIC", "-Wall", "-Werror", "-o", folder+"/libOpenCL.so.1", "testdata/imitation.c", "-Wl,--no-as-needed", real)
	if driver == "nvidia" {
		cc(t, "-shared", "-fPIC", "-Wall", "-Werror", "-o", folder+"/libnvidia-ml.so.1", "testdata/nvml.c")
	}
	p.Must(os.Remove(real))
	p.Must(os.Symlink(cc(t, "-print-file-name=libOpenCL.so.1"), real))
	p.Env = append(p.Env, "LD_LIBRARY_PATH="+folder, "IMITATE="+driver)
	return p
}

// faultAmongGoodTasks runs a kernel at which the imitation fails, and returns its error.
func faultAmongGoodTasks(p *kit.Project) string {
	kit.Save(p, "x.npy", ramp(16, 0, 1))
	run := p.Run(codeJob("bad", "kernel void fault(global int *out) { out[0] = 1; }", `
buffers.out = { type = "i32", shape = [1], write = "out.npy" }
step = [{ kernel = "fault", global = 1 }]`) + scaleJob("good", "x.npy", "{i}.npy", "each.i = [0, 1]"))
	run.Ends(kit.Counts{Done: 2, Failed: 1})
	kit.Holds(p, "results/good/1.npy", ramp(16, 0, 2)...)
	return failures(run)["bad"]
}

func TestAResetThatOnlyAWaitTellsCostsOneTask(t *testing.T) {
	got := faultAmongGoodTasks(imitate(t, "intel", 1))
	if !strings.Contains(got, "reset the GPU") || !strings.Contains(got, "clWaitForEvents") {
		t.Errorf("the error is %q", got)
	}
}

func TestADriversLastWordsAreTheTasksError(t *testing.T) {
	got := faultAmongGoodTasks(imitate(t, "rocm", 1))
	if !strings.HasSuffix(got, `"Queue 0x7f00 is aborting: | HSA_STATUS_ERROR_OUT_OF_RESOURCES"`) {
		t.Errorf("the error is %q", got)
	}
}

func firstDevice(p *kit.Project) wire.Device {
	var devices []wire.Device
	p.Must(json.Unmarshal([]byte(p.Spawn("devices", "--json").Wait().Exits(0).Out()), &devices))
	return devices[0]
}

func TestROCmsCardHasItsBoardsNameAndLargeGroups(t *testing.T) {
	p := imitate(t, "rocm", 1)
	// Its id is the one that the first release gave it.
	if d := firstDevice(p); d.ID != "amd-27b39e" || d.Name != "gfx1100" || d.PCI != "7d:1e.7" || d.MaxWorkGroup != 1024 || d.HostMemory {
		t.Errorf("got %+v", d)
	}
	p.Run(`devices.include = ["*Radeon*"]` + codeJob("j", "kernel void k(global int *out) { out[0] = get_local_size(0); }", `
devices = ["*7900*"]
each.n = [1024, 2048]
buffers.out = { type = "i32", shape = [1], write = "{n}.npy" }
step = [{ kernel = "k", global = "n", local = "n" }]`)).Ends(kit.Counts{Done: 1, Failed: 1}).Says("the device allows 1024")
	kit.Holds[int32](p, "results/j/1024.npy", 1024)
}

func TestNarrowKernelsTakeTurnsOnOtherGPUs(t *testing.T) {
	run := imitate(t, "intel", 1).Run(kit.NapJob("nap", 4, 400, "")).Ends(kit.Counts{Done: 4})
	if lost := run.Events("worker_lost"); len(lost) > 0 {
		t.Errorf("lost a worker: %v", lost)
	}
}

func TestIntegratedGPUsDivideHalfOfTheHostsMemory(t *testing.T) {
	_, limit := machine.Memory()
	budget := int64(float64(limit/2/2) * 90 / 100)
	var buffers strings.Builder
	for i := range budget>>28 + 1 { // each is small enough for PoCL
		fmt.Fprintf(&buffers, "buffers.b%d = { type = \"u8\", shape = [%d] }\n", i, 1<<28)
	}
	imitate(t, "intel", 2).Run(codeJob("j", "kernel void k(global uchar *b0) {}", buffers.String()+`step = [{ kernel = "k", global = 1 }]`)).
		Ends(kit.Counts{Failed: 1}).Says(fmt.Sprintf("(%d bytes)", budget), "limits.device_memory")
}

func TestCardsOfOneModelBuildAProgramOnce(t *testing.T) {
	builds := func(cards int) int {
		p := imitate(t, "rocm", cards)
		p.Env = append(p.Env, "BUILDS="+p.Path("builds"))
		p.Run(kit.NapJob("nap", 4, 1, "")).Ends(kit.Counts{Done: 4})
		return strings.Count(p.Read("builds"), "\n")
	}
	if alone, together := builds(1), builds(2); together != alone {
		t.Errorf("one card built %d programs, and two built %d", alone, together)
	}
}

func TestADriverThatGivesNoDeviceIsNamed(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	job := kit.NapJob("nap", 1, 1, "")
	if fallback := p.Run(job).Await("cpu_fallback"); fallback.Level != "info" {
		t.Errorf("with no other driver, it logs %+v", fallback)
	}

	rocm, rusticl := p.Path("libamdocl64.so"), p.Path("libRusticlOpenCL.so.1")
	emptyLibrary(t, rocm)
	emptyLibrary(t, rusticl)
	p.Env = append(p.Env, "GPU_DEVICE_ORDINAL=9", "RUSTICL_ENABLE=")
	causes := []string{
		"libamdocl64.so gives no device: ", `GPU_DEVICE_ORDINAL is "9"`, "libRusticlOpenCL.so.1 gives no device: RUSTICL_ENABLE is not set",
		"libgone.so gives no device: it cannot be loaded: libgone.so: cannot open",
	}
	p.Drivers(rocm, rusticl, "libgone.so", "libpocl.so.2")
	if fallback := p.Run(job, "--force").Ends(kit.Counts{Done: 1}).Says(causes...).Await("cpu_fallback"); fallback.Level != "warn" {
		t.Errorf("it logs %+v", fallback)
	}
	p.Command("devices").Exits(0).Says(causes...)

	p.Drivers(rocm, rusticl, "libgone.so")
	p.Run(job, "--force").Exits(3).Says(causes...)
}
