package program

import (
	"math"
	"regexp"
	"slices"

	"clbatch/internal/cl"
	"clbatch/jobs/source"
)

// Without local, a driver takes a work-group size that divides global, which for a prime is 1. Where the
// kernel cannot tell, such a launch is cut along one axis, into a bulk of large groups and a remainder.

const (
	leastItemsToCut = 1 << 16 // fewer take less time than a second launch
	gpuGroup        = 256
	cpuGroup        = 64
	groupDepth      = 64 // the most that NVIDIA allows along z
)

// awareness is what a kernel could notice of the way it is launched.
type awareness uint8

const (
	ofItsID  awareness = iota // only get_global_id, which an offset puts right
	ofRange                   // also the size or offset, which the program's twin puts right
	ofGroups                  // or something else; it is launched as written
)

var (
	rangeFunctions = []string{"get_global_size", "get_global_offset", "get_global_linear_id"}
	// Reserved names, and those of vendors, may stand for anything.
	groupPrefixes = []string{
		"get_local_", "get_group_id", "get_num_groups", "get_enqueued_", "get_sub_group", "get_num_sub_groups", "get_max_sub_group",
		"sub_group_", "work_group_", "async_work_group", "wait_group_events", "enqueue_kernel",
		"intel_", "amd_", "arm_", "qcom_", "llvm", "__", "_Z", "_cl_", "_local_", "_group_", "_num_groups", "_global_",
	}
	groupWords       = []string{"barrier", "local", "printf", "asm"}
	harmlessReserved = regexp.MustCompile(`^__(kernel|global|constant|private|generic|(read|write)_only|read_write|VA_ARGS__|LINE__|` +
		`(attribute|restrict|inline|const|volatile|typeof|always_inline|aligned|packed)(__)?|OPENCL_\w+)$`)
)

func awarenessOf(kernel string, r recipe) awareness {
	reach := source.ReachOf(kernel, r.text, r.options)
	switch {
	case reach.Has(groupWords...) || reach.HasPrefix(groupPrefixes, harmlessReserved):
		return ofGroups
	case !reach.Has(rangeFunctions...):
		return ofItsID
	case reach.Has("__LINE__") || reach.Preprocesses("get_global_id") || reach.Preprocesses(rangeFunctions...):
		return ofGroups // the twin's macros would show, or not hold
	}
	return ofRange
}

// cutUp gives the launches that cover g with groups of about the given size, or nil if a driver finds such groups itself.
// A group spans the short axes, and part of the first long one.
func cutUp(g cl.Range, group int64) (pieces []cl.Range, axis int) {
	const wideEnough = 64
	if g.Global[0]%wideEnough == 0 {
		return nil, 0
	}
	local := slices.Repeat([]int64{1}, len(g.Global))
	for ; axis < len(local)-1 && g.Global[axis] <= group; axis++ {
		local[axis] = g.Global[axis]
		group /= g.Global[axis]
	}
	if axis == 2 {
		group = min(group, groupDepth)
	}
	length := g.Global[axis]
	piece := func(start, size, along int64) cl.Range {
		p := cl.Range{Global: slices.Clone(g.Global), Local: slices.Clone(local), Offset: make([]int64, len(local))}
		copy(p.Offset, g.Offset)
		p.Global[axis], p.Local[axis] = size, along
		p.Offset[axis] += start
		return p
	}
	for along := min(group, length); 2*along >= min(group, length); along-- {
		if length%along == 0 {
			return []cl.Range{piece(0, length, along)}, axis
		}
	}
	rest := length % group
	return []cl.Range{piece(0, length-rest, group), piece(length-rest, rest, rest)}, axis
}

// groupToInspect stands in for Oclgrind's groups of one item, in which a missing barrier does no harm.
// It leaves two groups or more, so that a race between groups shows too.
func groupToInspect(global []int64) []int64 {
	items := int64(1)
	for _, size := range global {
		items = min(items*min(size, 2*cpuGroup), 2*cpuGroup)
	}
	room := max(items/2, 1)
	local := make([]int64, len(global))
	for i, size := range global {
		local[i] = min(size, room)
		for size%local[i] != 0 {
			local[i]--
		}
		room /= local[i]
	}
	return local
}

// isWorthCutting is false past 31 bits, where some drivers' offsets end.
func isWorthCutting(g cl.Range) bool {
	items := 1.0
	for i, size := range g.Global {
		items *= float64(size)
		if size > math.MaxInt32 || len(g.Offset) > 0 && g.Offset[i] > math.MaxInt32-size {
			return false
		}
	}
	return len(g.Local) == 0 && items >= leastItemsToCut
}

// pieces gives the launches that stand for g, and the twin if they are to use that. It may have to build it.
func (l *Launch) pieces(g cl.Range) ([]cl.Range, *built) {
	p := l.binding.program
	whole := []cl.Range{g}
	if p.device.IsOclgrind() { // which finds races only within a launch
		if len(g.Local) == 0 && (l.signature.usesLocalMemory() || l.awareness() == ofGroups) {
			whole[0].Local = groupToInspect(g.Global)
		}
		return whole, nil
	}
	if !isWorthCutting(g) || l.signature.usesLocalMemory() {
		return whole, nil
	}
	group := int64(gpuGroup)
	if p.device.IsCPU() {
		group = cpuGroup
	}
	pieces, axis := cutUp(g, max(min(group, l.signature.Group.Max), 1))
	if pieces == nil || len(pieces) == 1 && p.device.IsCPU() || l.awareness() == ofGroups {
		return whole, nil
	}
	if len(pieces) == 2 && p.device.IsCPU() {
		pieces[1].Local[axis] = 1 // PoCL compiles a kernel again for each size of group
	}
	if len(pieces) == 1 {
		return pieces, nil
	}
	needsTwin := l.awareness() == ofRange
	switch {
	case needsTwin && (p.HasVariables() || !fitsTwin(g, axis)):
		return whole, nil
	case needsTwin:
		markForTwin(pieces, axis)
	case p.device.IsPoCL() && misleadsPoCL(pieces[1]): // so the remainder goes first
		pieces[1].Offset[axis] = pieces[0].Offset[axis]
		pieces[0].Offset[axis] += pieces[1].Global[axis]
	}
	if p.device.IsPoCL() && slices.ContainsFunc(pieces, misleadsPoCL) {
		return whole, nil
	}
	if !needsTwin {
		return pieces, nil
	}
	twin := p.twin()
	if twin == nil || twin.signatures[l.Kernel] == nil || twin.signatures[l.Kernel].Group.Max < min(group, l.signature.Group.Max) {
		return whole, nil
	}
	return pieces, twin
}
