package scheduler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"clbatch/internal/task"
)

// mix is a simulated machine and job: speeds from 1 to 10, and 50 tasks a device whose costs also
// spread tenfold. The scheduler starts with no timings.
type mix struct {
	speeds []float64
	bytes  []int64
	costs  []time.Duration // at speed 1
}

// newMix makes costs follow the buffers' sizes to within 20%, or with hidden set, not at all.
func newMix(devices, seed int, hidden bool) mix {
	rng := rand.New(rand.NewPCG(uint64(seed), uint64(devices)))
	x := mix{speeds: []float64{1, 10}}
	for range devices - 2 {
		x.speeds = append(x.speeds, 1+9*rng.Float64())
	}
	for range 50 * devices {
		scale := math.Pow(10, rng.Float64())
		x.costs = append(x.costs, duration(0.2*scale*(0.8+0.4*rng.Float64())))
		if hidden {
			scale = 1
		}
		x.bytes = append(x.bytes, int64(scale*(4<<20)))
	}
	return x
}

// lowerBound is the time taken if work could be divided without limit.
func (x mix) lowerBound() float64 {
	var work, speed float64
	for _, cost := range x.costs {
		work += cost.Seconds()
	}
	for _, s := range x.speeds {
		speed += s
	}
	return work / speed
}

// firstComeFirstServed gives the next task to whichever device is free, with no delay at all.
func (x mix) firstComeFirstServed() float64 {
	free := make([]float64, len(x.speeds))
	for _, cost := range x.costs {
		d := slices.Index(free, slices.Min(free))
		free[d] += cost.Seconds() / x.speeds[d]
	}
	return slices.Max(free)
}

func (x mix) scheduled(tb testing.TB) float64 {
	m := newSim(tb, x.speeds...)
	m.need = func(id task.ID) Need { return needing(x.bytes[id.Index]) }
	m.cost = func(id task.ID) time.Duration { return x.costs[id.Index] }
	m.add(Job{ID: 1, Tasks: len(x.costs)})
	return m.finish().Seconds()
}

// BenchmarkMixes reports simulated time over the lower bound: the mean and worst of 20 mixes.
func BenchmarkMixes(b *testing.B) {
	const mixes = 20
	for _, costs := range []string{"sized", "hidden"} {
		for _, devices := range []int{2, 8, 64} {
			b.Run(fmt.Sprintf("%s/%d", costs, devices), func(b *testing.B) {
				for b.Loop() {
					ratios := map[string][]float64{}
					for seed := range mixes {
						x := newMix(devices, seed, costs == "hidden")
						ratios["ours"] = append(ratios["ours"], x.scheduled(b)/x.lowerBound())
						ratios["fcfs"] = append(ratios["fcfs"], x.firstComeFirstServed()/x.lowerBound())
					}
					for name, list := range ratios {
						mean := 0.0
						for _, ratio := range list {
							mean += ratio / mixes
						}
						b.ReportMetric(mean, name+"-mean")
						b.ReportMetric(slices.Max(list), name+"-worst")
					}
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func TestMixesEndNearTheLowerBound(t *testing.T) {
	for _, devices := range []int{2, 8, 64} {
		x := newMix(devices, 0, false)
		if ratio := x.scheduled(t) / x.lowerBound(); ratio > 1.05 {
			t.Errorf("%d devices take %.3f times the lower bound", devices, ratio)
		}
	}
}

// instant is a Runner whose devices take no time, so that only the scheduler is measured.
type instant struct {
	Runner
	toPrepare, toRun []task.ID
	ended            int
}

func (r *instant) Prepare(job task.JobID, tasks []int) {
	for _, index := range tasks {
		r.toPrepare = append(r.toPrepare, task.ID{Job: job, Index: index})
	}
}
func (r *instant) Start(_ string, id task.ID, _ task.JobID, _ time.Duration, _ bool) {
	r.toRun = append(r.toRun, id)
}
func (r *instant) Recall(string, task.ID)            {}
func (r *instant) Ended(task.ID, Outcome)            { r.ended++ }
func (r *instant) JobEnded(task.JobID)               {}
func (r *instant) Charged(task.JobID, time.Duration) {}

// BenchmarkThroughput runs a million tasks, with a Dispatch after every 16 that end.
func BenchmarkThroughput(b *testing.B) {
	const total, burst = 1_000_000, 16
	for _, c := range []struct{ jobs, devices int }{{1, 1}, {1, 8}, {1, 64}, {10_000, 8}, {10_000, 64}} {
		b.Run(fmt.Sprintf("jobs=%d/devices=%d", c.jobs, c.devices), func(b *testing.B) {
			need := needing(4096)
			for b.Loop() {
				r := &instant{}
				s := New(r, false)
				for i := range c.devices {
					s.AddDevice(Device{ID: fmt.Sprint(i), Memory: gib, Lanes: 8})
				}
				s.DevicesKnown()
				for id := range task.JobID(c.jobs) {
					s.AddJobs([]Job{{ID: id + 1, Kind: fmt.Sprint(id % 100), Tasks: total / c.jobs}})
				}
				for now := epoch; r.ended < total; now = now.Add(burst * 10 * time.Microsecond) {
					s.Advance(now)
					s.Dispatch()
					for _, id := range r.toPrepare {
						s.Prepared(id, need)
					}
					n := min(burst, len(r.toRun))
					for _, id := range r.toRun[:n] {
						s.Left(id, 100*time.Microsecond)
						s.Done(id)
					}
					r.toPrepare, r.toRun = r.toPrepare[:0], r.toRun[n:]
				}
			}
			b.ReportMetric(float64(b.N)*total/b.Elapsed().Seconds(), "tasks/s")
		})
	}
}

func TestUnpreparedTasksTakeAFewBytes(t *testing.T) {
	const total = 1_000_000
	var before, after runtime.MemStats
	links := oneToOne(1, total)
	s := New(&instant{}, false)
	runtime.ReadMemStats(&before)
	s.AddJobs([]Job{{ID: 1, Tasks: total}, {ID: 2, Tasks: total, From: links}})
	s.Dispatch()
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / (2 * total); each > 8 {
		t.Errorf("%d bytes a task", each)
	}
}
