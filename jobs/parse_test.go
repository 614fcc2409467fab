package jobs_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"clbatch/jobs"
	"clbatch/jobs/internal/jobtest"
	"clbatch/jobs/plan"
)

func step(text string) string {
	return jobtest.Job("a", jobtest.Buffer, "vars.n = 1", "step = [{ "+text+" }]")
}

// mistakes are refused before anything runs, with a message that has the words given.
var mistakes = map[string][]string{
	"":                                                                      {"no [[job]]"},
	"results = 'x'\n" + jobtest.Job("a"):                                    {`"results"`, "settings"},
	"[job]\nname = 'a'":                                                     {"[[double brackets]]"},
	"[[job]]\ncode = 'x'":                                                   {"job 1", `"name" is required`},
	jobtest.Job("../up"):                                                    {"folder"},
	jobtest.Job("a") + jobtest.Job("a"):                                     {"already"},
	jobtest.Job("a", "Retries = 1"):                                         {`job "a"`, `did you mean "retries"`},
	jobtest.Job("a", "retries = -1"):                                        {"retries", "-1"},
	jobtest.Job("a", "timeout = 30"):                                        {"timeout", "unit"},
	jobtest.Job("a", "devices = ['[']"):                                     {"glob"},
	jobtest.Job("a", "source = []"):                                         {"source", "code"},
	jobtest.Job("a", "step = []"):                                           {"at least one step"},
	"[[job]]\nname = 'a'\nbuffers.b = { read = 'x.npy' }":                   {"does nothing"},
	jobtest.Job("a", "parts.size = 4"):                                      {"nothing says what to cut"},
	jobtest.Job("a", "parts.total = 4", "vars.part = 1"):                    {`"part" names the part`},
	jobtest.Job("a", "parts.total = 4", "vars.x = 'part.low'"):              {`"lo"`},
	jobtest.Job("a", "buffers.b = { read = 'x.npy', halo = 1 }"):            {"only with split"},
	jobtest.Job("a", "buffers.b = { read = 'x.npy', split = 0, edge = 0 }"): {"give a halo"},
	jobtest.Job("a", "buffers.b = { read = 'x.npy', split = 0, halo = 1, edge = 'zero' }"): {`"nearest"`},
	jobtest.Job("a", "parts.total = 4", "buffers.b = { read = 'x.npy', write = 'y.npy' }"): {"split to join", "reduce to merge"},
	jobtest.Job("a", "vars.2x = 1"):                                                   {`"2x"`},
	jobtest.Job("a", "vars = { x = 'y', y = 'x' }"):                                   {"x -> y -> x"},
	jobtest.Job("a", "vars.b = 1", jobtest.Buffer):                                    {"already a variable"},
	jobtest.Job("a", "vars.x = 'b[0]'", jobtest.Buffer):                               {"only a step"},
	jobtest.Job("a", "vars.x = 'b.sise'", jobtest.Buffer):                             {`"size"`},
	jobtest.Job("a", "vars.n = 'b.size'", "buffers.b = { type = 'u8', shape = 'n' }"): {"n -> b -> n"},

	jobtest.Job("a", `defines.X = "1\n#include <x>"`):                    {"one line"},
	jobtest.Job("a", `defines.X = '1 \'`):                                {"one line"},
	jobtest.Job("a", `defines."A B" = 1`):                                {"macro"},
	jobtest.Job("a", "defines.X = '{wdth}'", "vars.width = 1"):           {"defines: X", `"width"`},
	jobtest.Job("a", "options = '-w -include x.h'"):                      {"-include", "refused"},
	jobtest.Job("a", "options = '@x'"):                                   {"refused"},
	jobtest.Job("a", "options = '-Wp,-include,x.h'"):                     {"refused"},
	jobtest.Job("a", `options = '-DX="a -include x.h"'`):                 {"defines"},
	jobtest.Job("a", "each.i = []"):                                      {"empty"},
	jobtest.Job("a", "each.i = 3"):                                       {"a list"},
	jobtest.Job("a", "each.i = [2020-01-01]"):                            {"a number"},
	jobtest.Job("a", "each.i.range = [3, 3]"):                            {"empty"},
	jobtest.Job("a", "each.i.range = [0, 3, 0]"):                         {"step is 0"},
	jobtest.Job("a", "each.i.range = [0, 1, 0.1]"):                       {"whole"},
	jobtest.Job("a", "each.i.range = [0, 'b.size']", jobtest.Buffer):     {"before they have buffers"},
	jobtest.Job("a", "each.i.range = [0, 9000000000000000000]"):          {"limit"},
	jobtest.Job("a", "each.i.range = [0, 1e6]\neach.j.range = [0, 11]"):  {"limit"},
	jobtest.Job("a", "each.i = { range = [0, 1], follow = true }"):       {"glob"},
	jobtest.Job("a", "each.f.glob = '[a'"):                               {"valid glob"},
	jobtest.Job("a", "each.f.glob = '*'", jobtest.Writes("{f.stm}.npy")): {"f.stm"},
	jobtest.Job("a", "each.c = [{ width = 1 }]", "vars.x = 'c.widht'"):   {`"width"`},

	jobtest.Buffers("type = 'f32'"):                        {`buffer "b"`, "starts from"},
	jobtest.Buffers("type = 'int8', shape = 1"):            {`"i8"`},
	jobtest.Buffers("read = 'x.npy', like = 'b'"):          {"together"},
	jobtest.Buffers("read = 'x.npy', fill = 1"):            {"fill", "only"},
	jobtest.Buffers("read = 'x.npy', rtol = 1"):            {"expect"},
	jobtest.Buffers("read = 'x.npy', slice = [1]"):         {"[lo, hi]"},
	jobtest.Buffers("read = 'x.xls'"):                      {".xls"},
	jobtest.Buffers(`read = "C:\temp.npy"`):                {"control character"},
	jobtest.Buffers("like = 'b'"):                          {"b -> b"},
	jobtest.Buffers("values = [1]"):                        {`"type"`},
	jobtest.Buffers("values = [[1], [2, 3]], type = 'u8'"): {"rows"},
	jobtest.Buffers("from = 'a'"):                          {"job.buffer"},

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

	jobtest.Job("a", "needs = 'b'") + jobtest.Job("b", "needs = 'c'") + jobtest.Job("c", "needs = 'a'"): {"a -> b -> c -> a"},
	jobtest.Job("a", "source = ["+strings.Repeat("'a.cl',", 1025)+"]"):                                  {"source", "limit"},
	jobtest.Job("clean") + jobtest.Job("b", "needs = 'claen'"):                                          {`"clean"`},
	jobtest.Job("up", jobtest.Writes("x.npy")) + jobtest.Buffers("from = 'up.ou'"):                      {`"out"`},
	jobtest.Job("up", "each.b = [1]", jobtest.Writes("x.npy")) + jobtest.Buffers("from = 'up.out'"):     {"inherited"},

	jobtest.Job("a", "each.gain = [1, 2]", jobtest.Writes("y.npy")):                                                                       {"a[gain=1]", "a[gain=2]", "y.npy", "{gain}"},
	jobtest.Job("a", "each.d = ['x', 'x/../x']", jobtest.Writes("{d}/y.npy")):                                                             {"both write"},
	jobtest.Job("a", "each.d = ['..']", jobtest.Writes("{d}/y.npy")):                                                                      {"outside"},
	jobtest.Job("a", jobtest.Writes("/tmp/y.npy")):                                                                                        {"outside"},
	jobtest.Job("a", jobtest.Writes(".staging/y.npy")):                                                                                    {"itself"},
	jobtest.Job("a", jobtest.Writes("y.jpg")):                                                                                             {".jpg"},
	step("write = 'b', to = '../{b[0]}.npy'"):                                                                                             {"outside"},
	jobtest.Job("a", "buffers.b = { read = 'results/a/x.npy', write = 'x.npy' }"):                                                         {"both an input and an output"},
	jobtest.Job("up", jobtest.Writes("y.npy")) + jobtest.Buffers("read = 'results/up/y.npy'"):                                             {`from = "up.`},
	jobtest.Job("up", jobtest.Writes("y.npy")) + jobtest.Buffers("read = 'x.npy', expect = 'results/up/y.npy'"):                           {"expect", "from"},
	jobtest.Job("a", "each.f.glob = 'results/up/*.npy'") + jobtest.Job("up", jobtest.Writes("y.npy")):                                     {"from"},
	jobtest.Job("a", "each.f.glob = '**/*.npy'") + jobtest.Job("up", jobtest.Writes("d/y.npy")):                                           {"from"},
	step("write = 'b', to = 'u{b[0]}.npy'") + jobtest.Job("z", "buffers.b.read = 'results/a/u7.npy'"):                                     {"from"},
	jobtest.Job("a", jobtest.Buffer, "each.i = [1, 2]", "step = [{ for = 't', range = [3, 9], do = [{ write = 'b', to = '{t}.npy' }] }]"): {"step 1.1", "3.npy"},
}

