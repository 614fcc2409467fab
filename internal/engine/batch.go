package engine

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	common "clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
	"clbatch/storage"
)

// maxFailures bounds the failures that a summary lists. The log has them all.
const maxFailures = 10_000

// Batch is one plan in the engine's hands: a config's jobs, or one submission.
type Batch struct {
	Name  string // of the submission; empty for the config's own jobs
	Plan  *plan.Plan
	Force bool // ignore earlier results

	Earlier    map[string]Setbacks // by job, from the Results of a batch of the same jobs
	Unreadable map[string]error    // by path: inputs whose tasks fail, such as those still being written

	engine *Engine
	began  time.Time
	done   chan struct{}
	jobs   []*job
	open   int // jobs whose folders have not been closed

	mu      sync.Mutex
	summary Summary
	tasksOn map[string]int
}

// Summary is how a batch went.
type Summary struct {
	Done      int             `json:"done"`
	Cached    int             `json:"cached"`
	Failed    int             `json:"failed"`
	Blocked   int             `json:"blocked"`
	Cancelled int             `json:"cancelled,omitempty"`
	Seconds   float64         `json:"seconds"`
	Devices   []DeviceSummary `json:"devices"`
	Failures  []Failure       `json:"failures"`
}

// DeviceSummary counts the tasks that one device has done.
type DeviceSummary struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Platform string `json:"platform"`
	Tasks    int    `json:"tasks"`
}

// Failure is one failed task or, with no Task, a job whose manifest could not be written.
type Failure struct {
	Job   string `json:"job"`
	Task  string `json:"task"`
	Error string `json:"error"`
}

// Whole reports whether nothing failed, was blocked or was cancelled.
func (s Summary) Whole() bool { return s.Failed+s.Blocked+s.Cancelled+len(s.Failures) == 0 }

// job is one job of a batch.
type job struct {
	*plan.Sweep
	id        common.JobID
	batch     *Batch
	folder    *storage.Folder
	tasks     map[int]*task // prepared and not ended
	answered  chan struct{} // closed when the latest Prepare has been answered
	counts    scheduler.Counts
	setbacks  Setbacks
	ended     bool
	buildLogs map[string]bool // that have been shown
}

// task is a task that has to run.
type task struct {
	*jobs.Task
	key    common.Key
	each   []byte // as JSON
	reason storage.Reason
	result *wire.Result
}

// Submit opens the batch's results folders and starts it.
func (e *Engine) Submit(b *Batch) error {
	b.engine, b.began, b.done, b.tasksOn = e, time.Now(), make(chan struct{}), map[string]int{}
	for _, sweep := range b.Plan.Sweeps {
		folder, err := e.Store.Folder(sweep.Folder, storage.FolderOptions{
			Form: sweep.Form, Buffers: sweep.Written(), Force: b.Force, LateNames: sweep.LateNames,
		})
		if err != nil {
			for _, j := range b.jobs {
				_ = j.folder.Close()
			}
			return fmt.Errorf("job %q: %w", sweep.Job.Name, err)
		}
		b.jobs = append(b.jobs, &job{Sweep: sweep, batch: b, folder: folder, tasks: map[int]*task{}, buildLogs: map[string]bool{}})
	}
	e.call(func() { e.admit(b) })
	return nil
}

func (e *Engine) admit(b *Batch) {
	plan := make([]scheduler.Job, len(b.jobs))
	for i, j := range b.jobs {
		e.lastJob++
		j.id, e.jobs[e.lastJob] = e.lastJob, j
		j.answered = make(chan struct{})
		close(j.answered)
		plan[i] = scheduler.Job{ID: j.id, Name: j.Job.Name, Kind: j.Kind, Tasks: j.Len, Priority: j.Job.Priority, Retries: j.Job.Retries}
		if globs := j.Job.Devices; len(globs) > 0 {
			plan[i].Allows = func(id string) bool { return e.devices[id] != nil && devicepool.Matches(globs, e.devices[id].Device) }
		}
		for _, upstream := range j.After {
			plan[i].After = append(plan[i].After, b.jobs[upstream].id)
		}
		for _, link := range j.From {
			plan[i].From = append(plan[i].From, scheduler.Link{Job: b.jobs[link.Sweep].id, Parent: link.Parent, Count: link.Count})
		}
	}
	b.open = len(b.jobs)
	e.batches = append(e.batches, b)
	for _, d := range e.devices {
		b.addDevice(d)
	}
	for _, o := range e.Observers {
		o.BatchStarted(b)
	}
	e.scheduler.AddJobs(plan)
	e.endIfClosed(b)
}

func (e *Engine) endIfClosed(b *Batch) {
	if b.open > 0 {
		return
	}
	e.batches = slices.DeleteFunc(e.batches, func(other *Batch) bool { return other == b })
	b.mu.Lock()
	b.summary.Seconds = time.Since(b.began).Seconds()
	b.mu.Unlock()
	for _, o := range e.Observers {
		o.BatchEnded(b, b.Summary())
	}
	close(b.done)
}

// Done is closed when every task has ended and the manifests are published.
func (b *Batch) Done() <-chan struct{} { return b.done }

// Summary is how the batch has gone so far.
func (b *Batch) Summary() Summary {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.summary
	s.Seconds = cmp.Or(s.Seconds, time.Since(b.began).Seconds())
	s.Failures, s.Devices = append([]Failure{}, s.Failures...), append([]DeviceSummary{}, s.Devices...)
	for i, d := range s.Devices {
		s.Devices[i].Tasks = b.tasksOn[d.ID]
	}
	slices.SortFunc(s.Devices, func(a, b DeviceSummary) int { return cmp.Compare(a.ID, b.ID) })
	return s
}

func (b *Batch) addDevice(d *device) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.tasksOn[d.ID]; !known {
		b.tasksOn[d.ID] = 0
		b.summary.Devices = append(b.summary.Devices, DeviceSummary{ID: d.ID, Name: d.Name, Platform: d.Platform})
	}
}

func (b *Batch) count(t *TaskEvent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch s := &b.summary; t.State {
	case scheduler.Done:
		s.Done++
		b.tasksOn[t.Device]++
	case scheduler.Cached:
		s.Cached++
	case scheduler.Blocked:
		s.Blocked++
	case scheduler.Cancelled:
		s.Cancelled++
	default:
		if s.Failed++; len(s.Failures) < maxFailures {
			s.Failures = append(s.Failures, Failure{t.Sweep.Job.Name, t.Name(), t.Problem()})
		}
	}
}
