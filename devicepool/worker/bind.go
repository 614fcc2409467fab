package worker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// binding joins a job's launches to one build's kernels.
type binding struct {
	launches map[*jobs.Launch]*boundLaunch
	mayWrite []bool // for each buffer, as declared
	forks    bool   // it has launches outside loops that could run side by side
}

type boundLaunch struct {
	*jobs.Launch
	index     int
	signature *signature
	args      []boundArg // one for each parameter
	err       error      // raised only if the step is reached: an if may avoid a kernel that an #if left out
}

type boundArg struct {
	jobs.Arg
	buffer   int  // index of the name, or -1
	implicit bool // bound by the parameter's own name
}

func newBinding(j *jobs.Job, kernels map[string]*signature) *binding {
	b := &binding{launches: map[*jobs.Launch]*boundLaunch{}, mayWrite: make([]bool, len(j.Buffers))}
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
				launch := &boundLaunch{Launch: s.Launch, index: len(b.launches)}
				b.launches[s.Launch] = launch
				if launch.err = launch.bind(j, kernels); launch.err != nil {
					continue
				}
				for i, arg := range launch.args {
					if arg.buffer >= 0 && !launch.signature.Params[i].ReadOnly {
						b.mayWrite[arg.buffer] = true
					}
				}
			case s.Fill != nil:
				b.mayWrite[index(s.Fill.Buffer)] = true
			case s.Copy != nil:
				b.mayWrite[index(s.Copy.To)] = true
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
			if b.mayWrite[pair[0]] != b.mayWrite[pair[1]] {
				b.mayWrite[pair[0]], b.mayWrite[pair[1]], spread = true, true, true
			}
		}
	}
	for i := 1; i < len(j.Steps); i++ {
		b.forks = b.forks || (j.Steps[i-1].Launch != nil && j.Steps[i].Launch != nil)
	}
	return b
}

func (l *boundLaunch) bind(j *jobs.Job, kernels map[string]*signature) error {
	if l.signature = kernels[l.Kernel]; l.signature == nil {
		known := slices.Sorted(maps.Keys(kernels))
		return refuse("the program has no such kernel (it has: %s)%s", strings.Join(known, ", "), jobs.Nearest(l.Kernel, known))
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
