package plan_test

import (
	"os"
	"strings"
	"testing"

	"clbatch/jobs/internal/jobtest"
	"clbatch/jobs/plan"
)

func TestVariableThatOnlyEachUsesIsNoPartOfTheKey(t *testing.T) {
	const other = "code = 'kernel void k(int m) {}'\n"
	for lines, keyed := range map[string]bool{
		"": false,
		"code = 'kernel void k() { /* n */ } // n'":                                                 false,
		"code = 'kernel void k(int size) {}'\nstep = [{ kernel = 'k', global = 1, args = [3] }]":    false,
		"code = 'kernel void k(int size) {}'\nstep = [{ kernel = 'k', global = 1, args.size = 3 }]": false,
		other + "defines.T = '{t}'\neach.t = ['float']":                                             false,
		"code = 'kernel void k(int size) {}'":                                                       true,
		"code = '''kernel void k(int si\\\nze) {}'''":                                               true,
		"code = '''#define P(a, b) a##b\nkernel void k(int P(si, ze)) {}'''":                        true,
		other + "defines.m = 'size'":                                                                true,
		other + "options = ['-Dm=size']":                                                            true,
		other + "defines.m = 'si{t}'\neach.t = ['ze']":                                              true,
		other + "defines.m = '{t}'\nvars.t = \"'size'\"":                                            true,
		other + "defines.m = '{f.stem}'\neach.f = { glob = '*.npy' }":                               true,
		other + "vars.m = 'size + 1'":                                                               true,
		"code = 'kernel void k(int stop) {}'":                                                       true,
		"step = [{ kernel = 'k', global = 'stop' }]":                                                true,
		jobtest.Writes("{i}-{size}.npy"):                                                            true,
	} {
		p := jobtest.NewProject(t)
		p.Npy("x.npy", 1)
		text := jobtest.Job("a", "vars.size = 2\nvars.stop = 'size * 2'\neach.i = { range = [0, 'stop'] }", lines)
		short := p.Last(text)
		p.Options.Set = map[string]string{"size": "3"}
		long := p.Last(text)
		if changed := short.Key(short.NewTask(0)) != long.Key(long.NewTask(0)); changed != keyed {
			t.Errorf("with %q, the key changed: %v", lines, changed)
		}
		if short.FormerKey(short.NewTask(0)) == long.FormerKey(long.NewTask(0)) {
			t.Errorf("with %q, the former key lacks the variable", lines)
		}
	}
}

func TestOutputsForOtherValues(t *testing.T) {
	text := jobtest.Job("a", "vars = { gain = 1, tag = 'gain * 2', steps = 9, other = 0, round = 0 }", jobtest.Writes("{steps}.npy"),
		"step = [{ for = 't', range = [0, 'steps'], do = [{ write = 'out', to = 's{t}.npy' }, { write = 'out', to = './{tag}/{t}.npy' },",
		"{ set = { round = 'round + 1' } }, { write = 'out', to = 'r{round}.npy' }] }]")
	p := jobtest.NewProject(t)
	earlier := p.Last(text).Form.ID()
	for set, want := range map[string]string{"gain": "2/8.npy", "steps": "9.npy", "gain steps": "9.npy 2/8.npy", "gain other": "", "round": "", "": ""} {
		p.Options.Set = map[string]string{}
		for name := range strings.FieldsSeq(set) {
			p.Options.Set[name] = "5"
		}
		var kept []string
		for _, name := range []string{"9.npy", "s8.npy", "2/8.npy", "r9.npy", "x.csv"} {
			if p.Last(text).Form.ForOtherValue(earlier, name) {
				kept = append(kept, name)
			}
		}
		if got := strings.Join(kept, " "); got != want {
			t.Errorf("with %q set, %q are for other values, want %q", set, got, want)
		}
	}
}

func TestFormHasEachNamesAndUpstreamJobsButNoEachValues(t *testing.T) {
	text := jobtest.Job("a", "each.i = [1, 2]\nvars.v = 1", jobtest.Writes("{i}.npy")) + jobtest.Job("b", "each.k = [7]\nbuffers.in = { from = 'a.out' }")
	p := jobtest.NewProject(t)
	for change, same := range map[[2]string]bool{{"[1, 2]", "[3]"}: true, {"each.k", "each.m"}: false, {"v = 1", "v = 2"}: false} {
		if got := p.Last(strings.Replace(text, change[0], change[1], 1)).Form.ID() == p.Last(text).Form.ID(); got != same {
			t.Errorf("after %q, the form is the same: %v", change, got)
		}
	}
}

func TestFormOfAResultThatLeftTheSweepIsGuessed(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Npy("in/a.npy", 1)
	p.Npy("in/b,[\xff.npy", 1)
	sweep := func(code, lists string) *plan.Sweep {
		return p.Last(jobtest.Job("a", "code = 'kernel void k() {}"+code+"'\neach.f = { glob = 'in/*' }", lists))
	}
	wide := sweep("", "each.n = [1, 1, -2.0, 1e30]\neach.s = ['a', '3', 'x,y']\neach.t = [[1], { a = [0.5, 'b'], c = {} }]")
	p.Must(os.Remove(p.Path("in/b,[\xff.npy")))
	const narrow = "each.n = [0]\neach.s = ['z']\neach.t = [[]]"
	same, changed := sweep("", narrow).Form, sweep("// changed", narrow).Form
	for i := range wide.Len {
		name, key := wide.Name(i), wide.FormerKey(wide.NewTask(i)).Job
		if same.Guess(name, key) != same.ID() || changed.Guess(name, key) == changed.ID() {
			t.Errorf("%s is guessed wrong", name)
		}
	}
}
