package plan_test

import (
	"os"
	"path/filepath"
	"testing"

	"clbatch/jobs/internal/jobtest"
)

func link(p *jobtest.Project, name, target string) {
	p.Must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o777))
	p.Must(os.Symlink(target, p.Path(name)))
}

func TestOutputsBehindLinksAreRefused(t *testing.T) {
	const each = "each.i.range = [0, 50]\n"
	for _, c := range []struct{ name, target, lines string }{
		{"folder", "results/up", "buffers.b.read = 'folder/y.npy'"},
		{"folder", "results/up", "each.f.glob = 'folder/*'"},
		{"file.npy", "results/up/y.npy", "buffers.b.read = 'file.npy'"},
		{"file.npy", "results/up/y.npy", "each.f.glob = '*.npy'"},
		{"in/0.npy", "../results/up/y.npy", each + "buffers.b.read = 'in/{i}.npy'"},
		{"in/49.npy", "../results/up/y.npy", each + "buffers.b.read = 'in/{i}.npy'"},
		{"in/49.npy", "../results/up/y.npy", each + "buffers.b = { read = 'x.npy', expect = 'in/{i}.npy' }"},
		{"in/49.npy", "../hop.npy", each + "buffers.b.read = 'in/{i}.npy'"},
		{"in/49.npy", "../near/../up/y.npy", each + "buffers.b.read = 'in/{i}.npy'"},
		{"in/49", "../results/up", each + "buffers.b.read = 'in/{i}/y.npy'"},
		{"in/x.raw", "../results/up/y.npy", "each.f.glob = 'in/*.npy'\nbuffers.b.read = 'in/{f.stem}.raw'"},
		{"in/latest", "../results/up", "each.f.glob = 'in/*/*.npy'"},
		{"in/latest", "../results", "each.f.glob = 'in/**/*.npy'"},
		{"results/up/sub", "../../far", "buffers.b.read = 'far/z.npy'"},
		{"results/up/sub", "../../far", "buffers.b.read = 'results/up/sub/z.npy'"},
		{"results/up/sub", "../../far", "each.f.glob = 'far/*.npy'"},
	} {
		t.Run(c.lines, func(t *testing.T) {
			p := jobtest.NewProject(t)
			p.Npy("in/x.npy")
			link(p, c.name, c.target)
			link(p, "hop.npy", "results/up/y.npy")
			link(p, "near", "results/other")
			up := jobtest.Job("up", jobtest.Writes("y.npy"), "buffers.z = { like = 'out', write = 'sub/z.npy' }")
			_, err := p.TryPlan(up + jobtest.Job("a", c.lines))
			p.Refused(err, `from = "up.`)

			p.Npy("results/up/y.npy")
			p.Npy("far/z.npy")
			_, err = p.TryPlan(up + jobtest.Job("a", c.lines))
			p.Refused(err, `from = "up.`)
		})
	}
}

func TestALinkThatAnOutputWillReplaceIsRefused(t *testing.T) {
	p := jobtest.NewProject(t)
	link(p, "results/up/y.npy", "../../x.npy")
	_, err := p.TryPlan(jobtest.Job("up", jobtest.Writes("y.npy")) + jobtest.Buffers("read = 'results/up/y.npy'"))
	p.Refused(err, `from = "up.`)
}

func TestAPathThatNeedsAShapeIsCheckedWhenItIsKnown(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Npy("x.npy", 3)
	p.Npy("results/up/3.npy", 3)
	link(p, "in/3.npy", "../results/up/3.npy")
	for _, keys := range []string{"read = 'in/{a.size}.npy'", "read = 'results/up/{a.size}.npy'", "like = 'a', expect = 'in/{a.size}.npy'"} {
		reader := jobtest.Job("a", "buffers.a.read = 'x.npy'", "buffers.b = { "+keys+" }")
		_, err := jobtest.TryTask(p.Last(jobtest.Job("up", jobtest.Writes("3.npy"))+reader), 0)
		p.Refused(err, `buffer "b"`, `from = "up.`)
		p.Task(p.Last(jobtest.Job("up", jobtest.Writes("4.npy"))+reader), 0)
	}
}

func TestOtherLinksAreRead(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Npy("results/up/old.npy", 3)
	link(p, "in/0.npy", "../results/up/old.npy")
	link(p, "in/1.npy", "1.npy")
	link(p, "in/folder", "../results/up")
	s := p.Last(jobtest.Job("up", jobtest.Writes("y.npy")) + jobtest.Job("a", "each.f.glob = 'in/**/[01o]*'", "buffers.b.read = '{f}'"))
	p.Same(jobtest.Names(s), "[a[f=in/0.npy] a[f=in/1.npy] a[f=in/folder/old.npy]]")
	p.Same(p.Task(s, 0).Buffers[0].Header, "f32[3]")
}
