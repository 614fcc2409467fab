package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	maxTimings = 1000
	memorySpan = 16  // samples that a running mean remembers
	surprise   = 3.0 // two costs in a row this many times off mean that things have changed
	caution    = 2.5 // mean errors added to an estimate that decides where a last task goes

	slowFactor   = 10
	slowSeconds  = 2.0 // nothing shorter draws a warning
	slowSiblings = 3   // timed before any task is called slow
	buildSeconds = 60.0
)

// Timing is what has been learned about one kind of job on one device.
type Timing struct {
	Kind   string `json:"kind"`
	Device string `json:"device"`
	// SecondsPerByte times a task's memory plus 256 KiB is its expected cost.
	SecondsPerByte float64 `json:"seconds_per_byte"`
	Samples        int     `json:"samples"`
}

type timingKey struct{ kind, device string }

type timing struct {
	Timing
	weight  float64 // the decayed total size of the tasks behind SecondsPerByte
	seen    int     // costs observed by this process; the first may include warming up
	offBy   int     // +1 or -1 if the last cost was surprisingly high or low
	pending float64 // total size of the tasks now on the device
	tick    int64   // when it last learned
}

// estimate is a task's expected seconds, or 0 if unknown.
func (m *timing) estimate(t *entry) float64 { return m.SecondsPerByte * t.size() }

// cautious allows for how wrong the job's estimates have been, which costs most on a slow device.
func (m *timing) cautious(t *entry) float64 { return m.estimate(t) * (1 + caution*t.job.spread) }

func (m *timing) observe(size, seconds float64) {
	offBy := 0
	if ratio := seconds / size / m.SecondsPerByte; ratio > surprise {
		offBy = 1
	} else if ratio < 1/surprise {
		offBy = -1
	}
	switch warmUp := m.seen == 1 && seconds/size < m.SecondsPerByte/2; {
	case warmUp:
		m.weight = 0
	case offBy != 0 && offBy == m.offBy:
		m.weight = min(m.weight, size)
	}
	m.weight = m.weight*(1-1.0/memorySpan) + size
	m.SecondsPerByte += (seconds/size - m.SecondsPerByte) * size / m.weight
	m.seen++
	if m.seen > 1 {
		m.offBy = offBy
	}
	m.Samples = min(m.Samples+1, maxWindow)
}

// blend moves a running mean towards a sample. A mean of 0 has had none.
func blend(mean, sample float64) float64 {
	if mean == 0 {
		return sample
	}
	return mean + (sample-mean)/memorySpan
}

func (s *Scheduler) timing(j *job, d *device) *timing {
	seat := s.seat(j, d)
	if seat.timing == nil {
		key := timingKey{j.Kind, d.ID}
		seat.timing = s.timings[key]
		if seat.timing == nil {
			seat.timing = &timing{Timing: Timing{Kind: j.Kind, Device: d.ID}}
			s.remember(seat.timing)
		}
	}
	return seat.timing
}

// remember stores a timing, and now and then forgets the stalest. Live jobs keep hold of their own.
func (s *Scheduler) remember(m *timing) {
	s.timings[timingKey{m.Kind, m.Device}] = m
	if len(s.timings) > 2*maxTimings {
		for _, stale := range s.timingsByAge()[:maxTimings] {
			delete(s.timings, timingKey{stale.Kind, stale.Device})
		}
	}
}

func (s *Scheduler) timingsByAge() []*timing {
	return slices.SortedFunc(maps.Values(s.timings), func(a, b *timing) int { return cmp.Compare(a.tick, b.tick) })
}

func (s *Scheduler) learn(t *entry, seconds float64) {
	j, m := t.job, t.seat.timing
	if expected := m.estimate(t); m.Samples > 1 {
		j.spread += (min(math.Abs(seconds-expected)/expected, 1) - j.spread) / memorySpan
	}
	j.meanCost = blend(j.meanCost, seconds)
	j.measured++

	before := m.SecondsPerByte
	m.observe(t.size(), seconds)
	t.device.backlog += m.pending * (m.SecondsPerByte - before)
	s.timingTick++
	m.tick = s.timingTick
	s.remember(m)
}

// Timings returns the 1,000 most recently learned timings at most, oldest first.
func (s *Scheduler) Timings() []Timing {
	var learned []Timing
	for _, m := range s.timingsByAge() {
		if m.Samples > 0 {
			learned = append(learned, m.Timing)
		}
	}
	return learned[max(len(learned)-maxTimings, 0):]
}

// SetTimings restores what Timings returned in an earlier run; call it before the first Dispatch.
// They are only a first guess, which the first task to be timed replaces.
func (s *Scheduler) SetTimings(saved []Timing) {
	for _, t := range saved {
		if t.Samples > 0 && t.SecondsPerByte > 0 && !math.IsInf(t.SecondsPerByte, 0) {
			t.Samples = min(t.Samples, memorySpan)
			s.timingTick++
			s.remember(&timing{Timing: t, tick: s.timingTick})
		}
	}
}

// usualCost is what a task's siblings suggest it should take.
func (t *entry) usualCost() float64 { return max(t.seat.timing.estimate(t), t.job.meanCost) }

// slowAfter is the cost above which a task draws a warning, if it can draw one.
func (t *entry) slowAfter() (seconds float64, ok bool) {
	return max(slowFactor*t.usualCost(), slowSeconds), !t.warned && t.job.measured >= slowSiblings
}

func (s *Scheduler) warnIfSlow(t *entry, seconds float64) {
	if limit, ok := t.slowAfter(); ok && seconds >= limit {
		t.warned = true
		s.runner.Warn(t.job.ID, t.index, "task_slow", fmt.Sprintf("has taken %v on %s, where others of its job take about %v",
			duration(seconds).Round(time.Millisecond), t.device.ID, duration(t.usualCost()).Round(time.Microsecond)))
	}
}

// watchForSlowTask warns of a device's oldest task while it still runs, since it may never end.
func (s *Scheduler) watchForSlowTask(d *device) {
	t := d.tasks.first
	if t == nil {
		return
	}
	limit, ok := t.slowAfter()
	limit += d.backlog // it may be sharing the device with all of that
	if t.parked {
		limit += buildSeconds
	}
	if ok && s.due(d.headSince.Add(duration(limit))) {
		s.warnIfSlow(t, s.now.Sub(d.headSince).Seconds())
	}
}
