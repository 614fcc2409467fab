package insight

import (
	"cmp"
	"slices"

	"clbatch/devicepool/wire"
)

// Timeline says when tasks went through their phases.
type Timeline struct {
	Tasks     int   // that were done; the stretches may hold only some of them
	Working   int64 // nanoseconds in which a device had a task that was not yet published, summed over devices
	Stretches []Stretch
}

// Stretch is tasks that were done one after another, with none left out.
type Stretch struct {
	First int // how many were done before it
	Tasks []Task
}

// Task is one task on the timeline. Times are in nanoseconds since 1970.
type Task struct {
	Job, Name, Kernels, Device string
	Phases                     [wire.PhaseCount]wire.Span
	Published                  int64
}

func (t *Task) start() int64 {
	start := t.Published
	for _, span := range t.Phases {
		if span.Start != 0 {
			start = min(start, span.Start)
		}
	}
	return start
}

// Kept is the number of tasks in the stretches.
func (t Timeline) Kept() (n int) {
	for _, s := range t.Stretches {
		n += len(s.Tasks)
	}
	return n
}

// Origin is when the first task began.
func (t Timeline) Origin() (origin int64) {
	for _, s := range t.Stretches {
		for i := range s.Tasks {
			if start := s.Tasks[i].start(); origin == 0 || start < origin {
				origin = start
			}
		}
	}
	return origin
}

// Bar is one phase of a task, placed so that it overlaps no other of its device, phase and lane.
type Bar struct {
	wire.Span
	Task   *Task
	Phase  wire.Phase
	Lane   int
	Shared int // how many tasks it stands for: small ones are copied together
}

// Bars lays out the stretch, in order of device, phase and start.
func (s Stretch) Bars() []Bar {
	var all []Bar
	for i := range s.Tasks {
		for phase, span := range s.Tasks[i].Phases {
			if span.Start != 0 {
				all = append(all, Bar{Span: span, Task: &s.Tasks[i], Phase: wire.Phase(phase), Shared: 1})
			}
		}
	}
	byRow := func(a, b Bar) int {
		return cmp.Or(cmp.Compare(a.Task.Device, b.Task.Device), cmp.Compare(a.Phase, b.Phase))
	}
	slices.SortFunc(all, func(a, b Bar) int {
		return cmp.Or(byRow(a, b), cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
	})
	bars := all[:0]
	var laneEnds []int64
	for _, bar := range all {
		if len(bars) > 0 {
			last := &bars[len(bars)-1]
			if byRow(*last, bar) != 0 {
				laneEnds = laneEnds[:0]
			} else if bar.Phase != wire.Kernel && last.Start == bar.Start && last.End == bar.End {
				last.Shared++
				last.Busy += bar.Busy
				continue
			}
		}
		bar.Lane = slices.IndexFunc(laneEnds, func(end int64) bool { return end < bar.Start })
		if bar.Lane < 0 {
			bar.Lane, laneEnds = len(laneEnds), append(laneEnds, 0)
		}
		laneEnds[bar.Lane] = bar.End
		bars = append(bars, bar)
	}
	return bars
}
