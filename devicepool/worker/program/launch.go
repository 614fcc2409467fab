package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/jobs"
)

// Call is what one task keeps of one launch step from round to round.
type Call struct {
	Geometry cl.Range
	Pieces   []cl.Range // what is enqueued for it; nil until Kernels.Open, and again when Geometry changes
	Writable []any      // the buffers that it uses and that any step may write, since a kernel can cast const away

	measured jobs.Memo // Geometry is up to date
	values   []argValue
	kernel   *kernel
}

// Kernel is the kernel object that SetArgs sets, or 0 before Kernels.Open.
func (c *Call) Kernel() cl.Kernel {
	if c.kernel == nil {
		return 0
	}
	return c.kernel.handle
}

// Evaluate works out and checks a launch. It reports false for an empty one. held is what each name holds.
func (l *Launch) Evaluate(c *Call, scope *jobs.Scope, held []*memory.Buffer) (bool, error) {
	d := l.binding.program.device
	if l.err != nil {
		return false, l.err
	}
	err := scope.Once(&c.measured, func() error {
		c.Pieces = nil
		return cmp.Or(l.checkVariables(), l.geometry(scope, &c.Geometry))
	})
	if err != nil || slices.Contains(c.Geometry.Global, 0) {
		return false, err
	}
	if c.values == nil {
		c.values = make([]argValue, len(l.args))
	}
	c.Writable = c.Writable[:0]
	localMemory := l.signature.Group.LocalMemory
	for i := range l.args {
		p, v := &l.signature.Params[i], &c.values[i]
		err := l.evaluate(p, &l.args[i], v, scope, held)
		if err == nil && p.Space == cl.Constant && v.buffer != nil && v.buffer.Size > d.Info.ConstantMemory {
			err = device.Refuse("the buffer has %d bytes, but the device's constant memory holds %d; declare it global const", v.buffer.Size, d.Info.ConstantMemory)
		}
		if err == nil && p.Kind == image {
			err = checkImage(d, v.buffer, v.image)
		}
		if err != nil {
			return false, p.blame(err)
		}
		localMemory += v.local
		if v.buffer != nil && v.buffer.MayWrite {
			c.Writable = append(c.Writable, v.buffer)
		}
	}
	if localMemory > d.Info.LocalMemory {
		return false, device.Refuse("it needs %d bytes of local memory, and the device has %d", localMemory, d.Info.LocalMemory)
	}
	return true, checkImageAliases(l.signature.Params, c.values)
}

func (l *Launch) geometry(scope *jobs.Scope, g *cl.Range) (err error) {
	d := l.binding.program.device
	g.Global, err = scope.Ints(g.Global[:0], l.Global)
	if err != nil {
		return fmt.Errorf("global: %w", err)
	}
	g.Local, err = scope.Ints(g.Local[:0], l.Local)
	if err != nil {
		return fmt.Errorf("local: %w", err)
	}
	g.Offset, err = scope.Ints(g.Offset[:0], l.Offset)
	if err != nil {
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
		copy(given[:], g.Local)
		if given != required {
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
	if group > float64(d.Info.MaxGroup) {
		return device.Refuse("local %v makes a work-group of %.0f, and the device allows %d", g.Local, group, d.Info.MaxGroup)
	}
	return nil
}

// share guesses how much of the device a launch takes up.
func share(d *device.Device, g cl.Range) float64 {
	if !d.RunsSideBySide() {
		return 1
	}
	groups := 1.0
	for i, size := range g.Global {
		groups *= float64(size)
		if len(g.Local) > 0 {
			groups /= float64(g.Local[i])
		}
	}
	if len(g.Local) == 0 && !d.IsCPU() {
		groups /= 256
	}
	return min(max(max(groups, 1)/float64(d.Info.ComputeUnits), 1.0/wire.Lanes), 1)
}

// WidestShare is the largest share of a task's launches, or 1 if that depends on its steps.
func (b *Binding) WidestShare(scope *jobs.Scope) float64 {
	widest := 0.0
	for _, l := range b.launches {
		var g cl.Range
		if l.err != nil || l.geometry(scope, &g) != nil {
			return 1
		}
		widest = max(widest, share(b.program.device, g))
	}
	return cmp.Or(widest, 1)
}

// Sizes is the same for two tasks whose launches have the same sizes and offsets.
func (b *Binding) Sizes(scope *jobs.Scope) string {
	var sizes []string
	for _, l := range b.launches {
		var g cl.Range
		_ = l.geometry(scope, &g) // a launch that it fails for has no share, and so runs beside nothing
		sizes = append(sizes, fmt.Sprint(l.Kernel, g))
	}
	slices.Sort(sizes)
	return fmt.Sprint(sizes)
}

// Explain turns a driver's objection to a call's work-group into a refusal.
func (l *Launch) Explain(c *Call, err error) error {
	if errors.Is(err, cl.InvalidWorkGroupSize) || errors.Is(err, cl.InvalidWorkItemSize) || errors.Is(err, cl.OutOfResources) {
		return device.Refuse("the device cannot launch it with local %v (for this kernel it advises at most %d work-items): %w",
			c.Geometry.Local, l.signature.Group.Max, err)
	}
	return err
}
