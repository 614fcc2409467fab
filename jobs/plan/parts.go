package plan

import (
	"errors"
	"fmt"
	"slices"

	"clbatch/jobs"
	"clbatch/storage/array"
)

// Splitter cuts one task of a split job into parts. It is safe for concurrent use.
type Splitter struct {
	sweep *Sweep
	whole *jobs.Task // its inputs are resolved
	total int64
	given int64 // parts.size; 1 if rows are merged as parts; or 0
	folds bool  // each part merges its own rows first
	halos []halo
	cuts  []array.Cut // of the split inputs, without their rows
}

// halo is the rows before and after a part's own.
type halo [2]int64

func (h halo) rows() int64 { return h[0] + h[1] }

// Splitter takes a task from Resolve or Preview.
func (s *Sweep) Splitter(t *jobs.Task) (*Splitter, error) {
	c, err := s.resolver(t).splitter()
	if err != nil {
		return nil, s.Job.Errorf("%w", err)
	}
	return c, nil
}

var errBeforeParts = errors.New("its shape is that of a part, which is not known until the inputs and parts.size are")

// splitter resolves what all parts have in common.
func (r *resolver) splitter() (*Splitter, error) {
	if r.cutting {
		return nil, errBeforeParts
	}
	r.cutting = true
	defer func() { r.cutting = false }()
	j := r.Job
	c := &Splitter{sweep: r.Sweep, whole: r.task, total: -1, halos: make([]halo, len(j.Buffers)), cuts: make([]array.Cut, len(j.Buffers))}
	var err error
	c.given, err = r.scope.Int(j.Parts.Size)
	if err == nil && j.Parts.Size != nil && c.given < 1 {
		err = fmt.Errorf("it must be at least 1, not %d", c.given)
	}
	if err != nil {
		return nil, j.Blame("parts: size", err)
	}
	if j.Parts.Total != nil {
		c.total, err = r.scope.Int(j.Parts.Total)
		if err == nil && c.total < 0 {
			err = fmt.Errorf("it cannot be %d", c.total)
		}
		if err != nil {
			return nil, j.Blame("parts: total", err)
		}
	}
	lengthFrom := "parts.total"
	for b := range j.Buffers {
		known := c.total >= 0
		if err := c.resolveCut(r, b, lengthFrom); err != nil {
			return nil, r.blame(b, err)
		}
		if !known {
			lengthFrom = fmt.Sprintf("that of %q", j.Buffers[b].Name)
		}
	}
	if c.given == 0 && slices.ContainsFunc(j.Buffers, func(b jobs.Buffer) bool { return b.MergesRows() }) {
		c.folds = c.canFold()
		if !c.folds {
			c.given = 1
		}
	}
	return c, nil
}

// canFold reports whether a part may have many rows, though they are to be merged one by one.
func (c *Splitter) canFold() bool {
	j := c.sweep.Job
	for b, spec := range j.Buffers {
		if spec.Reduce != nil && (spec.Split == nil || c.whole.Buffers[b].Header.WithLength(c.cuts[b].Axis, 1).Len() > array.MaxFoldedRow) {
			return false
		}
	}
	return c.total > 0 && !j.NeedsDevice()
}

func (c *Splitter) resolveCut(r *resolver, b int, lengthFrom string) (err error) {
	spec := &r.Job.Buffers[b]
	var h array.Header
	if spec.IsInput() {
		h, err = r.header(b)
	}
	if err != nil || spec.Split == nil {
		return err
	}
	for side, rows := range spec.Split.Halo {
		c.halos[b][side], err = r.scope.Int(rows)
		if n := c.halos[b][side]; err == nil && (n < 0 || n > maxHalo) {
			err = fmt.Errorf("it must be from 0 to %d rows, not %d", maxHalo, n)
		}
		if err != nil {
			return fmt.Errorf("halo: %w", err)
		}
	}
	if !spec.IsInput() {
		return nil
	}
	cut := &c.cuts[b]
	cut.Edge = spec.Split.Edge
	cut.Axis, err = spec.Split.AxisOf(h)
	if err != nil {
		return err
	}
	if length := h.Shape[cut.Axis]; c.total < 0 {
		c.total = length
	} else if length != c.total {
		return fmt.Errorf("axis %d of %s has the length %d, but %s is %d; all that is split needs one length", cut.Axis, h, length, lengthFrom, c.total)
	}
	if spec.Split.Fill != nil {
		cut.Fill, err = r.scope.EncodeElement(spec.Split.Fill, h)
		if err != nil {
			return fmt.Errorf("edge: %w", err)
		}
		cut.Fill = append(cut.Fill, make([]byte, h.ElemSize()-len(cut.Fill))...)
	}
	return nil
}

const maxHalo = 1 << 40

