package plan_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"clbatch/internal/task"
	"clbatch/jobs/internal/jobtest"
	"clbatch/jobs/plan"
)

// lab has random jobs that follow files, and changes those at random.
type lab struct {
	*jobtest.Project
	*rand.Rand
	text  string
	named map[string]bool // the files that a plan has read or matched
	clock int64
}

var labFiles = []string{"p/1.x", "p/2.x", "p/10.x", "p/d/1.x", "p/d/e/3.x", "q/1.x", "q/2.x", "p/1.side", "p/2.side", "dark"}

func (l *lab) pick(choices ...string) string { return choices[l.IntN(len(choices))] }

func (l *lab) job(n int) string {
	earlier := func() string { return fmt.Sprintf("'j%d.out'", l.IntN(n)) }
	lines := []string{l.pick("", "", "", "buffers.dark.read = 'dark'"), l.pick("", "", fmt.Sprintf("each.i%d = [0, 1]", n))}
	if n == 0 || l.IntN(3) == 0 {
		name := l.pick("f", "f", fmt.Sprint("g", n))
		lines = append(lines,
			fmt.Sprintf("each.%s = { glob = %q, follow = %t }", name, l.pick("p/*.x", "p/**/*.x", "q/*.x", "*/1.x"), n == 0 || l.IntN(4) > 0),
			fmt.Sprintf("buffers.own.read = %q", l.pick("{"+name+"}", "p/{"+name+".stem}.side")))
	} else if l.IntN(4) > 0 {
		one, two := earlier(), earlier()
		lines = append(lines, "buffers.one.from = "+one)
		if l.IntN(3) > 0 {
			lines = append(lines, "buffers.two.from = "+two)
			if one != two {
				lines = append(lines, l.pick("", "unmatched = 'skip'"))
			}
		}
	}
	lines = append(lines, l.pick("", "", "", "where = 'f.stem != \"2\"'", "where = 'f.index != 1'", "vars.n = 'f.index'",
		fmt.Sprintf("each.m%d = { glob = 'q/{f.stem}*' }", n), fmt.Sprintf("each.k%d = { range = [0, 'int(f.stem) %% 3'] }", n),
		fmt.Sprintf("each.d%d = ['p', 'q']\neach.m%[1]d = { glob = '{d%[1]d}/*.x', follow = true }", n)))
	if n > 0 && l.IntN(2) == 0 {
		over := l.pick("", "", ", over = 'f'", ", over = 'f'", ", over = 'i0'", ", over = 'g1'", ", over = ['f', 'i1']")
		lines = append(lines, fmt.Sprintf("buffers.all = { from = %s, gather = true%s%s }", earlier(), over, l.pick("", ", slice = [0, 1]", ", slice = [1, 3]")))
	}
	return jobtest.Job(fmt.Sprint("j", n), lines...)
}

// addJobs gives each task an output of its own, which takes knowing what each job inherits.
func (l *lab) addJobs(count int) {
	for n := 0; n < count; {
		job := l.job(n)
		planned, err := l.TryPlan(l.text + job)
		if err != nil {
			continue
		}
		name := "o"
		for _, c := range planned.Sweeps[n].Columns() {
			if c.Files {
				name += fmt.Sprintf("-{replace(%s, '/', '_')}", c.Name)
			} else {
				name += "-{" + c.Name + "}"
			}
		}
		l.text += job + jobtest.Writes(name+".npy") + "\n"
		n++
	}
}

// rewrite gives a file a new version, whatever the clock's tick.
func (l *lab) rewrite(path string) {
	l.clock++
	l.Must(os.MkdirAll(filepath.Dir(path), 0o777))
	l.Must(os.WriteFile(path, nil, 0o666))
	l.Must(os.Chtimes(path, time.Time{}, time.Unix(l.clock, 0)))
}

func (l *lab) changeFiles() map[string]plan.FileChange {
	changes := map[string]plan.FileChange{}
	for range 1 + l.IntN(3) {
		path := l.Path(l.pick(labFiles...))
		exists := l.IntN(3) > 0
		if exists {
			l.rewrite(path)
		} else {
			l.Must(os.RemoveAll(path))
		}
		changes[path] = plan.FileChange{Exists: exists, IsNew: !l.named[path]}
	}
	return changes
}

func (l *lab) noteReads(p *plan.Plan) {
	for _, s := range p.Sweeps {
		l.Must(s.EachRead(func(path string) error {
			l.named[path] = true
			return nil
		}))
	}
}

// run gives the keys by task name, and a new output to each task whose key is not as before.
func (l *lab) run(p *plan.Plan, before map[string]task.Key) map[string]task.Key {
	keys := map[string]task.Key{}
	for _, s := range p.Sweeps {
		for i := range s.Len {
			_, key, _ := s.Identify(i) // one that fails has the zero key
			keys[s.Name(i)] = key
			if old, ran := before[s.Name(i)]; !ran || old != key {
				l.rewrite(filepath.Join(s.Folder, s.OutputName(i, "out")))
			}
		}
	}
	return keys
}

func TestFollowAgreesWithPlanningAnew(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l := &lab{Project: jobtest.NewProject(t), Rand: rand.New(rand.NewPCG(seed, 0)), named: map[string]bool{}}
			l.Planned.Following = true
			for _, name := range []string{"p/1.x", "q/1.x", "dark"} {
				l.rewrite(l.Path(name))
			}
			l.addJobs(2 + l.IntN(4))
			t.Log(l.text)
			l.follow(8)
		})
	}
}

func (l *lab) follow(rounds int) {
	list, err := l.Parse(l.text)
	l.Must(err)
	old, err := plan.New(list, l.Planned)
	l.Must(err)
	l.noteReads(old)
	keys := l.run(old, nil)
	for range rounds {
		changes := l.changeFiles()
		_, err := old.Relist()
		l.Must(err)
		update, err := old.Follow(changes)
		anew, refusal := old.Anew()
		if refusal != nil {
			return // a collision with an old task is left to publishing
		}
		if errors.Is(err, plan.ErrOutdated) {
			l.noteReads(anew)
			old, keys = anew, l.run(anew, keys)
			continue
		}
		l.Must(err)
		before := maps.Clone(keys)
		keys = l.run(anew, before)
		for i, s := range update.Plan.Sweeps {
			names, oldNames, sampled := jobtest.Names(s), jobtest.Names(old.Sweeps[i]), jobtest.Names(update.Sample.Sweeps[i])
			l.Same(names, jobtest.Names(anew.Sweeps[i]))
			for at, name := range oldNames {
				l.Same(update.Changes[i].Moved[at], slices.Index(names, name))
			}
			for at, name := range names {
				key, isOld := before[name]
				if (!isOld || key != keys[name]) && !update.Changes[i].Touched[at] {
					l.Errorf("%s is not touched by %v", name, changes)
				}
				if !isOld && !slices.Contains(sampled, name) {
					l.Errorf("%s is not in the sample for %v", name, changes)
				}
			}
		}
		l.noteReads(update.Sample)
		old = update.Plan
	}
}
