package tests

import (
	"fmt"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

// tableJob doubles a table that is read with those keys.
func tableJob(name, keys, write, extra string) string {
	return fmt.Sprintf(`
[[job]]
name = %q
source = "scale.cl"
%s
buffers.in = { %s }
buffers.out = { like = "in", write = %q }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`, name, extra, keys, write)
}

func TestTables(t *testing.T) {
	p := kit.New(t)
	p.Write("sheet.csv", ",Name,X,Y\n0,\"a, b\",1.5,2\n1,c,3,4.5\n")
	p.Write("steps.csv", "0,1,2\n3,4,5\n6,7,8\n")
	p.Write("want.csv", "n;v\na;1,5\n;\nb;3\n")
	const thrice, sheet = "each.i = [0, 1, 2]", `read = "sheet.csv", type = "f32"`
	// Both columns have one shape, and each stays on the device for its job's tasks.
	config := tableJob("x", sheet+`, columns = ["x"], expect = "x.txt"`, "{i}.npy", thrice) +
		tableJob("y", sheet+`, columns = [3]`, "{i}.npy", thrice) +
		tableJob("rows", `read = "steps.csv", type = "f32", slice = ["i", "i + 1"]`, "{i}.csv", thrice) +
		tableJob("all", `from = "rows.out", gather = true`, "all.npy", "") +
		tableJob("compared", `type = "f32", values = [1.5, 3], expect = "want.csv", columns = ["v"], empty_rows = "skip"`, "o.npy", "")
	p.Write("x.txt", "1.5\n3\n")
	run := p.Run(config).Ends(kit.Counts{Done: 11})
	kit.Holds[float32](p, "results/x/2.npy", 3, 6)
	kit.Holds[float32](p, "results/y/2.npy", 4, 9)
	kit.Holds[float32](p, "results/all/all.npy", 0, 4, 8, 12, 16, 20, 24, 28, 32)
	if warnings := run.Events("input_warning"); len(warnings) != 1 || !strings.Contains(warnings[0].Message, "steps.csv: line 1") {
		t.Errorf("the warnings are %v", warnings)
	}
	p.Spawn("check", p.Path("config.toml")).Wait().Exits(0).Says("steps.csv: line 1")

	p.Run(strings.Replace(config, "columns = [3]", "columns = [0]", 1)).Ends(kit.Counts{Done: 3, Cached: 8})
	kit.Holds[float32](p, "results/y/2.npy", 0, 2)

	kit.Save(p, "x.npy", []float32{1})
	errors := failures(p.Run(tableJob("text", sheet, "o.npy", "") + tableJob("npy", `read = "x.npy", header = true`, "o.npy", "")))
	for job, want := range map[string]string{"text": `line 2, column 2: the column "Name"`, "npy": "apply only to .csv"} {
		if !strings.Contains(errors[job], want) {
			t.Errorf("%s: got %q", job, errors[job])
		}
	}
}
