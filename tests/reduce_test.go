package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

// rowsJob has no steps, and merges an input's rows into out.npy.
func rowsJob(name, keys string) string {
	return fmt.Sprintf("\n[[job]]\nname = %q\nbuffers.x = { %s, write = 'out.npy' }\n", name, keys)
}

func TestRowsAreMergedAlongAnyAxis(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := kit.New(t)
	var config string
	var checks []func()
	for i, c := range []struct {
		shape []int64
		axis  int
		file  string
	}{
		{[]int64{1}, 0, "npy"},
		{[]int64{77, 3}, 0, "npy"},
		{[]int64{5, 13, 4}, 1, "h5"},
		{[]int64{9, 100}, 1, "zarr"},
		{[]int64{3, 1<<18 + 1}, 0, "npy"}, // each row is a part
		{[]int64{2, 300_001, 4}, 1, "npy"},
	} {
		values := kit.Series(int(product(c.shape)), func(int) float64 { return float64(random.IntN(2001) - 1000) })
		file := fmt.Sprintf("%d.%s", i, c.file)
		kit.Save(p, file, values, c.shape...)
		rows, inner := int(c.shape[c.axis]), int(product(c.shape[c.axis+1:]))
		for _, reduce := range []string{"sum", "mean", "min", "max"} {
			name := fmt.Sprint(reduce, i)
			config += rowsJob(name, fmt.Sprintf("read = %q, split = %d, reduce = %q", file, c.axis, reduce))
			want := kit.Series(len(values)/rows, func(at int) float64 {
				column := kit.Series(rows, func(row int) float64 { return values[(at/inner*rows+row)*inner+at%inner] })
				return reduced(reduce, column)
			})
			checks = append(checks, func() {
				got, shape := kit.Load[float64](p, "results/"+name+"/out.npy")
				if !slices.Equal(got, want) || len(shape) != len(c.shape) || shape[c.axis] != 1 {
					t.Errorf("the %s of %v along axis %d is wrong, and has the shape %v", reduce, c.shape, c.axis, shape)
				}
			})
		}
	}
	run := p.Run(debugLog + "limits.device_memory = '64KiB'\n" + config).Ends(kit.Counts{Done: len(checks)})
	for _, check := range checks {
		check()
	}
	if parts := len(partsDone(run)); parts != 2*4*3 {
		t.Errorf("there were %d parts; only the last two arrays should be cut, each in three", parts)
	}
}

func reduced(reduce string, column []float64) (sum float64) {
	for _, v := range column {
		sum += v
	}
	switch reduce {
	case "min":
		return slices.Min(column)
	case "max":
		return slices.Max(column)
	case "mean":
		return sum / float64(len(column))
	}
	return sum
}

func TestMergedRowsKeepTheirPrecision(t *testing.T) {
	p := kit.New(t)
	const rows = 1 << 18
	kit.Save(p, "tenths.npy", slices.Repeat([]float64{0.1}, rows))
	kit.Save(p, "ones.npy", append([]float32{1 << 24}, slices.Repeat([]float32{1}, 1000)...))
	kit.Save(p, "nan.npy", []float64{1, math.NaN(), 0})
	kit.Save(p, "back.npy", []int32{math.MaxInt32, 5, -7})
	kit.Save(p, "over.npy", []int32{math.MaxInt32, 5})
	kit.Save(p, "far.npy", []int64{0, 1, 2, 0, math.MaxInt64, 1}, 2, 3)
	config := rowsJob("nan", "read = 'nan.npy', split = 0, reduce = 'min'")
	for _, name := range []string{"tenths", "ones", "back", "over", "far"} {
		config += rowsJob(name, "read = '"+name+".npy', split = -1, reduce = 'sum'")
	}
	p.Run(config).Ends(kit.Counts{Done: 4, Failed: 2}).Says("overflows i32", "overflows i64 at index [1, 0]")
	kit.Holds(p, "results/tenths/out.npy", float64(0.1)*rows)
	kit.Holds[float32](p, "results/ones/out.npy", 1<<24+1000)
	kit.Holds[int32](p, "results/back/out.npy", math.MaxInt32-2)
	if got, _ := kit.Load[float64](p, "results/nan/out.npy"); !math.IsNaN(got[0]) {
		t.Errorf("the minimum is %v", got)
	}
}

func TestOnlyASumHasAValueOverAnEmptyAxis(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "none.npy", []float32{}, 2, 0, 3)
	const input = "read = 'none.npy', split = 1, reduce = "
	const code = `kernel void k(global float *x) { x[get_global_id(0)] += 1; }
kernel void add(global float *into, global const float *other) { into[get_global_id(0)] += other[get_global_id(0)]; }`
	config := strings.Replace(rowsJob("packed", input+"'sum'"), "out.npy", "out.zarr", 1)
	for _, reduce := range []string{"sum", "mean", "min", "max"} {
		config += rowsJob(reduce, input+"'"+reduce+"'")
	}
	config += codeJob("steps", code, "buffers.x = { "+input+"'sum', write = 'out.npy' }\nstep = [{ kernel = 'k', global = 'x.size' }]")
	config += codeJob("kernel", code, "buffers.x = { "+input+"{ kernel = 'add' }, write = 'out.npy' }")
	config += codeJob("made", code, `parts.total = 0
buffers.x = { type = "f32", shape = [1], reduce = "mean", write = "out.npy" }
step = [{ kernel = "k", global = "part.size" }]`)
	p.Run(config).Ends(kit.Counts{Done: 3, Failed: 5}).Says("has the length 0", "no mean", "no min", "no max", "no part for its kernel")
	for _, name := range []string{"sum/out.npy", "packed/out.zarr", "steps/out.npy"} {
		if got, shape := kit.Load[float32](p, "results/"+name); !slices.Equal(got, make([]float32, 6)) || !slices.Equal(shape, []int64{2, 1, 3}) {
			t.Errorf("%s holds %v, in the shape %v", name, got, shape)
		}
	}
}

func TestAMergingKernelCoversAPaddedBuffer(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "ones.npy", slices.Repeat([]int32{1}, 24), 2, 4, 3)
	const code = "kernel void add(global int *into, global const int *other) { into[get_global_id(0)] += other[get_global_id(0)]; }"
	const merged = "pad = true, reduce.kernel = 'add', write = 'out.npy' }"
	config := codeJob("parts", code, "buffers.x = { read = 'ones.npy', split = 0, "+merged) +
		codeJob("tasks", code, "buffers.x = { from = 'three.x', "+merged) +
		"\n[[job]]\nname = 'three'\neach.i = [1, 2, 3]\nbuffers.x.read = 'ones.npy'\n"
	p.Run(config).Ends(kit.Counts{Done: 5})
	kit.Holds(p, "results/parts/out.npy", slices.Repeat([]int32{2}, 12)...)
	kit.Holds(p, "results/tasks/out.npy", slices.Repeat([]int32{3}, 24)...)
}
