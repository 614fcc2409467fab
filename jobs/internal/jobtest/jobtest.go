// Package jobtest helps the tests of packages jobs and plan to write job files and inputs.
package jobtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clbatch/jobs"
	"clbatch/jobs/plan"
)

// Project is a user's folder. Its name has characters that mean something in a glob.
type Project struct {
	testing.TB
	Dir     string
	Options jobs.Options
	Planned plan.Options
}

func NewProject(t testing.TB) *Project {
	dir := filepath.Join(jobs.RealPath(t.TempDir()), "données [1]")
	p := &Project{TB: t, Dir: dir, Planned: plan.Options{Results: filepath.Join(dir, "results")}}
	p.Must(os.Mkdir(dir, 0o777))
	return p
}

func (p *Project) Must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

func (p *Project) Put(name, text string) {
	p.Must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o777))
	p.Must(os.WriteFile(p.Path(name), []byte(text), 0o666))
}

// Npy saves an f32 array of zeros.
func (p *Project) Npy(name string, shape ...int) {
	size, axes := 4, ""
	for _, n := range shape {
		size, axes = size*n, axes+fmt.Sprint(n, ",")
	}
	header := fmt.Sprintf("%-117s\n", "{'descr': '<f4', 'fortran_order': False, 'shape': ("+axes+"), }")
	p.Put(name, "\x93NUMPY\x01\x00\x76\x00"+header+strings.Repeat("\x00", size))
}

// Job makes a job of some lines, with code and a step unless they have their own.
func Job(name string, lines ...string) string {
	text := strings.Join(lines, "\n")
	if !strings.Contains(text, "code =") && !strings.Contains(text, "source =") {
		text += "\ncode = 'kernel void k() {}'"
	}
	if !strings.Contains(text, "step =") {
		text += "\nstep = [{ kernel = 'k', global = 1 }]"
	}
	return fmt.Sprintf("[[job]]\nname = %q\n%s\n", name, text)
}

// Writes is a buffer called out that is saved under name.
func Writes(name string) string {
	return fmt.Sprintf("buffers.out = { type = 'f32', shape = [2, 3], write = %q }", name)
}

func (p *Project) Parse(text string) ([]*jobs.Job, error) {
	return jobs.Parse(p.Path("jobs.toml"), []byte(text), p.Options)
}

func (p *Project) TryPlan(text string) (*plan.Plan, error) {
	list, err := p.Parse(text)
	if err != nil {
		return nil, err
	}
	return plan.New(list, p.Planned)
}

// Last plans text, and returns its last sweep.
func (p *Project) Last(text string) *plan.Sweep {
	p.Helper()
	planned, err := p.TryPlan(text)
	p.Must(err)
	return planned.Sweeps[len(planned.Sweeps)-1]
}

func TryTask(s *plan.Sweep, i int) (*jobs.Task, error) {
	t, _, err := s.Identify(i)
	if err == nil {
		err = s.Resolve(t)
	}
	return t, err
}

func (p *Project) Task(s *plan.Sweep, i int) *jobs.Task {
	p.Helper()
	t, err := TryTask(s, i)
	p.Must(err)
	return t
}

func (p *Project) Refused(err error, words ...string) {
	p.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			p.Errorf("got %v; want an error with %q", err, word)
		}
	}
}

// Same compares the way two things print.
func (p *Project) Same(got, want any) {
	p.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		p.Errorf("got %v, want %v", got, want)
	}
}

func Names(s *plan.Sweep) (list []string) {
	for i := range s.Len {
		list = append(list, s.Name(i))
	}
	return list
}

// Buffers is a job with one buffer, b.
func Buffers(text string) string { return Job("a", "buffers.b = { "+text+" }") }

// Buffer is a small buffer called b.
const Buffer = "buffers.b = { type = 'i32', shape = [4] }"
