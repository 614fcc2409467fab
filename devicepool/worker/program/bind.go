package program

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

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
}

// Launch is a launch step that has been joined to its kernel.
type Launch struct {
	*jobs.Launch
	Index     int  // its number among the binding's launches
	Forks     bool // it may run beside the launches before it
	binding   *Binding
	signature *signature
	awareness func() awareness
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
	jobs.EachStep(j.Steps, func(s *jobs.Step) {
		for _, name := range s.Writes() {
			b.MayWrite[index(name)] = true
		}
		if s.Launch != nil {
			b.add(s.Launch)
		}
		if s.Swap != nil {
			swaps = append(swaps, [2]int{index(s.Swap.A), index(s.Swap.B)})
		}
	})
	b.spreadWrites(swaps)
	b.findForks()
	return b
}

func (b *Binding) add(step *jobs.Launch) {
	l := &Launch{Launch: step, binding: b, Index: len(b.launches)}
	l.awareness = sync.OnceValue(func() awareness { return awarenessOf(step.Kernel, b.program.recipe) })
	b.launches[step] = l
	l.err = l.bind(b.job, b.program.signatures)
	for i, arg := range l.args {
		if arg.buffer >= 0 && !l.signature.Params[i].ReadOnly {
			b.MayWrite[arg.buffer] = true
		}
	}
}

// spreadWrites notes that a buffer may be written under any name that swaps can bring it to.
func (b *Binding) spreadWrites(swaps [][2]int) {
	for spread := true; spread; {
		spread = false
		for _, pair := range swaps {
			if b.MayWrite[pair[0]] != b.MayWrite[pair[1]] {
				b.MayWrite[pair[0]], b.MayWrite[pair[1]] = true, true
				spread = true
			}
		}
	}
}

// findForks lets the launches outside loops fork, if any two of them follow one another. Only
// buffers order forked launches, so those that may share program-scope variables stay serial.
func (b *Binding) findForks() {
	if b.program.HasVariables() {
		return
	}
	steps := b.job.Steps
	forks := false
	for i := 1; i < len(steps); i++ {
		forks = forks || (steps[i-1].Launch != nil && steps[i].Launch != nil)
	}
	for _, s := range steps {
		if s.Launch != nil {
			b.launches[s.Launch].Forks = forks
		}
	}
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
