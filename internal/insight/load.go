package insight

import (
	"cmp"
	"slices"

	"clbatch/devicepool/wire"
)

// Load says, for three kinds of work, in what part of the devices' working time it was going on.
// They overlap, so the parts may add up to more than 1.
type Load struct {
	Bound   string  `json:"bound"` // kernels, copies, disk or, if all three are small, overhead
	Kernels float64 `json:"kernels"`
	Copies  float64 `json:"copies"`
	Disk    float64 `json:"disk"`
}

// saturated is a load that leaves nothing to gain elsewhere. Reading and writing go on in many
// threads, so the disk may be busy all the time and still not be the limit.
const saturated = 0.9

// effort is nanoseconds in which a device had some kind of work going on.
type effort struct{ kernels, copies, files, any float64 }

func (t Timeline) load() Load {
	var all effort
	working, seen, reached := float64(t.Working), 0.0, 0
	for _, stretch := range t.Stretches {
		// A stretch stands also for the tasks that were left out before it.
		weight := float64(stretch.First+len(stretch.Tasks)-reached) / float64(len(stretch.Tasks))
		reached = stretch.First + len(stretch.Tasks)
		byDevice := map[string][]*Task{}
		for i, task := range stretch.Tasks {
			byDevice[task.Device] = append(byDevice[task.Device], &stretch.Tasks[i])
		}
		for _, tasks := range byDevice {
			e := effortOf(tasks)
			all = effort{all.kernels + weight*e.kernels, all.copies + weight*e.copies, all.files + weight*e.files, all.any + weight*e.any}
			seen += e.any
		}
	}
	working = max(working, seen)
	if working == 0 {
		return Load{}
	}
	// When nothing goes on but publishing, the run is waiting for the disk to sync.
	disk := all.files + max(working-all.any, 0)
	load := Load{"kernels", min(all.kernels/working, 1), min(all.copies/working, 1), min(disk/working, 1)}
	switch {
	case load.Kernels+load.Copies+load.Disk < 0.5:
		load.Bound = "overhead"
	case max(load.Kernels, load.Copies) < saturated && load.Disk > max(load.Kernels, load.Copies):
		load.Bound = "disk"
	case load.Kernels < saturated && load.Copies > load.Kernels:
		load.Bound = "copies"
	}
	return load
}

// effortOf takes tasks of one device.
func effortOf(tasks []*Task) effort {
	var kernels, copies, files, whole []wire.Span
	for _, t := range tasks {
		if t.Phases[wire.Kernel].Start != 0 {
			kernels = append(kernels, t.Phases[wire.Kernel])
		}
		copies = append(copies, t.Phases[wire.Upload], t.Phases[wire.Download])
		files = append(files, t.Phases[wire.Read], t.Phases[wire.Write])
		start, end := (&wire.Result{Phases: t.Phases}).Extent()
		whole = append(whole, wire.Span{Start: start, End: end})
	}
	e := effort{copies: busy(copies), files: busy(files), any: covered(whole)}
	if len(kernels) > 0 { // tasks that were not timed are taken to be like the others
		e.kernels = min(e.any, busy(kernels)*float64(len(tasks))/float64(len(kernels)))
	}
	return e
}

// busy is covered, less the gaps within spans where their Busy times show that there are some.
func busy(spans []wire.Span) float64 {
	var sum float64
	for _, s := range spans {
		sum += float64(s.Busy)
	}
	return min(sum, covered(spans))
}

// covered is the time in which at least one of the spans lasts.
func covered(spans []wire.Span) float64 {
	slices.SortFunc(spans, func(a, b wire.Span) int { return cmp.Compare(a.Start, b.Start) })
	var sum, reached int64
	for _, s := range spans {
		if s.Start != 0 && s.End > reached {
			sum, reached = sum+s.End-max(s.Start, reached), s.End
		}
	}
	return float64(sum)
}
