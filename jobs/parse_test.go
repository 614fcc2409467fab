package jobs

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"
)

const buffer = "buffers.b = { type = 'i32', shape = [4] }"

func step(text string) string    { return job("a", buffer, "vars.n = 1", "step = [{ "+text+" }]") }
func buffers(text string) string { return job("a", "buffers.b = { "+text+" }") }

// mistakes are refused before anything runs, with a message that has the words given.
var mistakes = map[string][]string{
	"":                                      {"no [[job]]"},
	"results = 'x'\n" + job("a"):            {`"results"`, "settings"},
	"[job]\nname = 'a'":                     {"[[double brackets]]"},
	"[[job]]\ncode = 'x'":                   {"job 1", `"name" is required`},
	job("../up"):                            {"folder"},
	job("a") + job("a"):                     {"already"},
	job("a", "Retries = 1"):                 {`job "a"`, `did you mean "retries"`},
	job("a", "retries = -1"):                {"retries", "-1"},
	job("a", "timeout = 30"):                {"timeout", "unit"},
	job("a", "devices = ['[']"):             {"glob"},
	job("a", "source = []"):                 {"source", "code"},
	job("a", "step = []"):                   {"at least one step"},
	job("a", "vars.2x = 1"):                 {`"2x"`},
	job("a", "vars = { x = 'y', y = 'x' }"): {"x -> y -> x"},
	job("a", "vars.b = 1", buffer):          {"already a variable"},
	job("a", "vars.x = 'b[0]'", buffer):     {"only a step"},
	job("a", "vars.x = 'b.sise'", buffer):   {`"size"`},
	job("a", "vars.n = 'b.size'", "buffers.b = { type = 'u8', shape = 'n' }"): {"n -> b -> n"},

	job("a", `defines.X = "1\n#include <x>"`):                   {"one line"},
	job("a", `defines.X = '1 \'`):                               {"one line"},
	job("a", `defines."A B" = 1`):                               {"macro"},
	job("a", "defines.X = '{wdth}'", "vars.width = 1"):          {"defines: X", `"width"`},
	job("a", "options = '-w -include x.h'"):                     {"-include", "refused"},
	job("a", "options = '@x'"):                                  {"refused"},
	job("a", "options = '-Wp,-include,x.h'"):                    {"refused"},
	job("a", `options = '-DX="a -include x.h"'`):                {"defines"},
	job("a", "each.i = []"):                                     {"empty"},
	job("a", "each.i = 3"):                                      {"a list"},
	job("a", "each.i = [2020-01-01]"):                           {"a number"},
	job("a", "each.i.range = [3, 3]"):                           {"empty"},
	job("a", "each.i.range = [0, 3, 0]"):                        {"step is 0"},
	job("a", "each.i.range = [0, 1, 0.1]"):                      {"whole"},
	job("a", "each.i.range = [0, 'b.size']", buffer):            {"only vars"},
	job("a", "each.i.range = [0, 9000000000000000000]"):         {"limit"},
	job("a", "each.i.range = [0, 1e6]\neach.j.range = [0, 11]"): {"limit"},
	job("a", "each.i = { range = [0, 1], follow = true }"):      {"glob"},
	job("a", "each.f.glob = '[a'"):                              {"valid glob"},
	job("a", "each.f.glob = '*'", writes("{f.stm}.npy")):        {"f.stm"},
	job("a", "each.c = [{ width = 1 }]", "vars.x = 'c.widht'"):  {`"width"`},

	buffers("type = 'f32'"):                        {`buffer "b"`, "starts from"},
	buffers("type = 'int8', shape = 1"):            {`"i8"`},
	buffers("read = 'x.npy', like = 'b'"):          {"together"},
	buffers("read = 'x.npy', fill = 1"):            {"fill", "only"},
	buffers("read = 'x.npy', rtol = 1"):            {"expect"},
	buffers("read = 'x.npy', slice = [1]"):         {"[lo, hi]"},
	buffers("read = 'x.h5'"):                       {".h5"},
	buffers(`read = "C:\temp.npy"`):                {"control character"},
	buffers("like = 'b'"):                          {"b -> b"},
	buffers("values = [1]"):                        {`"type"`},
	buffers("values = [[1], [2, 3]], type = 'u8'"): {"rows"},
	buffers("from = 'a'"):                          {"job.buffer"},

	step("kernel = 'k', globl = 1"):                                                                    {`job "a": step 1`, "globl", `"global"`},
	step("kernal = 'k', global = 1"):                                                                   {`"kernel"`},
	step("kernel = 'k'"):                                                                               {`"global" is required`},
	step("kernel = 'k', global = [1, 1, 1, 1]"):                                                        {"one to three"},
	step("kernel = 'k', global = 'b'"):                                                                 {"b.size"},
	step("kernel = 'k', global = 1, fill = 'b'"):                                                       {"together"},
	step("kernel = 'k', global = 1, args.p = 'nn'"):                                                    {`parameter "p"`, `"n"`},
	step("kernel = 'k', global = 1, args.p = ['b']"):                                                   {"not a number"},
	step("kernel = 'k', global = 1, args.p.null = false"):                                              {"null = true"},
	step("kernel = 'k', global = 1, args.p.buffer = 'n'"):                                              {"unknown buffer"},
	step("kernel = 'k', global = 1, args.p.fields = 1"):                                                {"a table"},
	step("kernel = 'k', global = 1, args.p.sampler.address = 'repeat'"):                                {"normalized"},
	step("swap = ['b', 'b']"):                                                                          {"different"},
	step("set.m = 1"):                                                                                  {"only vars"},
	step("while = 1, do = [{ set.n = 1 }]"):                                                            {`"limit"`},
	step("for = 'n', range = [0, 1], do = [{ set.n = 1 }]"):                                            {"already"},
	step("for = 't', range = [0, 't'], do = [{ set.n = 1 }]"):                                          {`unknown name "t"`},
	step("for = 't', range = [0, 1], do = [{ fill = 'bb', value = 1 }]"):                               {"step 1.1", `"b"`},
	step(strings.Repeat("while = 1, limit = 1, do = [{", 17) + "set.n = 1" + strings.Repeat("}]", 17)): {"limit of 16"},

	job("a", "needs = 'b'") + job("b", "needs = 'c'") + job("c", "needs = 'a'"): {"a -> b -> c -> a"},
	job("a", "source = ["+strings.Repeat("'a.cl',", 1025)+"]"):                  {"source", "limit"},
	job("clean") + job("b", "needs = 'claen'"):                                  {`"clean"`},
	job("up", buffer) + buffers("from = 'up.b'"):                                {"write"},
	job("up", writes("x.npy")) + buffers("from = 'up.ou'"):                      {`"out"`},
	job("up", "each.b = [1]", writes("x.npy")) + buffers("from = 'up.out'"):     {"inherited"},

	job("a", "each.gain = [1, 2]", writes("y.npy")):                                                                       {"a[gain=1]", "a[gain=2]", "y.npy", "{gain}"},
	job("a", "each.d = ['x', 'x/../x']", writes("{d}/y.npy")):                                                             {"both write"},
	job("a", "each.d = ['..']", writes("{d}/y.npy")):                                                                      {"outside"},
	job("a", writes("/tmp/y.npy")):                                                                                        {"outside"},
	job("a", writes(".staging/y.npy")):                                                                                    {"itself"},
	job("a", writes("y.jpg")):                                                                                             {".jpg"},
	step("write = 'b', to = '../{b[0]}.npy'"):                                                                             {"outside"},
	job("a", "buffers.b = { read = 'results/a/x.npy', write = 'x.npy' }"):                                                 {"both an input and an output"},
	job("up", writes("y.npy")) + buffers("read = 'results/up/y.npy'"):                                                     {`from = "up.`},
	job("up", writes("y.npy")) + buffers("read = 'x.npy', expect = 'results/up/y.npy'"):                                   {"expect", "from"},
	job("a", "each.f.glob = 'results/up/*.npy'") + job("up", writes("y.npy")):                                             {"from"},
	job("a", "each.f.glob = '**/*.npy'") + job("up", writes("d/y.npy")):                                                   {"from"},
	step("write = 'b', to = 'u{b[0]}.npy'") + job("z", "buffers.b.read = 'results/a/u7.npy'"):                             {"from"},
	job("a", buffer, "each.i = [1, 2]", "step = [{ for = 't', range = [3, 9], do = [{ write = 'b', to = '{t}.npy' }] }]"): {"step 1.1", "3.npy"},
}

