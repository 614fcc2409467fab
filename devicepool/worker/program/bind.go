package program

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"clbatch/devicepool/worker/device"
	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// Binding joins a job's launches to one build's kernels.
type Binding struct {
	program  *Program
	job      *jobs.Job
	launches map[*jobs.Launch]*Launch
	MayWrite []bool // for each buffer, as declared
	Forks    bool   // it has launches outside loops that could run side by side
}

// Launch is a launch step that has been joined to its kernel.
type Launch struct {
	*jobs.Launch
	Index     int // its number among the binding's launches
	binding   *Binding
	signature *signature
	args      []boundArg // one for each parameter
	err       error      // raised only if the step is reached: an if may avoid a kernel that an #if left out
}

type boundArg struct {
	jobs.Arg
	buffer   int  // index of the name, or -1
	implicit bool // bound by the parameter's own name
}

// Len is the number of launch steps.
func (b *Binding) Len() int { return len(b.launches) }

// Launch finds one of the job's launch steps.
func (b *Binding) Launch(step *jobs.Launch) *Launch { return b.launches[step] }

func newBinding(j *jobs.Job, p *Program) *Binding {
	b := &Binding{program: p, job: j, launches: map[*jobs.Launch]*Launch{}, MayWrite: make([]bool, len(j.Buffers))}
	index := func(name string) int {
		i, _ := j.BufferIndex(name)
		return i
	}
	var swaps [][2]int
	var walk func([]jobs.Step)
	walk = func(steps []jobs.Step) {
		for _, s := range steps {
			switch {
			case s.Launch != nil:
				launch := &Launch{Launch: s.Launch, binding: b, Index: len(b.launches)}
				b.launches[s.Launch] = launch
				launch.err = launch.bind(j, p.signatures)
				if launch.err != nil {
					continue
				}
				for i, arg := range launch.args {
					if arg.buffer >= 0 && !launch.signature.Params[i].ReadOnly {
						b.MayWrite[arg.buffer] = true
					}
				}
			case s.Fill != nil:
				b.MayWrite[index(s.Fill.Buffer)] = true
			case s.Copy != nil:
				b.MayWrite[index(s.Copy.To)] = true
			case s.Swap != nil:
				swaps = append(swaps, [2]int{index(s.Swap.A), index(s.Swap.B)})
			case s.For != nil:
				walk(s.For.Do)
			case s.While != nil:
				walk(s.While.Do)
			}
		}
	}
	walk(j.Steps)
	// A buffer may be written under any name that swaps can bring it to.
	for spread := true; spread; {
		spread = false
		for _, pair := range swaps {
			if b.MayWrite[pair[0]] != b.MayWrite[pair[1]] {
				b.MayWrite[pair[0]], b.MayWrite[pair[1]], spread = true, true, true
			}
		}
	}
	for i := 1; i < len(j.Steps); i++ {
		b.Forks = b.Forks || (j.Steps[i-1].Launch != nil && j.Steps[i].Launch != nil)
	}
	return b
}

func (l *Launch) bind(j *jobs.Job, kernels map[string]*signature) error {
	l.signature = kernels[l.Kernel]
	if l.signature == nil {
		known := slices.Sorted(maps.Keys(kernels))
		return device.Refuse("the program has no such kernel (it has: %s)%s", strings.Join(known, ", "), jobs.Nearest(l.Kernel, known))
	}
	var names []string
	for _, p := range l.signature.Params {
		names = append(names, p.Name)
	}
	if len(l.Positional) > 0 && len(l.Positional) != len(names) {
		return fmt.Errorf("args has %d values, but the kernel takes %d (%s)", len(l.Positional), len(names), strings.Join(names, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Named)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("args: the kernel has no parameter %q (it has: %s)%s", name, strings.Join(names, ", "), jobs.Nearest(name, names))
		}
	}
	for i, name := range names {
		arg := boundArg{buffer: -1}
		if given, ok := l.Named[name]; ok {
			arg.Arg = given
		} else if len(l.Positional) > 0 {
			arg.Arg = l.Positional[i]
		} else {
			arg.implicit = true
			arg.Value, _ = expr.Parse(name)
		}
		if arg.Value != nil {
			if word, ok := arg.Value.Name(); ok {
				if index, ok := j.BufferIndex(word); ok {
					arg.buffer = index
				}
			}
		}
		l.args = append(l.args, arg)
	}
	return nil
}
