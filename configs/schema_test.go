package configs

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"clbatch/jobs"
)

const schemaFile = "clbatch.schema.json"

// parse reads settings and jobs, as a run does.
func parse(t *testing.T, text string) error {
	c, err := load(t, text)
	if err == nil {
		_, err = c.Jobs(jobs.Options{})
	}
	return err
}

func withBuffer(keys string) string { return job("a", "buffers.b = { "+keys+" }") }

func withFile(keys string) string {
	return "[[job]]\nname = 'a'\ncommand = ['ls', '{b}']\nbuffers.b = { " + keys + " }"
}

func withStep(keys string) string {
	return "[[job]]\nname = 'a'\ncode = 'x'\nvars.n = 1\nbuffers = { a.read = 'a.npy', b.like = 'a' }\nstep = [{ " + keys + " }]"
}

func withArg(value string) string { return withStep("kernel = 'k', global = 1, args.p = " + value) }

// The parser lists the keys that it knows when it meets one that it does not.
func TestSchemaHasTheParsersKeys(t *testing.T) {
	type object struct{ Properties, Definitions map[string]json.RawMessage }
	decode := func(text []byte) (o object) {
		if err := json.Unmarshal(text, &o); err != nil {
			t.Fatal(err)
		}
		return o
	}
	text, err := os.ReadFile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	probes := map[string]string{
		"job": job("a", "zzz = 1"), "axis": job("a", "each.i.zzz = 1"), "buffer": withBuffer("zzz = 1"),
		"parts": job("a", "parts.zzz = 1"), "tune": job("a", "tune.zzz = 1"), "reduce": withBuffer("read = 'x.npy', reduce.zzz = 1"),
		"argument": withArg("{ zzz = 1 }"), "sampler": withArg("{ sampler.zzz = 1 }"),
		"launch": withStep("kernel = 1, zzz = 1"), "snapshot": withStep("write = 1, zzz = 1"),
	}
	for _, kind := range []string{"fill", "copy", "swap", "set", "print", "assert", "for", "while"} {
		probes[kind] = withStep(kind + " = 1, zzz = 1")
	}
	compare := func(name string, schema []byte, probe string) {
		inSchema := slices.Sorted(maps.Keys(decode(schema).Properties))
		if inSchema == nil {
			return
		}
		_, listed, _ := strings.Cut(fmt.Sprint(parse(t, probe)), "the keys here: ")
		if inParser := slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(listed, ")"), ", "))); !slices.Equal(inSchema, inParser) {
			t.Errorf("%s: the schema has %v, the parser %v", name, inSchema, inParser)
		}
	}
	compare("the top", text, "zzz = 1")
	for name, schema := range decode(text).Properties {
		compare(name, schema, name+".zzz = 1")
	}
	for name, schema := range decode(text).Definitions {
		compare(name, schema, probes[name])
	}
}

