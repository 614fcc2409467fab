package worker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/jobs"
)

// launchState is what one task keeps of one launch step from round to round.
type launchState struct {
	values   []argValue
	accesses []access
	geometry cl.Range
	planned  jobs.Memo // the geometry
	kernel   *kernel
	stat     int // index in the result's kernels
}

// kernel is a lane's own kernel object. Arguments that it already has are not set again.
type kernel struct {
	handle cl.Kernel
	owner  *jobs.Scope // of the attempt that set them; memory may have been freed since an earlier one
	has    []setArg
}

type setArg struct {
	mem   cl.Mem
	bytes []byte
}

// plan evaluates and checks a launch. It reports false for an empty one.
func (d *device) plan(t *task, l *boundLaunch, s *launchState) (bool, error) {
	if l.err != nil {
		return false, l.err
	}
	err := t.scope.Once(&s.planned, func() error { return cmp.Or(d.checkVariables(t, l), d.planGeometry(t, l, &s.geometry)) })
	if err != nil || slices.Contains(s.geometry.Global, 0) {
		return false, err
	}
	if s.values == nil {
		s.values = make([]argValue, len(l.args))
	}
	s.accesses = s.accesses[:0]
	localMemory := l.signature.Group.LocalMemory
	for i := range l.args {
		p, v := &l.signature.Params[i], &s.values[i]
		err := t.evaluate(p, &l.args[i], v)
		if err == nil && p.Space == cl.Constant && v.buffer != nil && v.buffer.size > d.info.ConstantMemory {
			err = refuse("the buffer has %d bytes, but the device's constant memory holds %d; declare it global const", v.buffer.size, d.info.ConstantMemory)
		}
		if err == nil && p.Kind == image {
			err = d.checkImage(v.buffer, v.image)
		}
		if err != nil {
			return false, p.blame(err)
		}
		if localMemory += v.local; v.buffer != nil {
			s.accesses = append(s.accesses, access{v.buffer, !p.ReadOnly})
		}
	}
	if localMemory > d.info.LocalMemory {
		return false, refuse("it needs %d bytes of local memory, and the device has %d", localMemory, d.info.LocalMemory)
	}
	return true, checkImageAliases(l.signature.Params, s.values)
}

func (d *device) planGeometry(t *task, l *boundLaunch, g *cl.Range) (err error) {
	if g.Global, err = t.scope.Ints(g.Global[:0], l.Global); err != nil {
		return fmt.Errorf("global: %w", err)
	}
	if g.Local, err = t.scope.Ints(g.Local[:0], l.Local); err != nil {
		return fmt.Errorf("local: %w", err)
	}
	if g.Offset, err = t.scope.Ints(g.Offset[:0], l.Offset); err != nil {
		return fmt.Errorf("offset: %w", err)
	}
	axes := len(g.Global)
	switch {
	case axes < 1 || axes > 3 || slices.Min(g.Global) < 0:
		return fmt.Errorf("global is %v, but takes one to three sizes, none negative", g.Global)
	case len(g.Offset) > 0 && (len(g.Offset) != axes || slices.Min(g.Offset) < 0):
		return fmt.Errorf("offset is %v, but takes one number for each size of global %v, none negative", g.Offset, g.Global)
	case slices.Contains(g.Global, 0):
		return nil
	case len(g.Local) > 0 && (len(g.Local) != axes || slices.Min(g.Local) < 1):
		return fmt.Errorf("local is %v, but takes one positive size for each of global %v", g.Local, g.Global)
	}
	if required := l.signature.Group.Required; required[0] != 0 {
		if len(g.Local) == 0 {
			g.Local = append(g.Local, required[:axes]...)
		}
		given := [3]int64{1, 1, 1}
		if copy(given[:], g.Local); given != required {
			return fmt.Errorf("the kernel's reqd_work_group_size is %v, which the launch's %v is not", required, given)
		}
	}
	if len(g.Local) == 0 && !l.AnyLocal && l.signature.usesLocalMemory() {
		return errors.New(`the kernel uses local memory, so its result may depend on the work-group size, which each device would choose ` +
			`for itself; give local, or local = "auto" if any size will do`)
	}
	group := 1.0
	for i, size := range g.Local {
		if g.Global[i]%size != 0 {
			return fmt.Errorf("local %v does not divide global %v; write round_up(%d, %d) in global, and let the kernel skip the extra work-items",
				g.Local, g.Global, g.Global[i], size)
		}
		group *= float64(size)
	}
	if group > float64(d.info.MaxGroup) {
		return refuse("local %v makes a work-group of %.0f, and the device allows %d", g.Local, group, d.info.MaxGroup)
	}
	return nil
}

// maxConcurrent is how many kernels a card can be relied on to run side by side.
const maxConcurrent = 8

