package tests

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"clbatch/devicepool/wire"
	kit "clbatch/internal/testkit"
)

const oclgrind = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"

func listDevices(p *kit.Project) (devices []wire.Device) {
	p.Must(json.Unmarshal([]byte(p.Spawn("devices", "--json").Wait().Exits(0).Out()), &devices))
	return devices
}

func TestInitGivesAWorkingProject(t *testing.T) {
	p := kit.New(t)
	p.Spawn("init", p.Dir).Wait().Exits(0)
	p.Run("").Ends(kit.Counts{Done: 4})
	if got, want := p.Read("results/smooth/pulse-r1.csv"), strings.Repeat("0.0\n", 4)+strings.Repeat("7.0\n", 3)+strings.Repeat("0.0\n", 5); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	p.Write("config.toml", "mine")
	if p.Spawn("init", p.Dir).Wait().Exits(2).Says("exists"); p.Read("config.toml") != "mine" {
		t.Error("init wrote over a file")
	}
}

func TestCheckPlansAPipelineAndRunsNothing(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "in/a.npy", ramp(6, 0, 1), 2, 3)
	kit.Save(p, "in/b.npy", ramp(6, 0, 1), 2, 3)
	p.Write("config.toml", sweep+downstream+gather)
	p.Spawn("check", p.Path("config.toml")).Wait().Exits(0).Says("scale: 2 tasks", "stack: 1 task", "f32[2, 2, 3] from 2 files")
	if p.Has("results") {
		t.Error("check made results")
	}
}

func TestBadUsageExitsWith2(t *testing.T) {
	p := kit.New(t)
	p.Spawn("run").Wait().Exits(2).Says("the config file")
	p.Spawn("run", "absent.toml").Wait().Exits(2).Says("absent.toml")
	p.Spawn("rnu").Wait().Exits(2).Says("run")
	p.Run("# nothing").Exits(2).Says("nothing to do")
	p.Run(kit.NapJob("nap", 1, 1, ""), "--once").Exits(2).Says("watch.dir")
	p.Run("", "--set", "x").Exits(2).Says("name=value")
	if s := p.Run(kit.NapJob("nap", 1, 1, "retrys = 1")).Exits(2).Says(`"retries"`).Summary(); s.Error == "" {
		t.Error("the summary has no error")
	}
	p.Spawn("--version").Wait().Exits(0).Says("clbatch version")
	p.Spawn("completion", "bash").Wait().Exits(0).Says("complete")
}

func TestNoDriverExitsWith3(t *testing.T) {
	p := kit.New(t)
	p.Drivers()
	p.Run(kit.NapJob("nap", 1, 1, "")).Exits(3).Says("Install", "pocl-opencl-icd")
	p.Simulate(1)
	p.Run(`devices.use = "gpu"` + kit.NapJob("nap", 1, 1, "")).Exits(3).Says(`devices.use is "gpu"`)
	p.Run(`devices.use = "none"` + kit.NapJob("nap", 1, 1, "")).Exits(3).Says(`devices.use is "none"`)
}

func TestDevicesHaveStableIDsAndAllGetWork(t *testing.T) {
	p := kit.New(t)
	p.Simulate(3)
	devices := listDevices(p)
	if len(devices) != 3 || !slices.Equal(devices, listDevices(p)) {
		t.Fatalf("got %+v", devices)
	}
	used := p.Run(`devices.exclude = ["` + devices[1].ID + `"]` + kit.NapJob("nap", 8, 50, "")).Ends(kit.Counts{Done: 8}).Summary().Devices
	if len(used) != 2 || used[0].ID != devices[0].ID || used[1].ID != devices[2].ID {
		t.Errorf("used %+v", used)
	}
}

func TestTwoPlatformsWorkBesideACrashingDriver(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1)
	p.Write("crash.c", "__attribute__((constructor)) static void crash(void) { __builtin_trap(); }")
	p.Must(exec.Command("cc", "-shared", "-fPIC", "-o", p.Path("crash.so"), p.Path("crash.c")).Run())
	p.Drivers(p.Path("crash.so"), "libpocl.so.2", oclgrind)
	kit.Save(p, "x.npy", ramp(16, 0, 1))
	// Only one platform can build the last job, so the other's refusals must lead it there.
	run := p.Run(`devices.use = "all"` + scaleJob("a", "x.npy", "y.npy", `devices = ["OCLGRIND"]`) +
		scaleJob("b", "x.npy", "y.npy", `devices = ["portable*"]`) +
		codeJob("c", "#ifndef POCL_DEVICE_ADDRESS_BITS\n#error PoCL only\n#endif\nkernel void k(int i) {}",
			"each.i = { range = [0, 6] }\nstep = [{ kernel = \"k\", global = 1 }]"))
	for _, d := range run.Ends(kit.Counts{Done: 8}).Says("crash.so").Summary().Devices {
		if want := map[string]int{"Oclgrind": 1, "Portable Computing Language": 7}[d.Platform]; d.Tasks != want {
			t.Errorf("%s did %d tasks, want %d", d.Platform, d.Tasks, want)
		}
	}
	kit.Holds(p, "results/a/y.npy", ramp(16, 0, 2)...)
}
