package jobs

import (
	"cmp"
	"fmt"
	"slices"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

// Parts says how the tasks of a split job are cut.
type Parts struct {
	Size, Total *expr.Expr // nil when not given
	Verify      bool

	hasVerify bool // the job gives that key
}

// Split is the keys of a buffer that holds one part along an axis.
type Split struct {
	Axis int          // from the end, if it is negative
	Halo []*expr.Expr // before and after; nil when not given
	Edge array.Edge
	Fill *expr.Expr // for array.Constant
}

// AxisOf counts the axis from the front of a shape.
func (s *Split) AxisOf(h array.Header) (int, error) {
	axis, rank := s.Axis, len(h.Shape)
	if axis < 0 {
		axis += rank
	}
	switch {
	case axis < 0 || axis >= rank:
		return 0, fmt.Errorf("split = %d, but %s has no such axis", s.Axis, h)
	case h.Pad && axis == rank-1:
		return 0, fmt.Errorf("split = %d would cut the vectors that pad makes", s.Axis)
	}
	return axis, nil
}

// Equal reports whether two buffers are cut in one way. Either may be nil.
func (s *Split) Equal(other *Split) bool {
	return fmt.Sprint(s.encode()) == fmt.Sprint(other.encode())
}

// Reduce says how the parts' buffers are merged: by a reduction, or else by a kernel.
type Reduce struct {
	Reduction array.Reduction
	Kernel    string
}

// partName is the name under which expressions see a Part.
const partName = "part"

var (
	splitKeys   = []string{"split", "halo", "edge", "reduce"}
	partMembers = []string{"count", "hi", "index", "lo", "size", "total"} // sorted, as a table's keys are
	edgeNames   = map[string]array.Edge{"nearest": array.Nearest, "wrap": array.Wrap, "reflect": array.Reflect, "mirror": array.Mirror}
)

// IsInput reports whether the buffer starts from files.
func (b *Buffer) IsInput() bool { return b.Read != nil || b.FromJob != "" }

// IsJoined reports whether what the parts leave in the buffer becomes one result.
func (b *Buffer) IsJoined() bool {
	return (b.Split != nil || b.Reduce != nil) && b.IsResult()
}

// HasSeams reports whether the buffer is a result whose parts are put side by side, which the seam check compares.
func (b *Buffer) HasSeams() bool { return b.IsJoined() && b.Reduce == nil }

// HasSeams reports whether the job has anything for a seam check to look at.
func (j *Job) HasSeams() bool {
	return len(j.Steps) > 0 && slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.HasSeams() })
}

// MergesRows reports whether the buffer is an input whose own rows are merged.
func (b *Buffer) MergesRows() bool { return b.Split != nil && b.Reduce != nil }

// Merging says how the buffer is merged, over parts or across tasks. It is nil if it is not.
func (b *Buffer) Merging() *Reduce { return cmp.Or(b.Reduce, b.Across) }

// NeedsDevice is false for a job that only converts, stacks, merges or runs a command.
func (j *Job) NeedsDevice() bool { return len(j.Steps) > 0 || j.mergesByKernel() }

func (j *Job) mergesByKernel() bool {
	return slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.Merging() != nil && b.Merging().Kernel != "" })
}

// parseParts reads the keys that make a job a split one. Its buffers have no cycle.
func (p *parser) parseParts(job *strict.Table) {
	j := p.job
	tables := make([]*strict.Table, len(j.Buffers))
	for i, b := range j.Buffers {
		tables[i] = job.Within(`buffer "`+b.Name+`"`, job.Table("buffers").Value(b.Name))
	}
	order, _ := DependenciesFirst(j.BufferNames(), func(name string) []string {
		if i, _ := j.BufferIndex(name); j.Buffers[i].Like != "" {
			return []string{j.Buffers[i].Like}
		}
		return nil
	})
	for _, name := range order {
		i, _ := j.BufferIndex(name)
		p.parseSplit(tables[i], &j.Buffers[i])
	}
	cutsInput := slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.Split != nil && b.IsInput() })
	if job.Has("parts") || slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.Split != nil || b.Reduce != nil }) {
		t := job.Table("parts")
		t.Allow("size", "total", "verify")
		j.Parts = &Parts{Size: p.number(t, "size"), Total: p.number(t, "total"), Verify: !t.Has("verify") || t.Bool("verify")}
		j.Parts.hasVerify = t.Has("verify")
		if !cutsInput && !t.Has("total") {
			job.Failf("", "nothing says what to cut into parts; give an input a split, or give parts.total")
		}
	}
	for i := range j.Buffers {
		j.checkSplit(tables[i], &j.Buffers[i])
	}
}

