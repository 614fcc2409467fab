package insight

import (
	"cmp"
	"slices"

	"clbatch/devicepool/wire"
)

// Load says, for three kinds of work, in what part of the devices' working time it was going on.
// They overlap, so the parts may add up to more than 1.
type Load struct {
	Bound   string  `json:"bound"` // the largest: kernels, copies or disk
	Kernels float64 `json:"kernels"`
	Copies  float64 `json:"copies"`
	Disk    float64 `json:"disk"`
}

func (t Timeline) load() (load Load) {
	var working float64
	for _, stretch := range t.Stretches {
		byDevice := map[string][]*Task{}
		for i, task := range stretch.Tasks {
			byDevice[task.Device] = append(byDevice[task.Device], &stretch.Tasks[i])
		}
		for _, tasks := range byDevice {
			working += load.add(tasks)
		}
	}
	if working == 0 {
		return Load{}
	}
	load = Load{"kernels", load.Kernels / working, load.Copies / working, load.Disk / working}
	if load.Disk > max(load.Kernels, load.Copies) {
		load.Bound = "disk"
	} else if load.Copies > load.Kernels {
		load.Bound = "copies"
	}
	return load
}

// add adds one device's nanoseconds of each kind of work, and returns its working time.
func (l *Load) add(tasks []*Task) float64 {
	var kernels, copies, disk, whole, onWorker []wire.Span
	for _, t := range tasks {
		start, end := (&wire.Result{Phases: t.Phases}).Extent()
		if t.Phases[wire.Kernel].Start != 0 {
			kernels = append(kernels, t.Phases[wire.Kernel])
		}
		copies = append(copies, t.Phases[wire.Upload], t.Phases[wire.Download])
		disk = append(disk, t.Phases[wire.Read], t.Phases[wire.Write])
		onWorker = append(onWorker, wire.Span{Start: start, End: end})
		whole = append(whole, wire.Span{Start: start, End: max(end, t.Published)})
	}
	working, active := covered(whole), covered(onWorker)
	if len(kernels) > 0 { // tasks that were not timed are taken to be like the others
		l.Kernels += min(active, busy(kernels)*float64(len(tasks))/float64(len(kernels)))
	}
	l.Copies += busy(copies)
	// When nothing goes on but publishing, the run is waiting for the disk to sync.
	l.Disk += busy(disk) + working - active
	return working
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
