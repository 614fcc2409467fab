package insight

import (
	"slices"
	"time"
)

// The timeline keeps stretches of tasks that ended one after another. Single tasks picked here and
// there would not show what ran beside them.
const (
	firstTasks  = 4000
	latestTasks = 1000
	sampleTasks = 250 // in each of the stretches between those two
	maxSamples  = 8

	// After a pause this long the timeline starts anew, so that a service shows its latest work.
	longPause = 10 * time.Minute
)

// sampler keeps the first tasks, the latest, and evenly spaced stretches of those between.
type sampler struct {
	seen    int
	first   []Task
	latest  []Task // a ring
	samples []Stretch
	stride  int // tasks from one sample's start to the next
	lastEnd int64
	working int64
}

// add takes a task, and when its device last did one.
func (s *sampler) add(t *Task, previous int64) {
	start := t.start()
	if s.seen > 0 && start-s.lastEnd > int64(longPause) {
		*s = sampler{}
	}
	s.lastEnd = t.Published
	s.working += max(t.Published-max(start, previous), 0)
	beyond := s.seen - firstTasks
	s.seen++
	switch {
	case beyond < 0:
		s.first = append(s.first, *t)
		return
	case beyond == 0:
		s.latest, s.stride = make([]Task, latestTasks), sampleTasks
	}
	s.latest[beyond%latestTasks] = *t
	if beyond == maxSamples*s.stride {
		s.stride *= 2
		s.samples = slices.DeleteFunc(s.samples, func(sample Stretch) bool { return (sample.First-firstTasks)%s.stride != 0 })
	}
	if beyond%s.stride == 0 {
		s.samples = append(s.samples, Stretch{First: s.seen - 1, Tasks: make([]Task, 0, sampleTasks)})
	}
	if last := &s.samples[len(s.samples)-1]; len(last.Tasks) < sampleTasks {
		last.Tasks = append(last.Tasks, *t)
	}
}

// timeline copies what is kept, and joins the stretches that meet.
func (s *sampler) timeline() Timeline {
	timeline, next := Timeline{Tasks: s.seen, Working: s.working}, 0
	add := func(first int, tasks []Task) {
		tasks = tasks[min(max(next-first, 0), len(tasks)):]
		if len(tasks) == 0 {
			return
		}
		if first > next || next == 0 {
			timeline.Stretches, next = append(timeline.Stretches, Stretch{First: first}), first
		}
		last := &timeline.Stretches[len(timeline.Stretches)-1]
		last.Tasks, next = append(last.Tasks, tasks...), next+len(tasks)
	}
	add(0, s.first)
	if s.seen <= firstTasks {
		return timeline
	}
	latestFrom := max(firstTasks, s.seen-latestTasks)
	for _, sample := range s.samples {
		if sample.First < latestFrom {
			add(sample.First, sample.Tasks)
		}
	}
	oldest := (latestFrom - firstTasks) % latestTasks
	add(latestFrom, slices.Concat(s.latest[oldest:], s.latest[:oldest])[:s.seen-latestFrom])
	return timeline
}
