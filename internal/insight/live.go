package insight

import (
	"cmp"
	"slices"
	"time"

	"clbatch/internal/engine"
	"clbatch/scheduler"
)

// explainedJobs is how many of those that wait say why, in a report on all jobs.
const explainedJobs = 20

// snapshot copies the config's jobs and those of some submissions. For each it gives its batch too,
// or nil if that has ended. The caller holds the lock.
func (r *Recorder) snapshot(submissions []*submission, kernels bool) (*Report, []*engine.Batch) {
	report := &Report{Started: r.started, Updated: time.Now(), Tasks: r.tasks, Endings: r.endings, Submissions: r.counted, Devices: []Device{}}
	tallies := slices.Clone(r.own)
	for _, s := range submissions {
		tallies = append(tallies, s.jobs...)
	}
	batches := make([]*engine.Batch, len(tallies))
	report.Jobs = make([]Job, len(tallies))
	for i, t := range tallies {
		report.Jobs[i], batches[i] = t.snapshot(report.Updated, kernels), t.batch
	}
	for _, d := range r.devices {
		report.Devices = append(report.Devices, *d)
	}
	slices.SortFunc(report.Devices, func(a, b Device) int { return cmp.Compare(a.ID, b.ID) })
	return report, batches
}

// Progress is the part of a Report that is cheap to make: it has no timeline, no load, no kernel
// times and nothing from the journal.
func (r *Recorder) Progress() *Report { return r.progress("", false) }

func (r *Recorder) progress(name string, kernels bool) *Report {
	r.mu.Lock()
	e := r.engine
	r.mu.Unlock()
	var live engine.Live
	if e != nil {
		live = e.Live()
	}

	r.mu.Lock()
	report, batches := r.snapshot(r.listed(submissionOf(name)), kernels)
	r.mu.Unlock()

	report.Running = true
	report.addLive(live, batches)
	explained := 0
	for i, b := range batches {
		j := &report.Jobs[i]
		if b != nil && (j.answersTo(name) || name == "" && j.State == "waiting" && explained < explainedJobs) {
			j.Waits = b.Explain(j.Name)
			explained++
		}
	}
	return report
}

// addLive adds what only the scheduler knows: where unfinished tasks stand, and how devices are.
func (report *Report) addLive(live engine.Live, batches []*engine.Batch) {
	type key struct {
		batch *engine.Batch
		name  string
	}
	listed := map[key]*Job{}
	for i, b := range batches {
		listed[key{b, report.Jobs[i].Name}] = &report.Jobs[i]
	}
	for _, now := range live.Jobs {
		report.Tasks.stopWaiting(now.Counts)
		if j := listed[key{now.Batch, now.Name}]; j != nil {
			j.Tasks.stopWaiting(now.Counts)
			j.judge(true)
		}
	}
	for i := range report.Devices {
		d := &report.Devices[i]
		d.State = "gone"
		if at := slices.IndexFunc(live.Devices, func(now engine.LiveDevice) bool { return now.ID == d.ID }); at >= 0 {
			now := live.Devices[at]
			d.State, d.InHand, d.Reserved, d.Memory = now.State, now.Tasks, now.Reserved, now.Memory
			if now.Err != nil {
				d.Problem = now.Err.Error()
			}
		}
	}
}

// stopWaiting moves tasks from waiting to running and ready. Some may have ended since live was taken.
func (c *Counts) stopWaiting(live scheduler.Counts) {
	for _, state := range [...]scheduler.State{scheduler.Running, scheduler.Ready} {
		moved := min(live[state], c[scheduler.Waiting])
		c[state] += moved
		c[scheduler.Waiting] -= moved
	}
}

// Report answers a question about the running process.
func (r *Recorder) Report(q Question) (*Report, error) {
	report := r.progress(q.Job, true)
	report.Timeline = r.timeline()
	return report, report.complete(q, r.journal.Notes())
}

func (r *Recorder) timeline() Timeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sampler.timeline()
}
