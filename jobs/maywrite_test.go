package jobs_test

import (
	"testing"

	"clbatch/jobs/internal/jobtest"
)

func TestMayWrite(t *testing.T) {
	p := jobtest.NewProject(t)
	sweep := p.Last(`
[[job]]
name = "a"
code = "x"
vars = { fixed = 5, n = 0 }
each.i = [1, 2]
buffers.u = { type = "i32", shape = [1], write = "end-{i}.npy" }
step = [
  { write = "u", to = "./first/{i}-{fixed}.npy" },
  { for = "t", range = [0, 9], do = [
    { set = { n = "n + 1" } },
    { write = "u", to = "u{i}-{pad(t, 2)}-{n}-{u[0]}.npy" },
    { write = "u", to = "{t > 0 ? 'later' : '.'}/v{i}.txt" },
  ] },
]`)
	mayWrite := sweep.Job.MayWrite(p.Task(sweep, 0))
	for name, want := range map[string]bool{
		"end-1.npy": true, "first/1-5.npy": true, "u1-03-4-77.npy": true, "later/v1.txt": true, "v1.txt": true,
		"end-2.npy": false, "first/2-5.npy": false, "first/1-6.npy": false, "u2-03-4-77.npy": false, "u1-03.npy": false,
		"v2.txt": false, "../v1.txt": false, "/v1.txt": false, "./v1.txt": false, ".staging/v1.txt": false, "": false,
	} {
		if mayWrite(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}