func (p *parser) parseSplit(t *strict.Table, b *Buffer) {
	if t.Has("reduce") && b.Across == nil {
		b.Reduce = parseReduce(t)
	}
	if like, ok := p.job.BufferIndex(b.Like); ok && b.Reduce == nil && p.job.Buffers[like].Split != nil {
		b.Split = new(*p.job.Buffers[like].Split)
	}
	if t.Has("split") {
		b.Split = cmp.Or(b.Split, new(Split))
		b.Split.Axis = t.Int("split", -maxRank, maxRank-1)
	}
	if b.Split == nil {
		return
	}
	if halo := p.numbers(t, "halo", 1, 2, "a number of rows, or [before, after]"); halo != nil {
		b.Split.Halo = []*expr.Expr{halo[0], halo[len(halo)-1]}
	}
	if !t.Has("edge") {
		return
	}
	name, _ := t.Value("edge").(string)
	b.Split.Edge, b.Split.Fill = edgeNames[name], nil
	if b.Split.Edge == array.NoEdge {
		b.Split.Edge, b.Split.Fill = array.Constant, p.number(t, "edge")
	}
	if len(b.Split.Fill.Uses()) > 0 {
		p.job.references[len(p.job.references)-1].hint = `; an edge is "nearest", "wrap", "reflect", "mirror" or a number`
	}
}

func parseReduce(t *strict.Table) *Reduce {
	if _, isTable := t.Value("reduce").(map[string]any); !isTable {
		return &Reduce{Reduction: array.Reduction(t.Choice("reduce", "", string(array.Sum), string(array.Mean), string(array.Min), string(array.Max)))}
	}
	by := t.Table("reduce")
	by.Allow("kernel")
	by.Require("kernel")
	if !identifier.MatchString(by.String("kernel")) {
		by.Mismatch("kernel", "the name of a kernel function", by.Value("kernel"))
	}
	return &Reduce{Kernel: by.String("kernel")}
}

func (j *Job) checkSplit(t *strict.Table, b *Buffer) {
	switch {
	case b.Split == nil && (t.Has("halo") || t.Has("edge")):
		t.Failf("", "halo and edge go only with split")
	case b.Split == nil && b.Expect == nil && (t.Has("rtol") || t.Has("atol")):
		t.Failf("", "rtol and atol go only with expect or split")
	case t.Has("edge") && b.Split.Halo == nil:
		t.Failf("edge", "it says what the halo holds beyond the array's ends, so give a halo")
	case b.Across != nil && j.Parts != nil:
		t.Failf("reduce", "beside from it merges another job's tasks, which a split job cannot do; merge them in a job of its own")
	case b.Across != nil && b.Reshape != nil:
		t.Failf("reshape", "it does not go with reduce; reshape in the job before or after")
	case b.Split != nil && b.Values != nil:
		t.Failf("split", "values are whole in every part; pick a part's own with part.lo")
	case b.MergesRows() && (!b.IsInput() || b.Split.Halo != nil):
		t.Failf("reduce", "it merges the parts' whole buffers, so it goes with split only on an input that has no halo")
	}
}

// checkSplitSteps refuses what a part cannot do.
func (j *Job) checkSplitSteps(t *strict.Table) {
	if j.Parts == nil {
		return
	}
	EachStep(j.Steps, func(s *Step) {
		if s.Snapshot != nil {
			t.Failf("", "%s: a split job takes no snapshots, as each part would write its own; copy to a buffer with write", s.Place)
		}
	})
}

func checkPartUse(use expr.Use) error {
	if !slices.Contains(partMembers, use.Member) {
		return fmt.Errorf("part has .lo, .hi, .size, .index, .count and .total%s", Nearest(use.Member, partMembers))
	}
	return nil
}

// ShapesFollowPosition reports whether parts of one size may differ in the shapes of the buffers that they make.
func (j *Job) ShapesFollowPosition() bool {
	var buffers []expr.Use
	for _, b := range j.Buffers {
		buffers = append(buffers, expr.Use{Name: b.Name})
	}
	for name := range j.Reach(buffers) {
		for _, use := range j.needs(name) {
			if use.Member == "start" || use.Name == partName && slices.Contains([]string{"lo", "hi", "index"}, use.Member) {
				return true
			}
		}
	}
	return false
}

func (s *Split) encode() object {
	if s == nil {
		return nil
	}
	return object{{"Axis", s.Axis}, {"Halo", encodeExprs(s.Halo)}, {"Edge", int(s.Edge)}, {"Fill", encodeExpr(s.Fill)}}
}

func (r *Reduce) encode() object {
	if r == nil {
		return nil
	}
	return object{{"Reduction", string(r.Reduction)}, {"Kernel", r.Kernel}}
}

func (p *Parts) encode() object {
	return object{{"Size", encodeExpr(p.Size)}, {"Total", encodeExpr(p.Total)}, {"Verify", p.Verify}}
}