func TestMistakes(t *testing.T) {
	p := jobtest.NewProject(t)
	for text, words := range mistakes {
		_, err := p.TryPlan(text)
		p.Refused(err, append([]string{"jobs.toml"}, words...)...)
	}
}

func TestKeysWithNoEffectAreRefused(t *testing.T) {
	const (
		loop     = "step = [{ for = 't', range = [0, 2], if = 0, do = [{ kernel = 'k', global = 1 }] }]"
		skip     = "unmatched = 'skip'"
		expects  = "buffers.b = { read = 'x.npy', expect = 'y.npy' }"
		stepless = "[[job]]\nname = 'a'\n"
		merges   = stepless + "code = 'x'\nbuffers.b = { read = 'x.npy', split = 0, reduce.kernel = 'k', write = 'y.npy' }\n"
	)
	p := jobtest.NewProject(t)
	p.Options.Checkpoint = time.Minute // a default is for the jobs that can use it
	for _, c := range []struct{ text, refusal string }{
		{jobtest.Job("a"), ""},
		{jobtest.Job("a", "checkpoint = '1m'", loop), ""},
		{jobtest.Job("a", "checkpoint = '1m'"), "checkpoint: "},
		{merges + "checkpoint = '1m'", "checkpoint: "},
		{merges + "timeout = '1m'", ""},
		{merges + "tune.over.N = [1, 2]", "tune: "},
		{jobtest.Job("a", skip, "buffers = { x.from = 'b.x', y.from = 'c.x' }"), ""},
		{jobtest.Job("a", skip, "buffers = { x.from = 'b.x', y = { from = 'b.x', reduce = 'sum', over = 'i' } }"), ""},
		{jobtest.Job("a", skip, "buffers.x.from = 'b.x'", "each.f.glob = '{d}/*'"), ""},
		{jobtest.Job("a", skip), "unmatched: "},
		{jobtest.Job("a", skip, "buffers = { x.from = 'b.x', y.from = 'b.y', z = { from = 'c.x', gather = true } }"), "unmatched: "},
		{jobtest.Job("a", skip, `vars.d = "'in'"`, "each.f.glob = '{d}/*'"), "unmatched: "},
		{stepless + "command = ['ls']\n" + skip, "unmatched: "},
		{stepless + "buffers.b = { read = 'x.npy', write = 'y.npy', image = 'integer' }", "image: "},
		{merges + "buffers.c = { read = 'x.npy', image = 'integer' }", "image: "},
		{stepless + "buffers.b = { read = 'x.npy', write = 'y.npy', pad = true }", "pad: "},
		{stepless + "buffers.b = { from = 'b.x', reduce = 'sum', write = 'y.npy', pad = true }", "pad: "},
		{stepless + "code = 'x'\nbuffers.b = { from = 'b.x', reduce.kernel = 'k', write = 'y.npy', pad = true }", ""},
		{stepless + "parts.verify = true\nbuffers.b = { read = 'x.npy', split = 0, write = 'y.npy' }", "verify: "},
		{jobtest.Job("a", "parts.verify = true", "buffers.b = { read = 'x.npy', split = 0, reduce = 'sum', write = 'y.npy' }"), "verify: "},
		{jobtest.Job("a", "parts.verify = false", "buffers.b = { read = 'x.npy', split = 0 }"), "verify: "},
		{jobtest.Job("a", "parts.verify = false", "buffers.b = { read = 'x.npy', split = 0 }") + jobtest.Job("b", "buffers.x.from = 'a.b'"), ""},
		{jobtest.Buffers("read = 'x.npy', split = 0, rtol = 1, write = 'y.npy'"), ""},
		{jobtest.Buffers("read = 'x.npy', split = 0, rtol = 1"), "rtol and atol"},
		{jobtest.Job("a", "tune = { over.N = [1, 2], atol = 1 }", expects, jobtest.Writes("z.npy")), ""},
		{jobtest.Job("a", "tune = { over.N = [1, 2], atol = 1 }", "buffers.b = { read = 'x.npy', split = 0, expect = 'y.npy' }"), ""},
		{jobtest.Job("a", "tune = { over.N = [1, 2], atol = 1 }", expects), "tune: rtol and atol"},
	} {
		if _, err := p.Parse(c.text); c.refusal == "" && err != nil || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s\ngot %v, want %q", c.text, err, c.refusal)
		}
	}
}

