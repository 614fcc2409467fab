package plan

import (
	"fmt"

	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// shortRun is the length below which a part's stretches of a file are not worth a system call each.
const shortRun = 16 << 10

// Division is the work of one task that is split, or that merges other tasks. It is safe for concurrent use.
type Division struct {
	Size    int64
	Stages  []*Stage          // each after those that it needs
	Files   map[string]File   // by path: the files that do not start empty
	Outputs map[string]string // by name: the path of each output that tasks fill in place

	sweep    *Sweep
	whole    *jobs.Task
	splitter *Splitter // nil unless the job is split
	survey   *survey
	prefix   string
	seam     []*part     // the check and its halves; nil if there is none
	unpacked []*unpacked // by buffer; nil for one that is read from its own files
	results  []*result   // by buffer; nil unless it IsJoined
}

// Stage is some like tasks of a Division.
type Stage struct {
	Name  string
	Job   *jobs.Job
	Host  bool // its tasks need no device
	Len   int
	After []int  // the stages that must have finished whole
	From  []Link // those that it follows task by task

	Task  func(i int) (*jobs.Task, error)
	Label func(i int) string       // says which task it is
	Frees func(i int) []string     // the files that are needless once a task is done; may be nil
	Takes func(i int) []task.Input // what a task merges of the whole's inputs; may be nil
}

// The names of stages.
const (
	Unpacking = "unpacking"
	SeamCheck = "seam check"
	Parts     = "parts"
	Merging   = "merging"
	LastPass  = "last pass"
	Rest      = "steps" // the task itself, once its inputs are merged
)

// File is one that several tasks fill.
type File struct {
	Size   int64
	Name   string // of the output that it becomes; empty for a scratch file
	Header array.Header
}

// result is where the parts of one buffer come together.
type result struct {
	header   array.Header
	holder   int // the buffer that the name holds after the last step
	place    jobs.Scratch
	inBlocks bool // each part has a block of its own
	lastPass bool // place is not yet the output
	levels   []level
	stack    *jobs.TaskBuffer // the inputs, if it is merged across tasks
}

// Divide plans parts of one size. The path of each of their files starts with prefix.
func (c *Splitter) Divide(size int64, prefix string) (*Division, error) {
	d, err := c.divide(size, prefix)
	if err != nil {
		return nil, c.sweep.Job.Errorf("%w", err)
	}
	return d, nil
}

func (c *Splitter) divide(size int64, prefix string) (*Division, error) {
	v, err := c.survey(size)
	if err != nil {
		return nil, err
	}
	j := c.sweep.Job
	d := &Division{
		Size: size, Files: map[string]File{}, Outputs: map[string]string{}, sweep: c.sweep, whole: c.whole, splitter: c, survey: v, prefix: prefix,
		unpacked: make([]*unpacked, len(j.Buffers)), results: make([]*result, len(j.Buffers)),
	}
	for b := range j.Buffers {
		if err := d.planResult(b); err != nil {
			return nil, err
		}
	}
	if err := d.chooseSeam(); err != nil {
		return nil, err
	}
	before := d.addUnpacking()
	d.addSeamCheck(before)
	parts := d.add(&Stage{
		Name: Parts, Job: j, Host: len(j.Steps) == 0, Len: int(v.count), After: before, Task: d.part,
		Label: func(i int) string { return describePart(c.partAt(size, int64(i))) },
	})
	for b, r := range d.results {
		if r != nil {
			d.addMerging(b, parts)
		}
	}
	d.addLastPass()
	return d, nil
}

func (d *Division) add(s *Stage) int {
	d.Stages = append(d.Stages, s)
	return len(d.Stages) - 1
}

func (d *Division) path(format string, args ...any) string {
	return d.prefix + fmt.Sprintf(format, args...)
}

// planResult lets tasks write straight into a buffer's output, where its format and the cut allow.
func (d *Division) planResult(b int) (err error) {
	c, v := d.splitter, d.survey
	spec, name := &c.sweep.Job.Buffers[b], c.whole.Buffers[b].Write
	if !spec.IsJoined() {
		return nil
	}
	r := &result{place: jobs.Scratch{Path: d.path("out-%d", b)}}
	d.results[b] = r
	r.header, r.holder, err = v.resultOf(c.sweep, b)
	if err != nil {
		return err
	}
	file := File{Size: r.header.Unpadded().Bytes()}
	var offset int64
	var isFlat bool
	if name != "" {
		if err := array.CheckHolds(name, r.header); err != nil {
			return fmt.Errorf("buffer %q: write: %w", spec.Name, err)
		}
		offset, isFlat = array.FlatOffset(name, r.header)
	}
	axis := v.first.axes[r.holder]
	r.inBlocks = spec.Reduce == nil && v.count > 1 && hasShortRuns(r.header, axis, v.first.kept[r.holder])
	r.lastPass = !isFlat || r.inBlocks || spec.Expect != nil || spec.Tabulation != nil
	if planned := c.whole.Buffers[b].Temporary; planned != nil && !alike(planned.Header, r.header) {
		return fmt.Errorf("buffer %q: its length follows the parts' size, which had to shrink; give parts.size, or give it a write", spec.Name)
	}
	if r.lastPass {
		offset = 0
	} else {
		file = File{offset + file.Size, name, r.header}
		d.Outputs[name] = r.place.Path
	}
	d.Files[r.place.Path] = file
	if spec.Reduce != nil {
		r.place.Placement = array.WholeAt(offset)
		from := ofParts
		if c.folds {
			from = ofFolds
		}
		r.levels = planLevels(spec.Reduce, r.header, v.count, from)
		return c.checkMergedShape(b, r.holder)
	}
	r.place.Placement = array.Placement{Axis: axis, Blocks: []array.Block{{Range: array.Range{Hi: r.header.Shape[axis]}, Offset: offset}}}
	if r.inBlocks {
		r.place.Blocks = inBlocks(r.header, axis, int(v.count), func(i int) array.Range {
			return array.Range{Lo: v.start(r.holder, int64(i)), Hi: v.start(r.holder, int64(i)+1)}
		})
	}
	return nil
}

func hasShortRuns(h array.Header, axis int, rows int64) bool {
	outer, _, rowBytes := h.Rows(axis)
	return outer > 1 && rows*rowBytes < shortRun
}

// inBlocks lays ranges of an array's rows one after another.
func inBlocks(h array.Header, axis, count int, rows func(i int) array.Range) []array.Block {
	outer, _, rowBytes := h.Rows(axis)
	blocks := make([]array.Block, count)
	var offset int64
	for i := range blocks {
		blocks[i] = array.Block{Range: rows(i), Offset: offset}
		offset += outer * blocks[i].Len() * rowBytes
	}
	return blocks
}

func (d *Division) part(i int) (*jobs.Task, error) {
	c, index := d.splitter, int64(i)
	p, err := c.shape(c.partAt(d.Size, index))
	if err == nil {
		err = c.complete(p, func(b int) int64 { return d.survey.start(b, index) })
	}
	if err != nil {
		return nil, c.sweep.Job.Errorf("%w", err)
	}
	d.readUnpacked(p, i)
	for b, r := range d.results {
		switch {
		case r == nil:
		case c.sweep.Job.Buffers[b].Reduce != nil:
			buffer := &p.Buffers[b]
			buffer.Into = d.mergeInput(b, 0, i)
			if c.folds {
				buffer.Fold = &array.Fold{Reduction: c.sweep.Job.Buffers[b].Reduce.Reduction, Axis: p.axes[b]}
			}
		default:
			into := r.place
			into.Start, into.Trim = p.Buffers[r.holder].Start, p.halos[r.holder]
			if r.inBlocks {
				into.Blocks = into.Blocks[i : i+1]
			}
			p.Buffers[b].Into = &into
		}
	}
	return p.Task, nil
}

// hostTask is a task of the job that does nothing, until one of its buffers is filled in.
func (d *Division) hostTask() *jobs.Task {
	whole := d.whole
	t := &jobs.Task{Name: whole.Name, Each: whole.Each, Shapes: whole.Shapes, Buffers: make([]jobs.TaskBuffer, len(whole.Buffers))}
	for b := range t.Buffers {
		t.Buffers[b].Header = whole.Buffers[b].Header // for expressions
	}
	return t
}

// addLastPass compares and writes the results that tasks cannot fill in place.
func (d *Division) addLastPass() {
	c := d.splitter
	var buffers, after []int
	for b, r := range d.results {
		if r != nil && r.lastPass {
			buffers = append(buffers, b)
		}
	}
	if buffers == nil {
		return
	}
	for i := range d.Stages {
		after = append(after, i)
	}
	task := func(i int) (*jobs.Task, error) {
		b, t := buffers[i], d.hostTask()
		r, whole := d.results[b], &c.whole.Buffers[b]
		t.Buffers[b] = jobs.TaskBuffer{
			Header: r.header.Unpadded(), From: &r.place, Write: whole.Write, Expect: whole.Expect, ExpectTable: whole.ExpectTable,
			Tabled: whole.Tabled,
			Into:   whole.Into,
		}
		return t, nil
	}
	d.add(&Stage{
		Name: LastPass, Job: c.sweep.Job, Host: true, Len: len(buffers), After: after, Task: task,
		Label: func(i int) string { return "the last pass over " + c.sweep.Job.Buffers[buffers[i]].Name },
	})
}
