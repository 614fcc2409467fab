package insight

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/jobs"
	"clbatch/scheduler"
)

const (
	maxVariants    = 512  // combinations of each values that get kernel times of their own
	maxKernelTimes = 8192 // in one job: kernels times devices times variants
	rateWindow     = 10 * time.Second
)

// tally is the record of one job, and what is needed to add to it.
type tally struct {
	Job
	fullName     string
	batch        *engine.Batch // nil once that has ended
	began, ended time.Time     // its first task and its latest
	older, newer mark          // at least rateWindow apart, once the job has run that long

	columns     []jobs.Column // for Job.Each
	kernelAt    map[kernelKey]int
	lastKernels []wire.KernelTime
	kernelNames string // of lastKernels
	lastMessage string
	lastProblem int
}

type mark struct {
	when time.Time
	done int
}

type kernelKey struct {
	name, device string
	variant      int
}

func newTally(b *engine.Batch, sweep *jobs.Sweep, now time.Time) *tally {
	t := &tally{batch: b, columns: variantColumns(sweep)}
	t.Job = Job{Name: sweep.Job.Name, Submission: b.Name, Folder: sweep.Folder, Total: sweep.Len, Submitted: now}
	t.fullName = t.FullName()
	for _, c := range t.columns {
		t.Each = append(t.Each, c.Name)
	}
	return t
}

// variantColumns chooses the each names by which kernel times are kept apart: as many as fit, the
// shortest first. Files are data and not variants, so they count only where nothing else varies.
func variantColumns(sweep *jobs.Sweep) []jobs.Column {
	columns := slices.DeleteFunc(sweep.Columns(), func(c jobs.Column) bool { return c.Len < 2 || c.Len > maxVariants })
	if slices.ContainsFunc(columns, func(c jobs.Column) bool { return !c.Files }) {
		columns = slices.DeleteFunc(columns, func(c jobs.Column) bool { return c.Files })
	}
	slices.SortStableFunc(columns, func(a, b jobs.Column) int { return cmp.Compare(a.Len, b.Len) })
	variants := 1
	for i, c := range columns {
		if variants *= c.Len; variants > maxVariants {
			return columns[:i]
		}
	}
	return columns
}

func (t *tally) add(event *engine.TaskEvent, now time.Time) {
	t.Tasks[event.State]++
	t.ended = now
	if event.Err != nil {
		t.addProblem(event)
	}
	if event.Task != nil && (event.State == scheduler.Done || event.State == scheduler.Failed) {
		t.addReason(event.Reason.String(), event.Task.Name)
	}
	if event.State != scheduler.Done {
		return
	}
	if t.began.IsZero() {
		start, end := event.Result.Extent()
		t.began = now.Add(-time.Duration(end - start + 1))
		t.older, t.newer = mark{when: t.began}, mark{when: t.began}
	}
	if now.Sub(t.newer.when) > rateWindow {
		t.older, t.newer = t.newer, mark{now, t.Tasks[scheduler.Done]}
	}
	t.addKernels(event)
}

func (t *tally) addReason(why, task string) {
	i := slices.IndexFunc(t.Reasons, func(r Reason) bool { return r.Why == why })
	if i < 0 {
		i, t.Reasons = len(t.Reasons), append(t.Reasons, Reason{Why: why, First: task})
	}
	t.Reasons[i].Count++
}

func (t *tally) addKernels(event *engine.TaskEvent) {
	variant, kernels := 0, event.Result.Kernels
	for _, c := range t.columns {
		variant = variant*c.Len + c.Position(event.Index)
	}
	for _, k := range kernels {
		if sum := t.kernel(kernelKey{k.Name, event.Device, variant}, event.Index); sum != nil {
			sum.Launches += k.Launches
			sum.Timed += k.Timed
			sum.Seconds += k.Total.Seconds()
		}
	}
	if !slices.EqualFunc(kernels, t.lastKernels, func(a, b wire.KernelTime) bool { return a.Name == b.Name }) {
		t.lastKernels, t.kernelNames = kernels, joinNames(kernels)
	}
}

// kernel returns nil if there is no room for another sum.
func (t *tally) kernel(key kernelKey, task int) *Kernel {
	if i, found := t.kernelAt[key]; found {
		return &t.Kernels[i]
	}
	if len(t.Kernels) == maxKernelTimes {
		return nil
	}
	if t.kernelAt == nil {
		t.kernelAt = map[kernelKey]int{}
	}
	k := Kernel{Name: key.name, Device: key.device}
	for _, c := range t.columns {
		k.Values = append(k.Values, c.Label(c.Position(task)))
	}
	t.kernelAt[key], t.Kernels = len(t.Kernels), append(t.Kernels, k)
	return &t.Kernels[len(t.Kernels)-1]
}

func joinNames(kernels []wire.KernelTime) string {
	const most = 6
	var names []string
	for _, k := range kernels {
		if slices.Contains(names, k.Name) {
			continue
		}
		if len(names) == most {
			return strings.Join(names, ", ") + ", …"
		}
		names = append(names, k.Name)
	}
	return strings.Join(names, ", ")
}

// close lets go of the batch, and so of its plan.
func (t *tally) close(summary engine.Summary) {
	for _, f := range summary.Failures {
		if f.Task == "" && f.Job == t.Name {
			t.Problems = append(t.Problems, Problem{State: "failed", Count: 1, Examples: []Example{{Task: t.Name, Error: f.Error}}})
		}
	}
	t.batch, t.columns, t.kernelAt = nil, nil, nil
}

// snapshot copies the record. It counts all tasks that have not ended as waiting.
func (t *tally) snapshot(now time.Time) Job {
	j := t.Job
	j.Reasons, j.Problems, j.Kernels = slices.Clone(j.Reasons), slices.Clone(j.Problems), slices.Clone(j.Kernels)
	left, done := j.Total-j.Tasks.Ended(), j.Tasks[scheduler.Done]
	j.Tasks[scheduler.Waiting] = left
	switch {
	case done == 0:
	case left == 0:
		j.Seconds = t.ended.Sub(t.began).Seconds()
		j.Rate = float64(done) / j.Seconds
	default:
		j.Seconds = now.Sub(t.began).Seconds()
		j.Rate = float64(done-t.older.done) / now.Sub(t.older.when).Seconds()
		j.Left = float64(left) / j.Rate
	}
	j.judge(true)
	return j
}
