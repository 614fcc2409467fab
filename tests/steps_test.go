package tests

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

const addOne = "kernel void add(global const int *u, global int *next) { next[get_global_id(0)] = u[get_global_id(0)] + 1; }"

func TestLoopWithSnapshots(t *testing.T) {
	p := kit.New(t)
	job := codeJob("count", addOne, `
vars.last = 0
each.n = [10, 100000]
buffers = { u = { type = "i32", shape = ["n"], write = "{n}/end.npy" }, next = { like = "u" } }
step = [
  { for = "t", range = [1, 1202], do = [
    { kernel = "add", global = "n" },
    { swap = ["u", "next"] },
    { write = "u", to = "{n}/{pad(t, 4)}.npy", if = "t % 400 == 0" },
    { write = "u", to = "{n}/often{t}.npy", if = "t % 100 == 0" },
  ] },
  { fill = "next", value = "div(1, 1 - last)" },
]`)
	p.Run(job, "--set", "last=1").Ends(kit.Counts{Failed: 2})
	if left, _ := os.ReadDir(p.Path("results/count")); len(left) > 1 {
		t.Errorf("a failed task left %v", left)
	}
	p.Run("").Ends(kit.Counts{Done: 2})
	for _, n := range []int{10, 100000} {
		for name, value := range map[string]int32{"0400": 400, "1200": 1200, "often1100": 1100, "end": 1201} {
			kit.Holds(p, fmt.Sprintf("results/count/%d/%s.npy", n, name), slices.Repeat([]int32{value}, n)...)
		}
	}
}

func TestOpenLoopReadsTheDevice(t *testing.T) {
	p := kit.New(t)
	job := codeJob("until", addOne, `
vars = { a = 0, b = 1 }
buffers = { u = { type = "i32", shape = [3], write = "u.npy" }, next = { like = "u" } }
step = [
  { while = "u[2] < 10", limit = 10, do = [{ kernel = "add", global = 3 }, { swap = ["u", "next"] }, { set = { a = "b", b = "a + b" } }] },
  { fill = "u", value = "a", start = 1, count = 1 },
]`)
	p.Run(job).Ends(kit.Counts{Done: 1})
	kit.Holds[int32](p, "results/until/u.npy", 10, 55, 10)
	p.Run(strings.Replace(job, "limit = 10", "limit = 9", 1)).Ends(kit.Counts{Failed: 1}).Says("limit of 9")
}

func TestCopiesMayOverlapAndPaddingIsHidden(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("c", "kernel void turn(global int3 *v) { v[get_global_id(0)] = v[get_global_id(0)].zyx; }", `
buffers.v = { type = "i32", values = [1, 2, 3, 4, 5, 6, 7, 8, 9], shape = [3, 3], pad = true, write = "v.npy" }
buffers.seen = { type = "i32", shape = [2], write = "seen.npy" }
step = [
  { copy = "v", to = "v", count = 6, to_start = 3 },
  { kernel = "turn", global = 2, offset = 1 },
  { kernel = "turn", global = 0 },
  { for = "i", range = [1, -1, -1], do = [{ fill = "seen", value = "v[6 + i]", start = "i", count = 1 }] },
]`)).Ends(kit.Counts{Done: 1})
	kit.Holds[int32](p, "results/c/v.npy", 1, 2, 3, 3, 2, 1, 6, 5, 4)
	kit.Holds[int32](p, "results/c/seen.npy", 6, 5)
}

func TestExpectFailsTheTask(t *testing.T) {
	p := kit.New(t)
	const n = 1_200_000
	kit.Save(p, "x.npy", ramp(n, 0, 1))
	want := ramp(n, 0, 2)
	want[n-5] += 3
	kit.Save(p, "want.npy", want)
	job := strings.Replace(scaleJob("scale", "x.npy", "y.npy", "vars.slack = 1"), `write =`, `expect = "want.npy", atol = "slack", write =`, 1)
	if p.Run(job).Ends(kit.Counts{Failed: 1}).Says("want.npy", fmt.Sprint(n-5)); p.Has("results/scale/y.npy") {
		t.Error("the output was published")
	}
	p.Run("", "--set", "slack=3").Ends(kit.Counts{Done: 1})
}

// Arguments are evaluated again only if they can have changed. Each of these starts to, in its own way.
func TestLoopsSeeEveryChangeToAnArgument(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("j", `kernel void k(global int *out, global int *count, int t, int late, int size, int element) {
  if (get_global_id(0) == 0) { vstore4((int4)(late, size, element, get_global_size(0)), t, out); count[0]++; } }`, `
vars.late = 1
buffers.out = { type = "i32", shape = [4, 4], write = "out.npy" }
buffers.count = { type = "i32", shape = [1] }
buffers.a = { type = "i32", shape = [10] }
buffers.b = { type = "i32", shape = [20] }
step = [{ for = "t", range = [0, 4], do = [
  { kernel = "k", args = { size = "a.size", element = "count[0]" }, global = "late" },
  { set = { late = "late + 1" }, if = "t > 1" },
  { swap = ["a", "b"], if = "t > 0" },
] }]`)).Ends(kit.Counts{Done: 1})
	kit.Holds[int32](p, "results/j/out.npy", 1, 10, 0, 1, 1, 10, 1, 1, 1, 20, 2, 1, 2, 10, 3, 2)
}

func TestSnapshotThatWouldReplaceAnotherFailsItsTask(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("count", addOne, `
buffers = { u = { type = "i32", shape = [4] }, next = { like = "u" } }
step = [{ for = "t", range = [0, 3], do = [{ kernel = "add", global = 4 }, { write = "next", to = "u.npy" }] }]`)).
		Ends(kit.Counts{Failed: 1}).Says("written twice")
	if p.Has("results/count/u.npy") {
		t.Error("a snapshot was published")
	}
}
