package tests

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestScalarsAndVectorsFollowTheSignature(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("s", `typedef unsigned short count; typedef float real; typedef real real3 __attribute__((ext_vector_type(3)));
typedef enum { ONE = 1, TWO } mode; typedef global long *longs;
kernel void k(longs w, global double *d, char a, count b, long c, ulong e, real f, real3 g, int2 size, mode m,
              constant short *table, global void *bytes, global const half *h, global int *none) {
  w[0] = a; w[1] = b; w[2] = c; w[3] = e >> 1; w[4] = size.y; w[5] = m; w[6] = table[2]; w[7] = ((global uchar *)bytes)[2]; w[8] = none == 0;
  d[0] = f; d[1] = g.z; d[2] = vload_half(1, h); }`, `
vars.c = "-9223372036854775807 - 1"
buffers.w = { type = "i64", shape = [3, 3], write = "w.npy" }
buffers.d = { type = "f64", shape = [3], write = "d.npy" }
buffers.table = { type = "i16", values = [5, 6, -7] }
buffers.h = { type = "f16", values = [0, 1.5] }
[[job.step]]
kernel = "k"
args = { a = -128, b = 65535, e = "18446744073709551615", f = inf, g = [1, 2, "1.0 / 4"], size = "w.shape", m = 2, bytes = "table", none = { null = true } }
global = 1`)).Ends(kit.Counts{Done: 1})
	kit.Holds[int64](p, "results/s/w.npy", -128, 65535, math.MinInt64, math.MaxInt64, 3, 2, -7, 6, 1)
	kit.Holds(p, "results/s/d.npy", math.Inf(1), 0.25, 1.5)
}

const structs = `typedef struct { char tag; double weight; } Inner;
struct Outer {
  short a, grid[2][2]; /* a ; in a comment */
#ifdef ABSENT
  long absent;
#endif
  Inner list[2];
  union { int i; float f; } either;
  float3 at __attribute__((aligned(32)));
};
typedef struct Outer Outer;
kernel void k(global double *out, Outer o) {
  out[0] = o.a; out[1] = o.grid[1][0]; out[2] = o.list[1].tag; out[3] = o.list[1].weight; out[4] = o.either.f; out[5] = o.at.z; }`

func structJob(name, fields string) string {
	return codeJob(name, structs, `buffers.out = { type = "f64", shape = [6], write = "out.npy" }
step = [{ kernel = "k", global = 1, args = { o = { fields = { grid = [[1, 2], [3, 4]], either = { fields = { f = 2.5 } }, at = [7, 8, 9], `+
		`list = [{ fields = { tag = 0, weight = 0 } }, { fields = { tag = -5, weight = 0.1 } }]`+fields+` } } } }]`)
}

func TestStructsAreLaidOutAsTheCompilerDoes(t *testing.T) {
	p := kit.New(t)
	run := p.Run(structJob("good", ", a = 11") + structJob("missing", "") + structJob("extra", ", a = 1, absent = 1")).
		Ends(kit.Counts{Done: 1, Failed: 2})
	kit.Holds(p, "results/good/out.npy", 11, 3, -5, 0.1, 2.5, 9)
	checkFailures(t, run, map[string][]string{"missing": {`field "a" is not given`}, "extra": {`no field "absent"`}})
}

func structuredFile(descr string, values ...any) string {
	header := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': (1,), }\n", descr)
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	for _, v := range values {
		file, _ = binary.Append(file, binary.LittleEndian, v)
	}
	return string(file)
}

func TestStructuredArraysMustMatchTheirStruct(t *testing.T) {
	p := kit.New(t)
	p.Write("good.npy", structuredFile("[('id', '<i4'), ('', '|V4'), ('mass', '<f8')]", int32(3), int32(0), 0.5))
	p.Write("packed.npy", structuredFile("[('id', '<i4'), ('mass', '<f8')]", int32(3), 0.5))
	p.Write("turned.npy", structuredFile("[('m', '<f8'), ('n', '<i4'), ('', '|V4')]", 0.5, int32(3), int32(0)))
	config := ""
	for _, name := range []string{"good", "packed", "turned"} {
		config += codeJob(name, `typedef struct { int id; double mass; } Body;
kernel void k(global const Body *b, global double *out) { out[0] = b->id + b->mass; }`, `
buffers = { b = { read = "`+name+`.npy" }, out = { type = "f64", shape = [1], write = "out.npy" } }
step = [{ kernel = "k", global = 1 }]`)
	}
	run := p.Run(config).Ends(kit.Counts{Done: 1, Failed: 2})
	kit.Holds(p, "results/good/out.npy", 3.5)
	checkFailures(t, run, map[string][]string{"packed": {"12 bytes", "align=True"}, "turned": {`field "m"`}})
}