func TestMistakes(t *testing.T) {
	p := newProject(t)
	for text, words := range mistakes {
		_, err := p.tryPlan(text)
		p.refused(err, append([]string{"jobs.toml"}, words...)...)
	}
}

func TestMissingFilesAreErrNotExist(t *testing.T) {
	p := newProject(t)
	for _, line := range []string{"source = 'late.cl'", "each.f.glob = 'late/*.npy'", "include = 'late'"} {
		if _, err := p.tryPlan(job("a", line)); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "late") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

const everything = `
[[job]]
name = "all"
code = "kernel void k() {}"
priority = -2
retries = 3
devices = "*nvidia*"
defines = { N = "{map.size}", T = "float", R = 2.0, BIG = inf, "SQ(x)" = "((x) * (x))" }
options = "-cl-fast-relaxed-math -D K={count + 1}"
vars = { count = "map.height", tile = [2, "count"] }
buffers.map = { values = [[1, 2, 3], [4, 5, "count"]], type = "i32", image = "integer" }
buffers.out = { like = "map", type = "f16", pad = true, fill = nan, write = "./a/{count}.npy" }
step = [
  { kernel = "k", global = "map.shape", local = "tile", offset = [0, 0], if = true, args = [
    "map", 1.5, [1, "count"], { null = true }, { local = 4 }, { buffer = "out", reinterpret = true }, { sampler = {} },
    { fields = { a = 1, inner = { b = [1, 2] }, other = { fields = { c = 3 } } } } ] },
  { for = "t", range = [0, 4, 2], do = [
    { while = "map[t] > 0", limit = 3, do = [{ fill = "map", value = 0, start = "t", count = 1 }] },
    { copy = "map", to = "out", to_start = 1 }, { set = { count = "count + t" } }, { write = "map", to = "{t}.npy" } ] },
]
`

func TestWholeLanguage(t *testing.T) {
	p := newProject(t)
	p.options.Timeout = time.Minute
	s := p.last("\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n"))
	j, task := s.Job, p.task(s, 0)
	p.same([]any{j.Priority, j.Retries, j.Timeout, j.Devices, s.LateNames}, "[-2 3 1m0s [*nvidia*] true]")
	p.same(task.Defines, "#define BIG INFINITY\n#define N 6\n#define R 2.0\n#define SQ(x) ((x) * (x))\n#define T float\n")
	p.same(task.Options, "-cl-fast-relaxed-math -D K=3")
	p.same(j.Buffers[0].Values, "[1 2 3 4 5 count]")
	out := task.Buffers[1]
	p.same([]any{out.Header, out.Header.Pad, out.Write}, "[f16[2, 3] true a/2.npy]")
	args := j.Steps[0].Launch.Positional
	p.same([]any{args[0].Value, args[2].List[1].Value, args[3].Null, args[4].Local, args[5].Value, args[5].Reinterpret, *args[6].Sampler},
		"[map count true 4 out true {false clamp_to_edge nearest}]")
	p.same([]any{args[7].Fields["inner"].Fields["b"].List[1].Value, args[7].Fields["other"].Fields["c"].Value}, "[2 3]")
	p.same(j.Steps[1].For.Do[0].While.Do[0].Place, "step 2.1.1")

	var wire bytes.Buffer
	var received struct {
		Job  *Job
		Task *Task
	}
	sent := received
	sent.Job, sent.Task = j, task
	p.must(gob.NewEncoder(&wire).Encode(sent))
	p.must(gob.NewDecoder(&wire).Decode(&received))
	before, _ := json.Marshal(j.Steps)
	after, _ := json.Marshal(received.Job.Steps)
	p.same(string(after), string(before))
	sizes, err := received.Job.Scope(received.Task).Ints(nil, received.Job.Steps[0].Launch.Local)
	p.must(err)
	p.same(sizes, "[2 2]")
}

