package insight

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
)

const (
	maxVariants    = 512  // combinations of each values that get kernel times of their own
	maxKernelTimes = 4096 // in one job: kernels times devices times variants
	rateWindow     = 10 * time.Second
)

// tally is the record of one job, and what is needed to add to it.
type tally struct {
	Job
	fullName     string
	batch        *engine.Batch // nil once that has ended
	source       *jobs.Job
	ran          int       // tasks done in this batch
	doneBefore   int       // tasks of earlier batches that this one has yet to find cached
	again        bool      // there was an earlier batch
	began, ended time.Time // its first task and its latest
	older, newer mark      // at least rateWindow apart, once the job has run that long

	columns     []plan.Column // for Job.Each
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

func newTally(b *engine.Batch, sweep *plan.Sweep, now time.Time) *tally {
	t := &tally{batch: b, source: sweep.Job, columns: variantColumns(sweep)}
	t.Job = Job{Name: sweep.Job.Name, Submission: b.Name, Folder: sweep.Folder, Total: sweep.Len, Submitted: now}
	t.fullName = t.FullName()
	for _, c := range t.columns {
		t.Each = append(t.Each, c.Name)
	}
	return t
}

// carryOn continues the record of a job that gets another batch, as when it follows new files.
func (t *tally) carryOn(earlier *tally) {
	t.again, t.doneBefore, t.Reasons = true, earlier.Tasks[scheduler.Done], earlier.Reasons
	if t.source == earlier.source && slices.Equal(t.Each, earlier.Each) {
		t.Kernels, t.kernelAt = earlier.Kernels, earlier.kernelAt
	}
}

// variantColumns chooses the each names by which kernel times are kept apart: as many as fit, the
// shortest first. Files are data, and not variants.
func variantColumns(sweep *plan.Sweep) []plan.Column {
	columns := slices.DeleteFunc(sweep.Columns(), func(c plan.Column) bool { return c.Files || c.Len < 2 })
	slices.SortStableFunc(columns, func(a, b plan.Column) int { return cmp.Compare(a.Len, b.Len) })
	variants := 1
	for i, c := range columns {
		if variants *= c.Len; variants > maxVariants {
			return columns[:i]
		}
	}
	return columns
}

// count counts a task's end. It returns the state to show for it, and whether that is news.
func (t *tally) count(event *engine.TaskEvent) (state scheduler.State, news bool) {
	state, news = event.State, !event.Repeat
	if state == scheduler.Cached && t.again {
		if news = false; t.doneBefore > 0 {
			state, t.doneBefore = scheduler.Done, t.doneBefore-1
		}
	}
	t.Tasks[state]++
	if event.Err != nil {
		t.addProblem(event)
	}
	if event.Task != nil && (state == scheduler.Done || state == scheduler.Failed) {
		t.addReason(event.Reason.String(), event.Task.Name)
	}
	return state, news
}

// addWork takes in the times of a task that is done.
func (t *tally) addWork(event *engine.TaskEvent, d *Device, now time.Time) {
	t.ran, t.ended = t.ran+1, now
	if t.began.IsZero() {
		start, _ := event.Result.Extent()
		t.began = now.Add(-time.Duration(max(now.UnixNano()-cmp.Or(start, now.UnixNano()), 1)))
		t.older, t.newer = mark{when: t.began}, mark{when: t.began}
	}
	if now.Sub(t.newer.when) > rateWindow {
		t.older, t.newer = t.newer, mark{now, t.ran}
	}
	t.addKernels(event, d)
}

func (t *tally) addReason(why, task string) {
	i := slices.IndexFunc(t.Reasons, func(r Reason) bool { return r.Why == why })
	if i < 0 {
		i, t.Reasons = len(t.Reasons), append(t.Reasons, Reason{Why: why, First: task})
	}
	t.Reasons[i].Count++
}

func (t *tally) addKernels(event *engine.TaskEvent, d *Device) {
	variant, kernels := 0, event.Result.Kernels
	for _, c := range t.columns {
		variant = variant*c.Len + c.Position(event.Index)
	}
	for _, k := range kernels {
		if sum := t.kernel(kernelKey{k.Name, event.Device, variant}, d.Name, event.Index); sum != nil {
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
func (t *tally) kernel(key kernelKey, model string, task int) *Kernel {
	if i, found := t.kernelAt[key]; found {
		return &t.Kernels[i]
	}
	if len(t.Kernels) == maxKernelTimes {
		return nil
	}
	if t.kernelAt == nil {
		t.kernelAt = map[kernelKey]int{}
	}
	k := Kernel{Name: key.name, Device: key.device, Model: model}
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
			t.Error = f.Error
		}
	}
	t.batch, t.columns = nil, nil
}

// snapshot copies the record. It counts all tasks that have not ended as waiting.
func (t *tally) snapshot(now time.Time, kernels bool) Job {
	j := t.Job
	j.Reasons, j.Problems, j.Kernels = slices.Clone(j.Reasons), slices.Clone(j.Problems), nil
	if kernels {
		j.Kernels = slices.Clone(t.Kernels)
	}
	left, done := j.Total-j.Tasks.Ended(), t.ran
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
