package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"clbatch/jobs"
	"clbatch/jobs/plan"
)

func planTuned(t *testing.T, keys string) (*plan.Sweep, error) {
	dir := t.TempDir()
	if !strings.Contains(keys, "step =") {
		keys += "\nstep = [{ kernel = 'k', global = 1 }]"
	}
	list, err := jobs.Parse(dir+"/j.toml", []byte("[[job]]\nname = 'j'\ncode = 'x'\n"+keys), jobs.Options{})
	if err != nil {
		return nil, err
	}
	planned, err := plan.New(list, plan.Options{Results: dir + "/results"})
	if err != nil {
		return nil, err
	}
	_, err = planned.Sweeps[0].Preview(0)
	return planned.Sweeps[0], err
}

func TestRefusedTuning(t *testing.T) {
	const over, buffer = "tune.over.T = [1, 2]\n", "buffers.b = { type = 'u8', shape = 1 }\n"
	const many = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32]"
	for keys, want := range map[string]string{
		"tune.tries = 3":                  "over",
		"tune.over = {}":                  "at least one macro",
		"tune.over.T = 8":                 "a list of 1 to 256",
		"tune.over.T = []":                "a list of 1 to 256",
		"tune.over.T = [[1]]":             "a list of numbers",
		"tune.over.T = [1, 1]":            "there twice",
		`tune.over.T = ["a\nb"]`:          "one line",
		"tune.over.'a b' = [1]":           "cannot stand in an expression",
		over + "tune.tries = 0":           "tries",
		over + "vars.T = 1":               "already a variable",
		over + "each.T = [1]":             "already an each value",
		over + "defines.T = 1":            "out of defines",
		over + "defines.U = '{T}'":        "only as a macro and in steps",
		over + "tune.where = 'T > 2'":     "no combination",
		over + "tune.where = 'TT > 0'":    `did you mean "T"`,
		over + "tune.where = '1 % (T-1)'": "with T=1",

		over + "each.i = [1]\ntune.where = 'T > i'":                         "the same for all",
		over + buffer + "vars.n = 'b.size'\ntune.where = 'n % T == 0'":      "the same for all",
		over + "vars.n = 'T * 2'\nbuffers.b = { type = 'u8', shape = 'n' }": "size a buffer for the largest",
		over + buffer + "step = [{ write = 'b', to = '{T}.npy' }]":          "must not depend on the device",
		over + "step = [{ set = { T = 3 } }]":                               `"T"`,
		`tune.over.T = ["1", "__has_include(<x>)"]`:                         "look for files",

		"tune.over = { A = " + many + ", B = " + many + ", C = " + many + ", D = " + many + " }": "limit of 1000000",
	} {
		if _, err := planTuned(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v; want %q", keys, err, want)
		}
	}
}

func TestVariantsComeInTheOrderWritten(t *testing.T) {
	sweep, err := planTuned(t, `vars = { most = 4, groups = "8 / Z" }
defines.N = 1
tune.over = { Z = [4, 2], A = ["float", "int"], M = [1, 2.5] }
tune.where = ["Z * M <= most + 1"]
step = [{ kernel = "k", global = "groups" }]`)
	if err != nil {
		t.Fatal(err)
	}
	tune := sweep.Job.Tune()
	var names []string
	var last []jobs.Binding
	for point, err := range tune.Points() {
		if err != nil {
			t.Fatal(err)
		}
		last = tune.Variant(point)
		names = append(names, jobs.VariantName(last))
	}
	want := []string{"Z=4, A=float, M=1", "Z=4, A=int, M=1", "Z=2, A=float, M=1", "Z=2, A=float, M=2.5", "Z=2, A=int, M=1", "Z=2, A=int, M=2.5"}
	if !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	task, _ := sweep.Preview(0)
	task = task.As(last)
	global, err := sweep.Job.Scope(task).Int(sweep.Job.Steps[0].Launch.Global[0])
	if err != nil || global != 4 || task.Defines != "#define Z 2\n#define A int\n#define M 2.5\n#define N 1\n" {
		t.Errorf("global is %d, %v; the defines are\n%s", global, err, task.Defines)
	}
}

func TestOnlyWhatCanChangeAResultIsInTheKey(t *testing.T) {
	kind := func(keys string) string {
		sweep, err := planTuned(t, keys)
		if err != nil {
			t.Fatal(err)
		}
		return sweep.Kind
	}
	const over = "buffers.b = { type = 'u8', shape = 1, write = 'b.npy' }\ntune.over.T = [1, 2]\n"
	for keys, same := range map[string]bool{
		over + "tune.tries = 9\ntune.time = '1s'": true, strings.Replace(over, "[1, 2]", "[2, 1]", 1): false,
		over + "tune.where = 'T > 1'": false, over + "tune.rtol = 1": false,
	} {
		if (kind(keys) == kind(over)) != same {
			t.Errorf("%s: want the same key: %v", keys, same)
		}
	}
}