func checkFailures(t *testing.T, run *kit.Process, want map[string][]string) {
	t.Helper()
	got := failures(run)
	for job, words := range want {
		for _, word := range append(words, "config.toml", job) {
			if !strings.Contains(got[job], word) {
				t.Errorf("job %s: %q lacks %q", job, got[job], word)
			}
		}
	}
}

// Each mistake fails its own task, in a run and in a check alike.
func TestMistakesNameTheirCause(t *testing.T) {
	p := kit.New(t)
	const code = `kernel void k(global float *x, uchar n) {}
kernel void v(global float3 *x) {}
kernel void l(local float *tile) { tile[0] = 0; }
kernel void own(global float *x) { local float first; if (!get_local_id(0)) first = x[0]; barrier(1); x[get_global_id(0)] = first; }
typedef struct { float re, im; } pair;
kernel void pairs(global pair *z) {}
kernel void rows(global short (*r)[2]) {}
kernel void im(read_only image2d_t picture) {}
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void r(global float *x) {}`
	mistakes := map[string][]string{
		`kernel = "kk", global = 1`:                                                     {"step 1", `did you mean "k"`},
		`kernel = "k", global = 1`:                                                      {`parameter "n"`, "unbound"},
		`kernel = "k", global = 1, args = { m = 1 }`:                                    {`no parameter "m"`},
		`kernel = "k", global = 1, args = ["x"]`:                                        {"takes 2"},
		`kernel = "k", global = 1, args = { n = 256 }`:                                  {`parameter "n"`, "256"},
		`kernel = "k", global = 1, args = { n = 1.5 }`:                                  {`parameter "n"`, "1.5"},
		`kernel = "k", global = 1, args = { n = "x" }`:                                  {"is a buffer"},
		`kernel = "k", global = 1, args = { n = 1, x = "ints" }`:                        {`parameter "x"`, "i32", "reinterpret"},
		`kernel = "k", global = 1, args = { n = 1, x = 3 }`:                             {"a buffer's name"},
		`kernel = "k", global = 10, local = 4, args = { n = 1 }`:                        {"round_up(10, 4)"},
		`kernel = "k", global = 65536, local = 65536, args = { n = 1 }`:                 {"work-group of 65536"},
		`kernel = "k", global = "0 - x.size", args = { n = 1 }`:                         {"negative"},
		`kernel = "v", global = 1`:                                                      {"pad = true"},
		`kernel = "l", global = 1, local = 1, args = { tile = { local = 1000000000 } }`: {"local memory"},
		`kernel = "l", global = 1, local = 1, args = { tile = 4 }`:                      {"{ local = count }"},
		`kernel = "im", global = 1, args = { picture = "ints" }`:                        {`image = "normalized"`},
		`kernel = "im", global = 1, args = { picture = "floats" }`:                      {"holds floats"},
		`kernel = "l", global = 1, args = { tile = { local = 4 } }`:                     {"uses local memory", `local = "auto"`},
		`kernel = "own", global = 2`:                                                    {"uses local memory"},
		`kernel = "pairs", global = 1, args = { z = "ints" }`:                           {"holds i32", "no member of that type"},
		`kernel = "rows", global = 1, args = { r = "x" }`:                               {"holds f32", "no member of that type"},
		`kernel = "im", global = 1, args = { picture = "wide" }`:                        {"width 200000", "the device allows"},
		`copy = "x", to = "padded"`:                                                     {"pad = true on both"},
		`kernel = "r", global = 8, local = 2`:                                           {"reqd_work_group_size"},
		`fill = "x", value = 1, start = 10, count = 3`:                                  {`buffer "x"`, "has 12"},
		`fill = "ints", value = 0.5`:                                                    {"0.5"},
		`copy = "x", to = "ints"`:                                                       {"one element type"},
		`for = "i", range = [0, 2], do = [{ fill = "x", value = "x[i + 12]" }]`:         {"step 1.1", "12"},
	}
	config, want := "", map[string][]string{}
	for step, words := range mistakes {
		name := fmt.Sprint("job", len(want))
		want[name] = words
		config += codeJob(name, code, `
buffers.x = { type = "f32", shape = [4, 3], write = "x.npy" }
buffers.ints = { type = "i32", shape = [4, 4] }
buffers.floats = { type = "f32", shape = [4, 4], image = "integer" }
buffers.wide = { type = "f32", shape = [1, 200000] }
buffers.padded = { like = "x", pad = true }
step = [{ `+step+` }]`)
	}
	checkFailures(t, p.Run(config).Ends(kit.Counts{Failed: len(want)}), want)
	check := p.Spawn("check", p.Path("config.toml")).Wait().Exits(1).Says(fmt.Sprint(len(want), " tasks would fail"))
	for name, words := range want {
		if check.Says(words...); p.Has("results/" + name + "/x.npy") {
			t.Errorf("%s published an output", name)
		}
	}
}