func TestMissingFilesAreErrNotExist(t *testing.T) {
	p := jobtest.NewProject(t)
	for _, line := range []string{"source = 'late.cl'", "each.f.glob = 'late/*.npy'", "include = 'late'"} {
		if _, err := p.TryPlan(jobtest.Job("a", line)); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "late") {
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
	p := jobtest.NewProject(t)
	p.Options.Timeout = time.Minute
	s := p.Last("\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n"))
	j, task := s.Job, p.Task(s, 0)
	p.Same([]any{j.Priority, j.Retries, j.Timeout, j.Devices, s.LateNames}, "[-2 3 1m0s [*nvidia*] true]")
	p.Same(task.Defines, "#define BIG INFINITY\n#define N 6\n#define R 2.0\n#define SQ(x) ((x) * (x))\n#define T float\n")
	p.Same(task.Options, "-cl-fast-relaxed-math -D K=3")
	p.Same(j.Buffers[0].Values, "[1 2 3 4 5 count]")
	out := task.Buffers[1]
	p.Same([]any{out.Header, out.Header.Pad, out.Write}, "[f16[2, 3] true a/2.npy]")
	args := j.Steps[0].Launch.Positional
	p.Same([]any{args[0].Value, args[2].List[1].Value, args[3].Null, args[4].Local, args[5].Value, args[5].Reinterpret, *args[6].Sampler},
		"[map count true 4 out true {false clamp_to_edge nearest}]")
	p.Same([]any{args[7].Fields["inner"].Fields["b"].List[1].Value, args[7].Fields["other"].Fields["c"].Value}, "[2 3]")
	p.Same(j.Steps[1].For.Do[0].While.Do[0].Place, "step 2.1.1")

	var wire bytes.Buffer
	var received struct {
		Job  *jobs.Job
		Task *jobs.Task
	}
	sent := received
	sent.Job, sent.Task = j, task
	p.Must(gob.NewEncoder(&wire).Encode(sent))
	p.Must(gob.NewDecoder(&wire).Decode(&received))
	before, _ := json.Marshal(j.Steps)
	after, _ := json.Marshal(received.Job.Steps)
	p.Same(string(after), string(before))
	sizes, err := received.Job.Scope(received.Task).Ints(nil, received.Job.Steps[0].Launch.Local)
	p.Must(err)
	p.Same(sizes, "[2 2]")
}

