package plan

import (
	"fmt"

	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// level is one round of merging a buffer. Each of its tasks merges up to fanIn neighbours, so the order
// is fixed by the number of parts and the buffer's size alone.
type level struct {
	inputs int
	fanIn  int
	header array.Header // of each input, without padding
}

func (l level) tasks() int { return (l.inputs + l.fanIn - 1) / l.fanIn }

// fanInOf bounds what waits for one merge, or what a merging kernel has on its device. Other tasks'
// outputs may wait in memory, but are too many to be widened and written after every few.
func fanInOf(reduce *jobs.Reduce, bytes int64, across bool) int {
	room, least, most := int64(256<<20), int64(2), int64(64)
	if reduce.Kernel != "" {
		room, most = 256<<10, 32
	} else if across {
		room, least = 64<<20, 8
	}
	return int(min(max(room/max(bytes, 1), least), most))
}

// origin is what the first level merges.
type origin int

const (
	ofParts origin = iota
	ofFolds        // they have the wide type, so even one needs a level
	ofTasks
)

func planLevels(reduce *jobs.Reduce, h array.Header, parts int64, from origin) (levels []level) {
	next := level{inputs: int(parts), header: h.Unpadded()}
	if from == ofFolds {
		next.header.Type = h.Type.Wide()
	}
	for next.inputs > 1 || from != ofParts && levels == nil {
		next.fanIn = fanInOf(reduce, next.header.Bytes(), from == ofTasks && levels == nil)
		levels = append(levels, next)
		next.inputs = next.tasks()
		if reduce.Kernel == "" {
			next.header.Type = h.Type.Wide()
		}
	}
	return levels
}

// checkMergedShape refuses a result whose shape would depend on a size that clbatch has chosen.
func (c *Splitter) checkMergedShape(b, holder int) error {
	one, err := c.shape(c.typical(1))
	all, errOfAll := c.shape(c.typical(max(c.total, 1)))
	if c.given == 0 && !c.folds && err == nil && errOfAll == nil && !alike(one.Buffers[holder].Header, all.Buffers[holder].Header) {
		return fmt.Errorf("buffer %q: its shape follows the part's size, so that of the merged result would too; give it a shape of its own, or give parts.size",
			c.sweep.Job.Buffers[b].Name)
	}
	return nil
}

// mergeInput says where one input of a level lies. Those of one merge share a file. Past the last level is the result.
func (d *Division) mergeInput(b, depth, i int) *jobs.Scratch {
	r := d.results[b]
	if depth == len(r.levels) {
		return &r.place
	}
	l := r.levels[depth]
	return &jobs.Scratch{
		Path:      d.path("merge-%d-%d-%d", b, depth, i/l.fanIn),
		Placement: array.WholeAt(int64(i%l.fanIn) * l.header.Bytes()),
	}
}

// count is how many arrays one of the level's tasks merges.
func (l level) count(task int) int { return min(l.fanIn, l.inputs-task*l.fanIn) }

// addMerging adds a stage for each level, after the stage of the parts if there is one. It returns the last.
func (d *Division) addMerging(b, before int) int {
	j, r := d.sweep.Job, d.results[b]
	for depth, l := range r.levels {
		s := &Stage{
			Name: Merging, Job: j, Host: true, Len: l.tasks(),
			Task:  func(i int) (*jobs.Task, error) { return d.reduction(b, depth, i), nil },
			Label: func(int) string { return "merging " + j.Buffers[b].Name },
		}
		if j.Buffers[b].Merging().Kernel != "" {
			s.Job, s.Host = j.MergeJob(b, l.fanIn), false
			s.Task = func(i int) (*jobs.Task, error) { return d.kernelMerge(b, depth, i) }
		}
		if r.stack != nil && depth == 0 {
			s.Takes = func(i int) []task.Input { return r.stack.Inputs[i*l.fanIn:][:l.count(i)] }
		} else {
			s.From = []Link{l.linkTo(before)}
			s.Frees = func(i int) []string { return []string{d.mergeInput(b, depth, i*l.fanIn).Path} }
		}
		before = d.add(s)
	}
	return before
}

func (l level) linkTo(stage int) Link {
	link := Link{Sweep: stage, Parent: make([]int32, l.tasks()), Count: make([]int32, l.tasks())}
	for i := range link.Parent {
		link.Parent[i], link.Count[i] = int32(i*l.fanIn), int32(l.count(i))
	}
	return link
}

// mergeSource gives a buffer that starts from some neighbouring inputs of a level.
func (d *Division) mergeSource(b, depth, first, count int) jobs.TaskBuffer {
	if r := d.results[b]; r.stack != nil && depth == 0 {
		return r.stack.Cut(array.Cut{Range: array.Range{Lo: int64(first), Hi: int64(first + count)}})
	}
	return jobs.TaskBuffer{Header: d.results[b].header, From: d.mergeInput(b, depth, first)}
}

// reduction keeps values in their wide type until the last level.
func (d *Division) reduction(b, depth, i int) *jobs.Task {
	r := d.results[b]
	l, isLast := r.levels[depth], depth == len(r.levels)-1
	merge := &array.Merge{Reduction: d.sweep.Job.Buffers[b].Merging().Reduction, Stack: l.header}
	merge.Stack.Shape = append([]int64{int64(l.count(i))}, l.header.Shape...)
	total := int64(r.levels[0].inputs)
	if r.stack == nil {
		total = d.splitter.total
	}
	ofMeans := merge.Reduction == array.Mean && depth == 0 && r.stack == nil && !d.splitter.folds
	for k := 0; k < l.count(i) && ofMeans; k++ {
		merge.Weights = append(merge.Weights, d.splitter.partAt(d.Size, int64(i*l.fanIn+k)).Len())
	}
	buffer := d.mergeSource(b, depth, i*l.fanIn, l.count(i))
	buffer.Header, buffer.Read.Pad = r.header.Unpadded(), false
	if !isLast {
		buffer.Header = r.levels[depth+1].header
	} else if merge.Reduction == array.Mean {
		merge.Divisor = total
	}
	buffer.Merge, buffer.Into = merge, d.mergeInput(b, depth+1, i)
	t := d.hostTask()
	t.Buffers[b] = buffer
	return t
}

// kernelMerge builds the source as the task, or its first part, does.
func (d *Division) kernelMerge(b, depth, i int) (t *jobs.Task, err error) {
	r, built := d.results[b], d.whole
	if d.splitter != nil {
		built, err = d.part(0)
	}
	if err != nil {
		return nil, err
	}
	l := r.levels[depth]
	t = &jobs.Task{Defines: built.Defines, Options: built.Options, Each: jobs.MergeValues(l.count(i), r.header), Buffers: make([]jobs.TaskBuffer, l.fanIn)}
	for k := range t.Buffers {
		t.Buffers[k].Header = r.header
		if k < l.count(i) {
			t.Buffers[k] = d.mergeSource(b, depth, i*l.fanIn+k, 1)
		}
	}
	t.Buffers[0].Into = d.mergeInput(b, depth+1, i)
	return t, nil
}

// DivideMerges plans a task from Resolve or Preview that merges other tasks' outputs, and is not split.
// The path of each of its files starts with prefix.
func (s *Sweep) DivideMerges(t *jobs.Task, prefix string) *Division {
	d := &Division{Files: map[string]File{}, Outputs: map[string]string{}, sweep: s, whole: t, prefix: prefix}
	d.results = make([]*result, len(t.Buffers))
	var merged []int
	for b, spec := range s.Job.Buffers {
		if spec.Across == nil {
			continue
		}
		was := &t.Buffers[b]
		stack := &jobs.TaskBuffer{Header: was.Header, Inputs: was.Inputs, Read: was.Read, Stacked: was.Stacked}
		stack.Header.Shape = stack.Stacked
		d.results[b] = &result{
			header: was.Header, stack: stack, place: jobs.Scratch{Path: d.path("out-%d", b), Placement: array.WholeAt(0)},
			levels: planLevels(spec.Across, was.Header, int64(len(was.Inputs)), ofTasks),
		}
		merged = append(merged, d.addMerging(b, 0))
	}
	d.add(&Stage{
		Name: Rest, Job: s.Job, Host: len(s.Job.Steps) == 0, Len: 1, After: merged,
		Task: d.rest, Label: func(int) string { return "after merging" },
	})
	return d
}

func (d *Division) rest(int) (*jobs.Task, error) {
	t := d.whole.Clone()
	for b, r := range d.results {
		if r != nil {
			buffer := &t.Buffers[b]
			buffer.Inputs, buffer.Gather, buffer.Shared, buffer.Stacked = nil, 0, false, nil
			buffer.Read, buffer.From = array.ReadOptions{}, &r.place
		}
	}
	return t, nil
}
