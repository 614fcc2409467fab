package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// project is a user's folder. Its name has characters that mean something in a glob.
type project struct {
	testing.TB
	dir     string
	options Options
	planned PlanOptions
}

func newProject(t testing.TB) *project {
	dir := filepath.Join(realPath(t.TempDir()), "données [1]")
	p := &project{TB: t, dir: dir, planned: PlanOptions{Results: filepath.Join(dir, "results")}}
	p.must(os.Mkdir(dir, 0o777))
	return p
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) put(name, text string) {
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	p.must(os.WriteFile(p.path(name), []byte(text), 0o666))
}

// npy saves an f32 array of zeros.
func (p *project) npy(name string, shape ...int) {
	size, axes := 4, ""
	for _, n := range shape {
		size, axes = size*n, axes+fmt.Sprint(n, ",")
	}
	header := fmt.Sprintf("%-117s\n", "{'descr': '<f4', 'fortran_order': False, 'shape': ("+axes+"), }")
	p.put(name, "\x93NUMPY\x01\x00\x76\x00"+header+strings.Repeat("\x00", size))
}

// job makes a job of some lines, with code and a step unless they have their own.
func job(name string, lines ...string) string {
	text := strings.Join(lines, "\n")
	if !strings.Contains(text, "code =") && !strings.Contains(text, "source =") {
		text += "\ncode = 'kernel void k() {}'"
	}
	if !strings.Contains(text, "step =") {
		text += "\nstep = [{ kernel = 'k', global = 1 }]"
	}
	return fmt.Sprintf("[[job]]\nname = %q\n%s\n", name, text)
}

// writes is a buffer called out that is saved under name.
func writes(name string) string {
	return fmt.Sprintf("buffers.out = { type = 'f32', shape = [2, 3], write = %q }", name)
}

func (p *project) parse(text string) ([]*Job, error) {
	return Parse(p.path("jobs.toml"), []byte(text), p.options)
}

func (p *project) tryPlan(text string) (*Plan, error) {
	list, err := p.parse(text)
	if err != nil {
		return nil, err
	}
	return NewPlan(list, p.planned)
}

// last plans text, and returns its last sweep.
func (p *project) last(text string) *Sweep {
	p.Helper()
	plan, err := p.tryPlan(text)
	p.must(err)
	return plan.Sweeps[len(plan.Sweeps)-1]
}

func tryTask(s *Sweep, i int) (*Task, error) {
	t, _, err := s.Identify(i)
	if err == nil {
		err = s.Resolve(t)
	}
	return t, err
}

func (p *project) task(s *Sweep, i int) *Task {
	p.Helper()
	t, err := tryTask(s, i)
	p.must(err)
	return t
}

func (p *project) refused(err error, words ...string) {
	p.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			p.Errorf("got %v; want an error with %q", err, word)
		}
	}
}

// same compares the way two things print.
func (p *project) same(got, want any) {
	p.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		p.Errorf("got %v, want %v", got, want)
	}
}

func names(s *Sweep) (list []string) {
	for i := range s.Len {
		list = append(list, s.Name(i))
	}
	return list
}
