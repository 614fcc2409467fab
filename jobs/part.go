package jobs

import (
	"fmt"

	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

// Part is the rows of a split job's task that one run of its steps works on.
type Part struct {
	array.Range
	Index, Count, Total int64
}

func (p *Part) value() expr.Value {
	values := make([]expr.Value, len(partMembers))
	for i, n := range [...]int64{p.Count, p.Hi, p.Index, p.Lo, p.Len(), p.Total} {
		values[i] = expr.Int(n)
	}
	return expr.Table(partMembers, values)
}

// Scratch is where an array lies in a file of clbatch's own. The file exists, and other tasks may be
// using other bytes of it.
type Scratch struct {
	Path string
	array.Placement
}

// HasSource reports whether the buffer starts from files, be they the user's or clbatch's.
func (b *TaskBuffer) HasSource() bool { return len(b.Inputs) > 0 || b.From != nil }

// Leaves reports whether anything is done with what the buffer holds at the end.
func (b *TaskBuffer) Leaves() bool {
	return b.Write != "" || b.Into != nil || b.Expect != nil || b.Tabled
}

// Half completes one of a seam check's Halves, which reads some of the rows that the check itself does.
func (t *Task) Half(j *Job, i int) *Task {
	half := t.Halves[i].Clone()
	half.Index = t.Index
	for b := range half.Buffers {
		own, whole := &half.Buffers[b], t.Buffers[b]
		if !whole.HasSource() {
			continue
		}
		if split := j.Buffers[b].Split; split != nil {
			axis, _ := split.AxisOf(whole.Header) // planning has checked it
			first := own.Start - whole.Start
			whole = whole.narrow(axis, array.Range{Lo: first, Hi: first + own.Header.Shape[axis]})
		}
		whole.Start, whole.Into = own.Start, own.Into
		*own = whole
	}
	return half
}

func (b TaskBuffer) narrow(axis int, rows array.Range) TaskBuffer {
	if b.From == nil {
		return b.Cut(array.Cut{Axis: axis, Range: rows})
	}
	b.From = new(*b.From)
	b.From.Start += rows.Lo
	b.Header = b.Header.WithLength(axis, rows.Len())
	return b
}

// MergeValues are the each values of a MergeJob's task that has so many arrays to merge.
// Padding lies between the elements, so a kernel reaches them all only if it gets an item too.
func MergeValues(count int, h array.Header) []Binding {
	return []Binding{
		{Name: "count", Value: expr.Int(int64(count))},
		{Name: "items", Value: expr.Int(h.Bytes() / int64(h.ElemSize()))},
	}
}

// MergeJob runs a buffer's merging kernel over up to fanIn buffers, in order, into the first.
func (j *Job) MergeJob(buffer, fanIn int) *Job {
	b := &j.Buffers[buffer]
	merge := &Job{
		Name: j.Name, File: j.File, Dir: j.Dir, Source: j.Source, Buffers: []Buffer{{Name: "into"}},
		Priority: j.Priority, Timeout: j.Timeout, Retries: j.Retries, Devices: j.Devices,
	}
	parse := func(format string, args ...any) *expr.Expr {
		e, _ := expr.Parse(fmt.Sprintf(format, args...)) // none of the text is the user's
		return e
	}
	for i := 1; i < fanIn; i++ {
		merge.Buffers = append(merge.Buffers, Buffer{Name: fmt.Sprint("other", i)})
		merge.Steps = append(merge.Steps, Step{
			Place: fmt.Sprintf("buffer %q: reduce", b.Name), If: parse("%d < count", i),
			Launch: &Launch{
				Kernel: b.Merging().Kernel, Global: []*expr.Expr{parse("items")},
				Positional: []Arg{{Value: parse("into")}, {Value: parse("other%d", i)}},
			},
		})
	}
	return merge
}
