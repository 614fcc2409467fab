package jobs

import (
	"fmt"
	"math/rand"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTaskOrderAndNames(t *testing.T) {
	p := newProject(t)
	p.same(names(p.last(job("a"))), "[a]")
	p.same(names(p.last(job("a", "each.z.range = [4, 0, -3]", "each.g = [2.0, 2.0]"))),
		"[a[g=2.0,z=4] a[g=2.0#2,z=4] a[g=2.0,z=1] a[g=2.0#2,z=1]]")
	s := p.last(job("a", `each.v = [1, "1", "1#2", "a\nb", { w = [1, nan] }]`))
	p.same(names(s), `[a[v=1] a[v=1#2] a[v="1#2"] a[v="a\nb"] a[v={w=[1,nan]}]]`)
	p.same(string(AppendEachJSON(nil, s.Each(4))), `{"v":{"w":[1,"nan"]}}`)
}

func TestGlobs(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"f10.npy", "f9.npy", "f09.npy", ".f1.npy", "note.txt", "d.npy/f2.npy", "d.npy/e/f3.npy", ".git/f4.npy"} {
		p.put("in/"+name, "")
	}
	p.must(os.Symlink(".", p.path("in/loop")))
	p.must(os.Symlink("f9.npy", p.path("in/link.npy")))
	for pattern, want := range map[string]string{
		"in/*.npy":            "[./f09 ./f9 ./f10 ./link]",
		"./in/**/f?.npy":      "[d.npy/e/f3 d.npy/f2 ./f9]",
		"**/d.npy/**/**":      "[in/d.npy/e/f3 in/d.npy/f2]",
		"in/.*.{{npy,txt}}":   "[./.f1]",
		"in/l*/note.txt":      "[loop/note]",
		"../*/in/d.npy/*.npy": "[données [1]/in/d.npy/f2]",
	} {
		s := p.last(job("a", fmt.Sprintf("each.f.glob = %q", pattern), "buffers.b.read = '{f}'"))
		var got []string
		for i := range s.Len {
			task, _, err := s.Identify(i)
			p.must(err)
			dir, _ := task.Each[0].Value.Member("dir")
			stem, _ := task.Each[0].Value.Member("stem")
			got = append(got, dir.String()+"/"+stem.String())
		}
		p.same(got, want)
	}
}

func TestGlobsFollowLinksToEachFolderOnce(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"in/day1/a.npy", "disk/day2/b.npy", "disk/day3/c.npy", "other.npy"} {
		p.put(name, "")
	}
	for link, target := range map[string]string{
		"in/all-latest": "day1", "in/day2": "../disk/day2", "in/day2-again": "../disk/day2", "in/up": "..", "in/gone": "nowhere",
		"disk/day2/next": "../day3", "disk/day3/back": "../day2",
	} {
		p.must(os.Symlink(target, p.path(link)))
	}
	text := job("a", "each.f.glob = 'in/**/*.npy'")
	p.same(names(p.last(text)), "[a[f=in/day1/a.npy] a[f=in/day2/b.npy] a[f=in/day2/next/c.npy]]")
	p.options.Roots = []string{p.path("in")}
	_, err := p.tryPlan(text)
	p.refused(err, "may read")
}

func TestAGlobOfOnlyFolders(t *testing.T) {
	p := newProject(t)
	p.put("in/day10/a.npy", "")
	p.put("in/day9/a.npy", "")
	for _, pattern := range []string{"in/*", "in/day*/", "in/day9"} {
		_, err := p.tryPlan(job("a", fmt.Sprintf("each.f.glob = %q", pattern)))
		p.refused(err, "only folders such as in/day9", "add /*")
	}
}

func TestNaturalOrderInParallel(t *testing.T) {
	var want []string
	for i := range 5 * leastShare {
		want = append(want, fmt.Sprintf("run%d/f%d.npy", i/150, i%150))
	}
	got := slices.Clone(want)
	rand.New(rand.NewSource(1)).Shuffle(len(got), func(i, j int) { got[i], got[j] = got[j], got[i] })
	if sortOn(4, got, naturalOrder); !slices.Equal(got, want) {
		t.Errorf("sorted as %v…", got[:20])
	}
}

func TestFollow(t *testing.T) {
	p := newProject(t)
	text := job("up", "each.f = { glob = 'in/*.npy', follow = true }", writes("{f.name}")) + buffers("from = 'up.out', gather = true")
	_, err := p.tryPlan(text)
	p.refused(err, "matches no file")
	p.planned.Following = true
	p.same(p.last(text).Len, 0)

	p.npy("in/whole.npy")
	p.npy("in/half.npy")
	p.planned.Ready = func(path string) bool { return path == p.path("in/whole.npy") }
	s := p.last(text)
	up := s.plan.Sweeps[0]
	p.same([]any{s.Len, names(up), up.Follows}, "[1 [up[f=in/whole.npy]] true]")
	matches, err := Glob("/", up.FollowGlobs()[0])
	p.must(err)
	p.same(len(matches), 2)
}