// share guesses how much of the device a launch takes up.
func (d *device) share(g cl.Range) float64 {
	groups := 1.0
	for i, size := range g.Global {
		if groups *= float64(size); len(g.Local) > 0 {
			groups /= float64(g.Local[i])
		}
	}
	if len(g.Local) == 0 && !d.isCPU() {
		groups /= 256
	}
	return min(max(max(groups, 1)/float64(d.info.ComputeUnits), 1.0/maxConcurrent), 1)
}

// widestShare is the largest share of a task's launches, or 1 if that depends on its steps.
func (d *device) widestShare(t *task) float64 {
	widest := 0.0
	for _, l := range t.binding.launches {
		var g cl.Range
		if l.err != nil || d.planGeometry(t, l, &g) != nil {
			return 1
		}
		widest = max(widest, d.share(g))
	}
	return cmp.Or(widest, 1)
}

func (r *runner) launch(l *boundLaunch) error {
	s := &r.launches[l.index]
	if wanted, err := r.plan(r.task, l, s); !wanted || err != nil {
		return err
	}
	if s.kernel == nil {
		var err error
		if s.kernel, err = r.kernels.kernel(l.signature); err != nil {
			return err
		}
		s.stat = len(r.result.Kernels)
		r.result.Kernels = append(r.result.Kernels, wire.KernelTime{Name: l.Kernel})
		r.launched = true
	}
	if err := r.setArgs(l, s); err != nil {
		return err
	}
	enqueue := func(q cl.Queue, o cl.Order) error { return q.Launch(s.kernel.handle, s.geometry, o) }
	var err error
	if r.binding.forks && r.loops == 0 && len(r.batch) == 1 {
		err = r.stream.fork(s.accesses, r.sample(s), enqueue)
	} else {
		err = r.stream.serial(r.sample(s), enqueue)
	}
	if errors.Is(err, cl.InvalidWorkGroupSize) || errors.Is(err, cl.InvalidWorkItemSize) || errors.Is(err, cl.OutOfResources) {
		return refuse("the device cannot launch it with local %v (for this kernel it advises at most %d work-items): %w",
			s.geometry.Local, l.signature.Group.Max, err)
	}
	return err
}

// sample counts a launch, and decides whether to time it: in a loop, ever more rarely.
func (r *runner) sample(s *launchState) timer {
	t, stat := r.task, s.stat
	t.result.Kernels[stat].Launches++
	n := t.result.Kernels[stat].Launches
	if r.stickyErrors && (!t.timeAll || (bits.OnesCount64(uint64(n)) > 1 && n%commandsPerEvent != 0)) {
		return nil
	}
	return func(start time.Time, took time.Duration) {
		k := &t.result.Kernels[stat]
		k.Timed++
		k.Total += took
		t.note(wire.Kernel, start, took, 0)
	}
}

func (r *runner) setArgs(l *boundLaunch, s *launchState) error {
	k := s.kernel
	fresh := k.owner != r.scope
	if fresh {
		k.owner, k.has = r.scope, slices.Grow(k.has[:0], len(l.args))[:len(l.args)]
	}
	for i := range l.args {
		p := &l.signature.Params[i]
		if err := r.setArg(k, i, p, &l.args[i], &s.values[i], fresh); err != nil {
			k.owner = nil
			return p.blame(err)
		}
	}
	return nil
}

func (r *runner) setArg(k *kernel, i int, p *param, arg *boundArg, v *argValue, fresh bool) error {
	has := &k.has[i]
	switch p.Kind {
	case localPointer:
		return k.handle.SetLocal(i, v.local)
	case sampler:
		made, err := r.sampler(*arg.Sampler)
		if err != nil {
			return err
		}
		return k.handle.SetSampler(i, made)
	case byValue:
		if !fresh && bytes.Equal(has.bytes, v.bytes) {
			return nil
		}
		has.bytes = append(has.bytes[:0], v.bytes...)
		return k.handle.SetBytes(i, v.bytes)
	}
	mem, err := r.memoryFor(p, v)
	if err != nil || (!fresh && has.mem == mem) {
		return err
	}
	has.mem = mem
	return k.handle.SetMem(i, mem)
}

func (r *runner) memoryFor(p *param, v *argValue) (mem cl.Mem, err error) {
	b := v.buffer
	if b == nil {
		return 0, nil
	}
	if p.Kind == image {
		return r.asImage(r.task, b, v.image, !p.ReadOnly)
	}
	if err := r.asBuffer(b, !p.ReadOnly); err != nil {
		return 0, err
	}
	if b.view == 0 {
		b.view, err = r.memory.view(b.place)
	}
	return b.view, err
}

// kernelTime estimates the task's time in kernels from the launches that were timed.
func kernelTime(kernels []wire.KernelTime) (total time.Duration) {
	for _, k := range kernels {
		if k.Timed > 0 {
			total += time.Duration(float64(k.Total) * float64(k.Launches) / float64(k.Timed))
		}
	}
	return total
}
