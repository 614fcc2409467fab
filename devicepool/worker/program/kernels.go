package program

import (
	"bytes"
	"slices"

	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/jobs"
)

// Kernels is kernel objects for one lane, as setting arguments is not thread-safe.
type Kernels struct {
	program    cl.Program
	made       map[*signature]*kernel
	isInstance bool // the program was made for one task
}

// Kernels gives a lane's kernels for one task, which calls Done after it. Those of a program with variables are new.
func (p *Program) Kernels(lane int) (*Kernels, error) {
	if p.HasVariables() {
		instance, err := instance(p.device, p.recipe, p.binary)
		return &Kernels{instance, map[*signature]*kernel{}, true}, err
	}
	if p.kernels[lane] == nil {
		p.kernels[lane] = &Kernels{p.handle, map[*signature]*kernel{}, false}
	}
	return p.kernels[lane], nil
}

func (set *Kernels) kernel(p cl.Program, s *signature) (*kernel, error) {
	if set.made[s] == nil {
		handle, err := p.NewKernel(s.Symbol)
		if err != nil {
			return nil, err
		}
		set.made[s] = &kernel{handle: handle}
	}
	return set.made[s], nil
}

func (set *Kernels) release() {
	for _, k := range set.made {
		k.handle.Release()
	}
}

// Done releases kernels that were made for one task.
func (set *Kernels) Done() {
	if set.isInstance {
		set.release()
		set.program.Release()
	}
}

// kernel is a lane's own kernel object. Arguments that it already has are not set again.
type kernel struct {
	handle cl.Kernel
	owner  any // of the memory that they name, which may have been freed since an earlier one
	has    []setArg
}

type setArg struct {
	mem   cl.Mem
	bytes []byte
}

// Resources gives the objects that arguments stand for.
type Resources interface {
	// Owner is the same for as long as no memory that was given is freed.
	Owner() any
	Buffer(b *memory.Buffer) (cl.Mem, error)
	Image(b *memory.Buffer, shape cl.ImageShape, writes bool) (cl.Mem, error)
	Sampler(jobs.Sampler) (cl.Sampler, error)
}

// Open gives a call that has no pieces those and its kernel, between Evaluate and SetArgs.
func (set *Kernels) Open(l *Launch, c *Call) (err error) {
	var twin *built
	c.Pieces, twin = l.pieces(c.Geometry)
	if l.binding.program.device.IsPoCL() && misleadsPoCL(c.Geometry) {
		c.Pieces = []cl.Range{c.Geometry}
		twin, err = l.far()
		if err != nil {
			return err
		}
	}
	if twin != nil {
		c.kernel, err = set.kernel(twin.handle, twin.signatures[l.Kernel])
	} else {
		c.kernel, err = set.kernel(set.program, l.signature)
	}
	return err
}

// SetArgs gives the kernel the arguments that Evaluate has worked out.
func (l *Launch) SetArgs(c *Call, r Resources) error {
	k := c.kernel
	owner := r.Owner()
	fresh := k.owner != owner
	if fresh {
		k.owner = owner
		k.has = slices.Grow(k.has[:0], len(l.args))[:len(l.args)]
	}
	for i := range l.args {
		p := &l.signature.Params[i]
		if err := k.set(r, i, p, &l.args[i], &c.values[i], fresh); err != nil {
			k.owner = nil
			return p.blame(err)
		}
	}
	return nil
}

func (k *kernel) set(r Resources, i int, p *param, arg *boundArg, v *argValue, fresh bool) error {
	has := &k.has[i]
	switch p.Kind {
	case localPointer:
		return k.handle.SetLocal(i, v.local)
	case sampler:
		made, err := r.Sampler(*arg.Sampler)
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
	mem, err := memoryFor(r, p, v)
	if err != nil || (!fresh && has.mem == mem) {
		return err
	}
	has.mem = mem
	return k.handle.SetMem(i, mem)
}

func memoryFor(r Resources, p *param, v *argValue) (cl.Mem, error) {
	switch {
	case v.buffer == nil:
		return 0, nil
	case p.Kind == image:
		return r.Image(v.buffer, v.image, !p.ReadOnly)
	}
	return r.Buffer(v.buffer)
}