var diamond = job("end", "each.k = [1, 2]", "needs = 'left'", "buffers = { l.from = 'left.out', r.from = 'right.out' }") +
	job("left", "each.x = ['a', 'b']", "buffers.out = { from = 'top.out', write = '{i}{x}.npy' }") +
	job("right", "each.i = [2, 7, 1]", writes("{i}.npy")) +
	job("top", "each.i.range = [0, 3]", writes("{i}.npy"))

func TestJoin(t *testing.T) {
	p := newProject(t)
	s := p.last(diamond)
	p.same(names(s)[:5], "[end[i=1,k=1,x=a] end[i=1,k=2,x=a] end[i=1,k=1,x=b] end[i=1,k=2,x=b] end[i=2,k=1,x=a]]")
	p.same(s.From, "[{1 [2 2 3 3 4 4 5 5]} {2 [2 2 2 2 0 0 0 0]}]")
	p.same(s.After, "[1]")

	p.same(p.last(strings.Replace(diamond, "each.i = [2, 7, 1]\n"+writes("{i}.npy"), "each.j = [2, 7]\n"+writes("{j}.npy"), 1)).Len, 6*2*2)
	_, err := p.tryPlan(strings.Replace(diamond, "[2, 7, 1]", "[7]", 1))
	p.refused(err, `job "end"`, `["i"]`)
}

func TestInheritedPathsHoldFromAnotherFolder(t *testing.T) {
	p := newProject(t)
	p.npy("in/d/x.npy", 2)
	p.npy("results/up/x.npy", 2, 3)
	p.put("more/down.toml", job("down", "buffers = { a.from = 'up.out', b = { read = '{f}', write = '{f.dir}/{f.name}' } }"))
	list, err := ParseConfig(p.path("c.toml"), []byte(job("up", "each.f.glob = 'in/**'", writes("{f.name}"))), []string{p.path("more/down.toml")}, Options{})
	p.must(err)
	plan, err := NewPlan(list, p.planned)
	p.must(err)
	b := p.task(plan.Sweeps[1], 0).Buffers[1]
	p.same([]string{b.Inputs[0].Path, b.Write}, []string{p.path("in/d/x.npy"), "d/x.npy"})
}

func TestOutputsBehindLinksAreSeen(t *testing.T) {
	p := newProject(t)
	p.must(os.Symlink("results/up", p.path("folder")))
	p.must(os.Symlink("results/up/y.npy", p.path("file.npy")))
	for _, line := range []string{"buffers.b.read = 'folder/y.npy'", "buffers.b.read = 'file.npy'", "each.f.glob = 'folder/*'", "each.f.glob = '*.npy'"} {
		_, err := p.tryPlan(job("up", writes("y.npy")) + job("a", line))
		p.refused(err, "from")
	}
}

func TestWhatIsNotACollision(t *testing.T) {
	p := newProject(t)
	p.npy("results/up/old.npy")
	p.last(job("up", writes("y.npy")) + job("a", "each.f.glob = 'results/up/o*'", "buffers.b.read = '{f}'", writes("y.npy")))
	p.last(job("a", buffer, "each.i = [0, 1]", "step = [{ write = 'b', to = 'first.npy', if = 'i == 0' }]"))
	p.last(job("a", buffer, "each.i = [0, 1]", "step = [{ for = 't', range = [0, 'i'], do = [{ write = 'b', to = '{t}.npy' }] }]"))
	p.last(job("a", buffer, "each.i = [0, 1]", "vars.n = 0", "step = [{ set.n = 'i' }, { write = 'b', to = '{n}.npy' }]"))
}

func TestCollisionAmongManyTasks(t *testing.T) {
	p := newProject(t)
	_, err := p.tryPlan(job("a", "each.i.range = [0, 10000]", writes("{i % 9999}.npy")))
	p.refused(err, "a[i=0]", "a[i=9999]")
}

func manyFiles(b *testing.B, count int) (*project, string) {
	p := newProject(b)
	p.npy("seed.npy", 32, 32)
	p.must(os.Mkdir(p.path("in"), 0o777))
	for i := range count {
		if name := fmt.Sprintf("in/frame%d.npy", i); os.Link(p.path("seed.npy"), p.path(name)) != nil {
			p.npy(name, 32, 32) // the seed has as many links as it can
			p.must(os.Remove(p.path("seed.npy")))
			p.npy("seed.npy", 32, 32)
		}
	}
	return p, job("a", "each.f.glob = 'in/*.npy'", "buffers = { in.read = '{f}', out = { like = 'in', write = '{f.name}' } }")
}

func BenchmarkManyFiles(b *testing.B) {
	p, text := manyFiles(b, 200_000)
	s := p.last(text)
	b.Run("NewPlan", func(b *testing.B) {
		for b.Loop() {
			p.last(text)
		}
	})
	b.Run("Identify", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			if _, _, err := s.Identify(i % s.Len); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("IdentifyAndResolve", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			if _, err := tryTask(s, i%s.Len); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestLimitOnAllTasks(t *testing.T) {
	p := newProject(t)
	var text string
	for _, name := range strings.Fields("a b c d e f") {
		text += job(name, "each.i.range = [0, 1e7]")
	}
	_, err := p.tryPlan(text)
	p.refused(err, `job "f"`, "limit")
}
