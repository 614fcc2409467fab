package plan

import (
	"fmt"
	"path/filepath"
	"slices"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/storage/array"
)

// parents returns the range of upstream tasks whose outputs a from buffer holds.
func (r *resolver) parents(b int) (first, count int, err error) {
	spec, planned := &r.Job.Buffers[b], &r.buffers[b]
	if !spec.Gather {
		return int(r.From[planned.link].Parent[r.task.Index]), 1, nil
	}
	all := planned.upstream.Len
	bounds, err := r.slice(spec)
	switch {
	case err != nil || bounds == nil:
		return 0, all, err
	case bounds[0] < 0 || bounds[0] >= bounds[1] || bounds[1] > int64(all):
		return 0, 0, fmt.Errorf("slice %v must take some of the %d tasks of job %q", bounds, all, spec.FromJob)
	}
	return int(bounds[0]), int(bounds[1] - bounds[0]), nil
}

// upstream gives the resolver of the task that a from buffer comes from.
func (r *resolver) upstream(b, parent int) *resolver {
	sweep := r.buffers[b].upstream
	up := sweep.resolver(sweep.newTask(parent))
	up.preview = r.preview
	return up
}

// findProduced finds the upstream outputs. Their names are worked out afresh, so that it makes no
// difference whether those tasks ran now or in an earlier run.
func (r *resolver) findProduced(b int) error {
	first, count, err := r.parents(b)
	if err != nil {
		return err
	}
	up := r.buffers[b].upstream
	inputs, err := inParallel(count, func(from, to int) (inputs []task.Input, err error) {
		for parent := first + from; parent < first+to; parent++ {
			input := task.Input{Produced: true}
			name, err := r.upstream(b, parent).outputName(r.buffers[b].source)
			if err == nil {
				input.Path = filepath.Join(up.Folder, name)
			}
			if err == nil && !r.preview {
				input.ID, err = fileid.Stat(input.Path)
			}
			if err != nil {
				return nil, fmt.Errorf("from %s: %w", up.Name(parent), err)
			}
			inputs = append(inputs, input)
		}
		return inputs, nil
	})
	if err == nil {
		r.task.Buffers[b].Inputs = inputs
	}
	return err
}

func (r *resolver) producedHeader(b int) (array.Header, error) {
	buffer, gather := &r.task.Buffers[b], r.Job.Buffers[b].Gather
	first, count, err := r.parents(b)
	if err != nil {
		return array.Header{}, err
	}
	given := buffer.Read
	if gather {
		given.Slice = nil // it chose the parts
	}
	h, options, err := r.part(b, first, buffer.Inputs[0], given)
	if buffer.Read = options; err != nil || !gather {
		return h, err
	}
	_, err = inParallel(count-1, func(from, to int) ([]struct{}, error) {
		for i := from + 1; i <= to; i++ {
			other, otherOptions, err := r.part(b, first+i, buffer.Inputs[i], given)
			if err != nil {
				return nil, err
			}
			if !alike(h, other) || otherOptions.Type != options.Type {
				return nil, fmt.Errorf("gather needs one type and shape, but %s is %s and %s is %s",
					buffer.Inputs[0].Path, h, buffer.Inputs[i].Path, other)
			}
		}
		return nil, nil
	})
	h.Shape = slices.Concat([]int64{int64(count)}, h.Shape)
	return h, err
}

// part reads the header of one upstream task's output, and says how that file is to be read.
func (r *resolver) part(b, parent int, input task.Input, o array.ReadOptions) (array.Header, array.ReadOptions, error) {
	if r.preview {
		h, err := r.foresee(b, parent, o)
		return h, o, err
	}
	o.Written = array.IsTable(input.Path)
	if array.Untyped(input.Path) || array.DropsOnes(input.Path) {
		var err error
		if o, err = r.asSaved(b, parent, input.Path, o); err != nil {
			return array.Header{}, o, err
		}
	}
	buffer := &r.task.Buffers[b]
	described, err := r.plan.headers.read(fileid.Open, input, o, buffer.Shared && len(buffer.Inputs) < cachedHeaders)
	return described.Header, o, err
}

// asSaved adds to o what a file's format leaves out, from the buffer that wrote it.
func (r *resolver) asSaved(b, parent int, path string, o array.ReadOptions) (array.ReadOptions, error) {
	up := r.buffers[b].upstream
	saved, known, err := r.upstream(b, parent).finalHeader(r.buffers[b].source)
	switch known = known && saved.Type != array.Struct; {
	case known && o.Type != 0 && o.Type != saved.Type:
		return o, fmt.Errorf("job %q wrote %s, but type is %q; to convert it, use cast = %[3]q instead", up.Job.Name, saved, o.Type)
	case known:
		if o.Type = saved.Type; o.Shape == nil {
			o.Shape = saved.Shape
		}
		return o, nil
	case !array.Untyped(path) || o.Type != 0 && o.Shape != nil:
		return o, nil
	case err != nil:
		return o, fmt.Errorf("from %s: %w", up.Name(parent), err)
	}
	return o, fmt.Errorf("the type and shape of %s cannot be told from job %q; write it as .npy, or give type and shape here", path, up.Job.Name)
}
