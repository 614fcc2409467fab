package plan

import (
	"cmp"
	"fmt"
	"slices"

	"clbatch/jobs"
	"clbatch/storage/array"
)

func (d *Division) wantsSeamCheck() bool {
	c := d.splitter
	j := c.sweep.Job
	oneFrame := c.given == 1 && !slices.ContainsFunc(c.halos, func(h halo) bool { return h.rows() > 0 })
	return j.Parts.Verify && j.HasSeams() && d.survey.count > 1 && !oneFrame
}

// seamWidths lists the rows to try before and after the cut, best first. A job that works on groups of
// rows may not take half a part, but then some other divisor of its size, or two whole parts.
func seamWidths(size int64) [][2]int64 {
	const mostTried = 64
	var widths [][2]int64
	if size > 1 {
		widths = append(widths, [2]int64{size / 2, size - size/2})
	}
	for divisor := int64(3); divisor <= min(size, mostTried); divisor++ {
		if size%divisor == 0 {
			widths = append(widths, [2]int64{size / divisor, size / divisor})
		}
	}
	return append(widths, [2]int64{size, size})
}

// chooseSeam finds rows around one cut that the job can run both as one part and as two.
func (d *Division) chooseSeam() (problem error) {
	if !d.wantsSeamCheck() {
		return nil
	}
	for _, width := range seamWidths(d.Size) {
		parts, err := d.seamParts(width)
		if err == nil && d.launchesDivide(parts) {
			d.seam = parts
			return nil
		}
		if err == nil && d.seam == nil {
			d.seam = parts // for want of better; the launch says what is wrong
		}
		problem = cmp.Or(problem, err)
	}
	if d.seam != nil {
		return nil
	}
	return fmt.Errorf("the seam check: %w; parts.verify = false leaves the check out", problem)
}

// seamParts gives the rows as one part, and then the two halves.
func (d *Division) seamParts(width [2]int64) ([]*part, error) {
	c, j := d.splitter, d.splitter.sweep.Job
	// Data is likeliest near the middle. At the very middle, a symmetric object would hide a missing halo.
	after := c.partAt(d.Size, max(d.survey.count*7/16, 1))
	after.Hi = min(after.Hi, after.Lo+width[1])
	before := c.partAt(d.Size, after.Index-1)
	before.Lo = after.Lo - width[0]
	both := before
	both.Hi = after.Hi
	parts := make([]*part, 3)
	for i, rows := range []jobs.Part{both, before, after} {
		var err error
		parts[i], err = c.shape(rows)
		if err != nil {
			return nil, err
		}
	}
	for b, spec := range j.Buffers {
		if !spec.HasSeams() {
			continue
		}
		holder := d.results[b].holder
		if one, two := parts[0].kept[holder], parts[1].kept[holder]+parts[2].kept[holder]; one != two {
			return nil, fmt.Errorf("buffer %q gets %d rows from rows %d to %d as one part, but %d from two; if its shape includes a halo, give it that halo too",
				spec.Name, one, both.Lo, both.Hi, two)
		}
		if err := cmp.Or(c.checkAlike(parts[0], parts[1]), c.checkAlike(parts[0], parts[2])); err != nil {
			return nil, err
		}
	}
	for i, p := range parts {
		err := c.complete(p, func(b int) int64 {
			if i == 2 {
				return d.survey.start(b, after.Index)
			}
			return d.survey.start(b, after.Index) - parts[1].kept[b]
		})
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// launchesDivide reports whether each global size that is known beforehand is a multiple of its local size.
func (d *Division) launchesDivide(parts []*part) bool {
	j, divides := d.splitter.sweep.Job, true
	for _, p := range parts {
		scope := j.Scope(p.Task)
		jobs.EachStep(j.Steps, func(s *jobs.Step) {
			if s.Launch == nil {
				return
			}
			global, _ := scope.Ints(nil, s.Launch.Global)
			local, _ := scope.Ints(nil, s.Launch.Local)
			for i := range min(len(global), len(local)) {
				divides = divides && (local[i] <= 0 || global[i]%local[i] == 0)
			}
		})
	}
	return divides
}

// addSeamCheck adds one task, so that all three parts run on one device. Their Into has no path: the
// worker gives them files of its own.
func (d *Division) addSeamCheck(after []int) {
	if d.seam == nil {
		return
	}
	j, check := d.splitter.sweep.Job, d.seam[0]
	d.readUnpacked(check, int(d.survey.count))
	for i, p := range d.seam {
		for b, spec := range j.Buffers {
			buffer := &p.Buffers[b]
			buffer.Expect = nil
			if i > 0 {
				*buffer = jobs.TaskBuffer{Header: buffer.Header, Start: buffer.Start}
			}
			if !spec.HasSeams() {
				continue
			}
			holder := d.results[b].holder
			first := check.Buffers[holder].Start + check.halos[holder][0]
			buffer.Into = &jobs.Scratch{Placement: array.Placement{
				Axis: p.axes[holder], Start: p.Buffers[holder].Start, Trim: p.halos[holder],
				Blocks: []array.Block{{Range: array.Range{Lo: first, Hi: first + check.kept[holder]}}},
			}}
		}
	}
	check.Halves = []*jobs.Task{d.seam[1].Task, d.seam[2].Task}
	d.add(&Stage{
		Name: SeamCheck, Job: j, Len: 1, After: after,
		Task: func(int) (*jobs.Task, error) { return check.Clone(), nil },
		Label: func(int) string {
			return fmt.Sprintf("the seam check (rows %d to %d, cut at %d)", check.Part.Lo, check.Part.Hi, d.seam[2].Part.Lo)
		},
	})
}