func TestSchemaAndParserJudgeAlike(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	judge := func(text string, good bool) {
		var document map[string]any
		if _, err := toml.Decode(text, &document); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		asJSON, _ := json.Marshal(document)
		instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(asJSON)))
		if bySchema, byParser := schema.Validate(instance), parse(t, text); (bySchema == nil) != good || (byParser == nil) != good {
			t.Errorf("%s\nthe schema says %v\nthe parser says %v", text, bySchema, byParser)
		}
	}
	for _, text := range append(manualExamples(t), allSettings,
		job("a", "needs = 'b'\npriority = -1\ntimeout = '1.5s'\nretries = 2\ndevices = ['*']\noptions = '-w'\ndefines = { A = 1, B = 'x' }"),
		job("a", "vars = { a = 1.5, b = [1, 'a'] }\neach = { i.range = [0, 4, 2], f = { glob = '*', follow = true }, c = [{ w = 1 }, 'x'] }"),
		"vars.n = 3\n"+job("a", "each = { s = { table = 's.csv', text = 'id' }, c.linspace = [0, 1, 'n'] }\nwhere = ['c < s.most']"),
		withBuffer("read = 'x.raw', type = 'u8', shape = 4, offset = 1, slice = [0, 1], cast = 'f32', expect = 'y.npy', rtol = 1, atol = 1"),
		withBuffer("read = 'x.csv', type = 'u8', columns = ['x', 0], header = false, empty_rows = 'skip'"),
		withFile("write = 'x.pdf'"), withFile("read = 'x', format = 'tif'"), withFile("from = 'up.out', gather = true, over = 'i'"),
		withBuffer("from = 'up.out', gather = true, pad = true, image = 'integer', write = 'y.npy'"),
		withBuffer("stack = '*.x', format = 'raw', byte_order = 'big', type = 'u16', shape = [2, 2], slice = [[], [0, 1]], reshape = [-1]"),
		withBuffer("read = 'x.npy', split = -1, halo = [1, 2], edge = 'wrap', write = 'y.npy', rtol = 1"),
		withBuffer("read = 'x.png', indices = true, split = 0, halo = 1, edge = 0.5"),
		withBuffer("read = 'x.npy', split = 0, reduce = 'mean', write = 'y.npy'"),
		job("a", "parts = { size = 2, total = '2 * 5', verify = false }\nbuffers.b = { type = 'u8', shape = 1, split = 0, write = 'y.npy' }"),
		withBuffer("read = 'x.npy', split = 0, reduce.kernel = 'k', write = 'y.npy'"),
		"[[job]]\nname = 'a'\nbuffers.b = { read = 'x.npy', write = 'y.tif' }",
		withBuffer("values = [[1], [2]], type = 'i8'"), withBuffer("type = 'f16', shape = [], fill = 1"),
		withStep("kernel = 'k', global = [1, 2], local = 1, offset = 0, if = true, args = ['a', [1, 2], { null = true }, { local = 4 }]"),
		withArg("{ buffer = 'a', reinterpret = true }"), withArg("{ fields.x = 1 }"), withArg("{ sampler = { filter = 'linear' } }"),
		withStep("for = 't', range = [0, 2], do = [{ swap = ['a', 'b'] }, { set.n = 2 }, { write = 'a', to = '{t}.npy' }]"),
		withStep("while = 'a[0]', limit = 9, do = [{ fill = 'a', value = 0, count = 1 }, { copy = 'a', to = 'b', to_start = 1 }]"),
	) {
		judge(text, true)
	}
	for _, text := range []string{
		"results = 1", "devices.use = 'x'", "log.level = 'x'", "limits.timeout = '30'", "limits.device_memory = '8'", "http.listen = 'x'",
		"cluster = { listen = ':1', url = 'x' }", "cluster.shared = 'x'", "[[job]]\nname = 'a'\ncode = 'x'",
		job("../a", ""), job("a", "retries = -1"), job("a", "vars.1 = 1"), job("a", "each.i = []"), job("a", "each.i = { range = [1] }"),
		job("a", "each.i = { range = [0, 1], follow = true }"), job("a", "defines.A = [1]"),
		"vars.1 = 1", job("a", "where = 1"), job("a", "each.c.linspace = [0, 1]"), job("a", "each.s.table = ''"), job("a", "each.s = { glob = '*', text = 'id' }"),
		withFile(""), withFile("read = 'x', write = 'y'"), withFile("read = 'x', cast = 'f32'"), job("a", "command = ['ls']"), withBuffer("write = 'x.npy'"),
		withBuffer(""), withBuffer("type = 'f32'"), withBuffer("type = 'float', shape = 1"), withBuffer("values = [1]"), withBuffer("from = 'x'"),
		withBuffer("read = 'x.npy', from = 'a.b'"), withBuffer("read = 'x.npy', fill = 1"), withBuffer("read = 'x.npy', gather = true"),
		withBuffer("read = 'x.npy', rtol = 1"), withBuffer("type = 'u8', shape = 1, cast = 'f32'"), withBuffer("read = 'x.npy', image = 'x'"),
		withBuffer("read = 'x.csv', columns = []"), withBuffer("read = 'x.csv', columns = [-1]"), withBuffer("read = 'x.csv', columns = ['']"),
		withBuffer("read = 'x.csv', header = 1"), withBuffer("read = 'x.csv', empty_rows = 'x'"), withBuffer("from = 'a.b', header = true"),
		withBuffer("read = 'x.npy', halo = 1"), withBuffer("read = 'x.npy', split = 32"), withBuffer("read = 'x.npy', split = 0, edge = 0"),
		withBuffer("read = 'x.npy', split = 0, halo = [1, 2, 3]"), withBuffer("from = 'b.x', gather = true, reduce = 'sum'"),
		withBuffer("read = 'x.npy', split = 0, reduce = 'x', write = 'y.npy'"), withBuffer("read = 'x.npy', split = 0, reduce = {}, write = 'y.npy'"),
		job("a", "parts = { total = 1, verify = 1 }"), "[[job]]\nname = 'a'\nstep = [{ kernel = 'k', global = 1 }]",
		withStep(""), withStep("kernel = 'k'"), withStep("kernel = 'k', global = []"), withStep("fill = 'a'"), withStep("swap = ['a', 'a']"),
		withStep("set = {}"), withStep("while = 1, do = [{ set.n = 1 }]"), withStep("for = 't', range = [0, 1], do = []"),
		withArg("[]"), withArg("{ null = false }"), withArg("{ reinterpret = true }"), withArg("{ local = 1, null = true }"), withArg("{ fields = {} }"),
	} {
		judge(text, false)
	}
}

var sourceKey = regexp.MustCompile(`(?m)^source += .*$`)

// manualExamples returns the whole files that the reference pages show, with no need of a source file.
func manualExamples(t *testing.T) (examples []string) {
	pages := []string{"README", "docs/job-files", "docs/long-tasks", "docs/pipelines", "docs/settings", "docs/sharing", "docs/splitting", "docs/sweeps", "docs/tuning"}
	for _, page := range pages {
		text, err := os.ReadFile("../" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			examples = append(examples, sourceKey.ReplaceAllString(block[1], "code = 'x'"))
		}
	}
	return examples
}