func TestImagesOfEveryKind(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "line.npy", []float32{0, 10, 20, 30})
	kit.Save(p, "pairs.npy", kit.Series(12, func(i int) uint16 { return uint16(i) }), 2, 3, 2)
	kit.Save(p, "cube.npy", ramp(2*3*4*4, 0, 1), 2, 3, 4, 4)
	p.Run(codeJob("im", `
kernel void look(read_only image1d_t line, read_only image3d_t cube, sampler_t smooth, global float *out) {
  out[0] = read_imagef(line, smooth, 0.5f).x;
  out[1] = read_imagef(cube, (int4)(3, 2, 1, 0)).z; }
kernel void paint(write_only image2d_t sheet, int t) { write_imagef(sheet, (int2)(t, 1), (float4)(t + 1)); }
kernel void twice(global float *sheet) { sheet[get_global_id(0)] *= 2; }`, `
buffers.line = { read = "line.npy" }
buffers.cube = { read = "cube.npy" }
buffers.out = { type = "f32", shape = [2], write = "out.npy" }
buffers.sheet = { type = "f32", shape = [2, 3], fill = 1, write = "sheet.npy" }
step = [
  { kernel = "look", args = { smooth = { sampler = { normalized = true, filter = "linear" } } }, global = 1 },
  { for = "t", range = [0, 3], do = [{ kernel = "twice", global = 6 }, { kernel = "paint", global = 1 }] },
]`)).Ends(kit.Counts{Done: 1})
	kit.Holds[float32](p, "results/im/out.npy", 15, 94)
	kit.Holds[float32](p, "results/im/sheet.npy", 8, 8, 8, 4, 4, 3)

	if os.Getenv("CLBATCH_TEST_GPU") != "1" {
		p.Drivers(oclgrind) // PoCL has no images of two channels
	}
	run := p.Run(codeJob("two", `kernel void k(read_only image2d_t pairs, global uint *out) { vstore2(read_imageui(pairs, (int2)(2, 1)).xy, 0, out); }`, `
buffers = { pairs = { read = "pairs.npy", image = "integer" }, out = { type = "u32", shape = [2], write = "out.npy" } }
step = [{ kernel = "k", global = 1 }]`))
	run.Ends(kit.Counts{Done: 1})
	kit.Holds[uint32](p, "results/two/out.npy", 10, 11)
}

func TestPlainElementsSuitAStructThatHasThem(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("j", `typedef float row[2]; typedef struct { uint id; row at; } point;
kernel void k(global const row *rows, global const float (*grid)[2], global const point *a, global const point *b, global const point *c,
              global float *out, int step, int length) {
  local float shared;
  shared = rows[1][0] + grid[0][1];
  out[0] = shared; out[1] = a->id; out[2] = b->at[1]; out[3] = c->id; out[4] = step * length; }`, `
vars.length = 7
buffers.rows = { type = "f32", values = [1, 2, 3, 4] }
buffers.a = { type = "i32", values = [5, 0, 0] }
buffers.b = { type = "f32", values = [0, 0, 6] }
buffers.c = { type = "u8", shape = [12] }
buffers.out = { type = "f32", shape = [5], write = "out.npy" }
step = [{ kernel = "k", args = { grid = "rows", step = 6 }, global = 1, local = "auto" }]`)).Ends(kit.Counts{Done: 1})
	kit.Holds[float32](p, "results/j/out.npy", 5, 5, 6, 0, 42)
}

func TestTwoBuffersCannotWriteOneName(t *testing.T) {
	p := kit.New(t)
	p.Run(codeJob("j", "kernel void k(global float *a, global float *b) {}", `
buffers = { a = { type = "f32", shape = [4], write = "n{a.size}.npy" }, b = { like = "a", write = "n{b.size}.npy" } }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Failed: 1}).Says(`"n4.npy" is written twice`)
	p.Spawn("check", p.Path("config.toml")).Wait().Exits(1).Says("written twice")
}

func TestImageFormatThatTheDeviceLacks(t *testing.T) {
	p := kit.New(t)
	p.Simulate(1) // PoCL has no images of two channels
	p.Run(codeJob("j", "kernel void k(read_only image2d_t pairs) {}", `
buffers.pairs = { type = "f32", shape = [3, 3, 2] }
step = [{ kernel = "k", global = 1 }]`)).Ends(kit.Counts{Failed: 1}).Says("no image format", "2-channel pixels of f32")
}
