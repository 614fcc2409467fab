// Package tests drives the binary from outside, with real kernels on a real OpenCL runtime.
package tests

import (
	"fmt"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestMain(m *testing.M) { kit.Main(m) }

// scaleJob doubles one file, or each of a sweep that extra gives.
func scaleJob(name, read, write, extra string) string {
	return fmt.Sprintf(`
[[job]]
name = %q
source = "scale.cl"
%s
buffers.in = { read = %q }
buffers.out = { like = "in", write = %q }
step = [{ kernel = "scale", args = { gain = 2 }, global = "in.size" }]
`, name, extra, read, write)
}

var sweep = scaleJob("scale", "{f}", "{f.name}", `each.f = { glob = "in/*.npy" }`)

// ramp is n values that start at first, times gain. All are exact in a float.
func ramp(n, first int, gain float32) []float32 {
	return kit.Series(n, func(i int) float32 { return gain * float32((first+i)%100_003) })
}

// codeJob is a job with inline source.
func codeJob(name, code, rest string) string {
	return fmt.Sprintf("\n[[job]]\nname = %q\ncode = '''%s'''\n%s\n", name, code, rest)
}

// failures maps each job to the error of its first failed task.
func failures(run *kit.Process) map[string]string {
	errors := map[string]string{}
	for _, f := range run.Summary().Failures {
		if errors[f.Job] == "" {
			errors[f.Job] = f.Error
		}
	}
	return errors
}