func TestSet(t *testing.T) {
	p := newProject(t)
	text := job("other") + job("a", "vars.count = 1", "each.i.range = [0, 'count']")
	p.options.Set = map[string]string{"count": "2 + 1"}
	p.same(p.last(text).Len, 3)
	p.options.Set = map[string]string{"cuont": "3"}
	_, err := p.parse(text)
	p.refused(err, "--set", `"count"`)
	p.options.Set = map[string]string{"count": "3 +"}
	_, err = p.parse(text)
	p.refused(err, "--set: count")
}

func TestSetWithBareText(t *testing.T) {
	p := newProject(t)
	for _, use := range []string{"buffers.in.read = '{path}'", "each.f.glob = '{path}'", "defines.P = '{path}'"} {
		for value, quoted := range map[string]string{"fast": "fast", "a/b.npy": "a/b.npy", "in/b.npy": "in/b.npy", "/my $x.npy": `/my \$x.npy`} {
			p.options.Set = map[string]string{"path": value}
			_, err := p.tryPlan(job("a", `vars.path = "'x.npy'"`, use))
			p.refused(err, `--set "path='`+quoted+`'"`)
		}
	}
}

func FuzzJobFile(f *testing.F) {
	f.Add(everything)
	f.Add(diamond)
	for text := range mistakes {
		f.Add(text)
	}
	p := newProject(f)
	p.options.Roots = []string{p.dir} // whatever paths the fuzzer makes up
	f.Fuzz(func(t *testing.T, text string) {
		list, err := p.parse(text)
		if err != nil {
			return
		}
		tasks := 1
		for _, j := range list {
			for _, a := range j.axes {
				if tasks *= max(a.length, 1); tasks > 1000 {
					return
				}
			}
		}
		plan, err := NewPlan(list, p.planned)
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, s := range plan.Sweeps {
			for i, name := range names(s) {
				if each := AppendEachJSON(nil, s.Each(i)); seen[name] || !json.Valid(each) {
					t.Errorf("task %s has a twin, or bad each values %s", name, each)
				}
				seen[name] = true
				_, _ = tryTask(s, i)
			}
		}
	})
}