func TestSet(t *testing.T) {
	p := jobtest.NewProject(t)
	text := jobtest.Job("other") + jobtest.Job("a", "vars.count = 1", "each.i.range = [0, 'count']")
	p.Options.Set = map[string]string{"count": "2 + 1"}
	p.Same(p.Last(text).Len, 3)
	p.Options.Set = map[string]string{"cuont": "3"}
	_, err := p.Parse(text)
	p.Refused(err, "--set", `"count"`)
	p.Options.Set = map[string]string{"count": "3 +"}
	_, err = p.Parse(text)
	p.Refused(err, "--set: count")
}

func TestSetWithBareText(t *testing.T) {
	p := jobtest.NewProject(t)
	for _, use := range []string{"buffers.in.read = '{path}'", "each.f.glob = '{path}'", "defines.P = '{path}'"} {
		for value, quoted := range map[string]string{"fast": "fast", "a/b.npy": "a/b.npy", "in/b.npy": "in/b.npy", "/my $x.npy": `/my \$x.npy`} {
			p.Options.Set = map[string]string{"path": value}
			_, err := p.TryPlan(jobtest.Job("a", `vars.path = "'x.npy'"`, use))
			p.Refused(err, `--set "path='`+quoted+`'"`)
		}
	}
}

func FuzzJobFile(f *testing.F) {
	f.Add(everything)
	f.Add(jobtest.Job("up", "each.i = [1, 2]", jobtest.Writes("{i}.npy")) + jobtest.Buffers("from = 'up.out'"))
	for text := range mistakes {
		f.Add(text)
	}
	p := jobtest.NewProject(f)
	p.Options.Roots = []string{p.Dir} // whatever paths the fuzzer makes up
	f.Fuzz(func(t *testing.T, text string) {
		list, err := p.Parse(text)
		if err != nil {
			return
		}
		tasks := 1
		for _, j := range list {
			for _, a := range j.Axes() {
				_, _, count, err := a.Steps(j.ScopeBeforeInputs(nil))
				if a.Linspace != nil {
					count = 100
				}
				tasks *= max(len(a.Values), int(min(count, 1001)), 1)
				if tasks > 1000 || err != nil {
					return
				}
			}
		}
		planned, err := plan.New(list, p.Planned)
		if err != nil {
			return
		}
		seen := map[string]bool{}
		for _, s := range planned.Sweeps {
			for i, name := range jobtest.Names(s) {
				if each := jobs.AppendEachJSON(nil, s.Each(i)); seen[name] || !json.Valid(each) {
					t.Errorf("task %s has a twin, or bad each values %s", name, each)
				}
				seen[name] = true
				_, _ = jobtest.TryTask(s, i)
			}
		}
	})
}
