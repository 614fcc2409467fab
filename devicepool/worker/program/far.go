package program

import (
	"math"
	"slices"

	"clbatch/devicepool/worker/device"
	"clbatch/internal/cl"
)

// Where all of a launch's sizes fit 16 bits, PoCL assumes that its offsets do, and its compiler drops code
// on that ground. Such a launch runs in a build of the program that hides the offset from the compiler.
// PoCL 7 sees through volatile alone, so the function that hides it is not inlined.

const farPrelude = `__attribute__((noinline)) static size_t clbatch_hide(size_t clbatch_value) {
    volatile size_t clbatch_hidden = clbatch_value;
    return clbatch_hidden;
}
static inline size_t clbatch_offset(uint clbatch_axis) { return clbatch_hide(get_global_offset(clbatch_axis)); }
static inline size_t clbatch_id(uint clbatch_axis) {
    return get_group_id(clbatch_axis) * get_local_size(clbatch_axis) + get_local_id(clbatch_axis) + clbatch_offset(clbatch_axis);
}
#undef get_global_id
#undef get_global_offset
#define get_global_id clbatch_id
#define get_global_offset clbatch_offset
#line 1
`

// misleadsPoCL reports whether PoCL could compile a launch wrongly.
func misleadsPoCL(g cl.Range) bool {
	return len(g.Offset) > 0 && slices.Max(g.Global) <= math.MaxUint16 && slices.Max(g.Offset) >= math.MaxUint16
}

// far gives the build for a launch that misleads PoCL.
func (l *Launch) far() (*built, error) {
	p := l.binding.program
	p.farOnce.Do(func() {
		if b, err := p.cache.build(recipe{farPrelude + p.recipe.text, p.recipe.options + " -w"}); err == nil {
			p.builtFar = &b
		}
	})
	if p.HasVariables() || p.builtFar == nil || p.builtFar.signatures[l.Kernel] == nil {
		return nil, device.Refuse("PoCL could compile this program wrongly for an offset of 65,535 or more; pass the start as an argument")
	}
	return p.builtFar, nil
}