// Count is the number of parts of that size. An empty array has one, which gives the result its shape.
func (c *Splitter) Count(size int64) int64 { return max((c.total-1)/size+1, 1) }

func (c *Splitter) partAt(size, index int64) jobs.Part {
	lo := index * size
	return jobs.Part{Range: array.Range{Lo: lo, Hi: lo + min(size, c.total-lo)}, Index: index, Count: c.Count(size), Total: c.total}
}

// haloOf is what a buffer has of its halo in one part. Without an edge, nothing lies beyond the ends.
func (c *Splitter) haloOf(b int, p jobs.Part) halo {
	h, split := c.halos[b], c.sweep.Job.Buffers[b].Split
	if split == nil || split.Edge != array.NoEdge && c.total > 0 {
		return h
	}
	return halo{min(h[0], p.Lo), min(h[1], c.total-p.Hi)}
}

// rowsOf is the rows of a split input that a part holds.
func (c *Splitter) rowsOf(b int, p jobs.Part) array.Range {
	h := c.haloOf(b, p)
	return array.Range{Lo: p.Lo - h[0], Hi: p.Hi + h[1]}
}

// part is a task for some rows, with its shapes worked out.
type part struct {
	*jobs.Task
	halos []halo
	axes  []int
	kept  []int64 // the rows of each split buffer, less its halo
}

func (c *Splitter) shape(p jobs.Part) (*part, error) {
	j, n := c.sweep.Job, len(c.whole.Buffers)
	t := &jobs.Task{Name: c.whole.Name, Each: c.whole.Each, Shapes: c.whole.Shapes, Part: &p, Buffers: make([]jobs.TaskBuffer, n)}
	shaped := &part{Task: t, halos: make([]halo, n), axes: make([]int, n), kept: make([]int64, n)}
	for b := range j.Buffers {
		shaped.halos[b] = c.haloOf(b, p)
		t.Buffers[b] = c.inputOf(b, p)
	}
	r := c.sweep.resolverAmong(nil, t)
	r.halos = shaped.halos
	for b, spec := range j.Buffers {
		h, err := r.header(b)
		if err != nil {
			return nil, err
		}
		if spec.Split == nil {
			continue
		}
		shaped.axes[b], err = spec.Split.AxisOf(h)
		if err != nil {
			return nil, r.blame(b, err)
		}
		shaped.kept[b] = h.Shape[shaped.axes[b]] - shaped.halos[b].rows()
		if shaped.kept[b] < 0 {
			return nil, r.blame(b, fmt.Errorf("%s is shorter than its halo of %d rows, which its shape must include", h, shaped.halos[b].rows()))
		}
	}
	return shaped, nil
}

// inputOf gives what a part's buffer starts from, and what each part compares it with.
func (c *Splitter) inputOf(b int, p jobs.Part) (buffer jobs.TaskBuffer) {
	spec, whole := &c.sweep.Job.Buffers[b], c.whole.Buffers[b]
	switch {
	case spec.IsInput() && spec.Split != nil:
		cut := c.cuts[b]
		cut.Range = c.rowsOf(b, p)
		buffer = whole.Cut(cut)
		buffer.Start = cut.Lo
	case spec.IsInput():
		buffer = whole
		buffer.Shared = whole.Shared || p.Count > 1
	}
	buffer.Write, buffer.Wanted, buffer.Into, buffer.Temporary = "", false, nil, nil
	buffer.Warning, buffer.Grain, buffer.Tabled = "", nil, false
	buffer.Expect, buffer.ExpectTable = whole.Expect, whole.ExpectTable
	if spec.IsJoined() {
		buffer.Expect = nil
	}
	return buffer
}

// withOwnHalo gives a buffer that is like a split one the same rows, and its own halo.
func (r *resolver) withOwnHalo(h array.Header, b, like int) array.Header {
	own, other := r.Job.Buffers[b].Split, r.Job.Buffers[like].Split
	if r.halos == nil || own == nil || other == nil {
		return h
	}
	axis, err := own.AxisOf(h)
	otherAxis, otherErr := other.AxisOf(h)
	if err != nil || otherErr != nil || axis != otherAxis {
		return h
	}
	return h.WithLength(axis, h.Shape[axis]+r.halos[b].rows()-r.halos[like].rows())
}

// complete gives a part its build, and each split buffer that it makes its start. first is the number
// that the buffer's first kept row has in the whole.
func (c *Splitter) complete(p *part, first func(b int) int64) error {
	j := c.sweep.Job
	for b, spec := range j.Buffers {
		if spec.Split != nil && !spec.IsInput() {
			p.Buffers[b].Start = first(b) - p.halos[b][0]
		}
	}
	return resolveBuild(j, p.Task, j.Scope(p.Task))
}
