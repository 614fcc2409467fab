package insight

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"clbatch/internal/engine"
	"clbatch/scheduler"
	"clbatch/storage"
)

// maxDevices bounds the record of a service whose agents come and go.
const maxDevices = 1024

// Journal is where a Recorder keeps its notes.
type Journal interface {
	PutNote(kind, name string, value []byte)
	Notes() storage.Notes
}

// Engine tells how the jobs stand.
type Engine interface {
	Status(name string) engine.Status
	Jobs(submission string) []engine.JobStatus
}

// Recorder is the engine.Observer that measures a run. It saves its record as it goes.
type Recorder struct {
	journal       Journal
	started       time.Time
	wake          chan struct{}
	closing, done chan struct{}
	saving        sync.Mutex // so that no earlier record of a submission replaces a later one

	mu      sync.Mutex // never held while the engine is asked
	engine  Engine
	endings engine.Counts
	work    map[*engine.Job]*work
	unsaved map[string]bool  // running submissions that have changed
	ended   map[string][]Job // submissions, until they are saved
	devices map[string]*Device
	sampler sampler

	changed, timelineChanged bool // since they were saved
}

// NewRecorder makes a recorder. It leaves the last run's record alone until a stage starts.
func NewRecorder(journal Journal) *Recorder {
	r := &Recorder{
		journal: journal, wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		started: time.Now(), devices: map[string]*Device{},
		work: map[*engine.Job]*work{}, unsaved: map[string]bool{}, ended: map[string][]Job{},
	}
	go r.keepSaving()
	return r
}

// Watch names the engine that the recorder observes.
func (r *Recorder) Watch(e Engine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.engine = e
}

// Close saves the record a last time. Close the engine first, and the journal afterwards.
func (r *Recorder) Close() {
	close(r.closing)
	<-r.done
}

// Observe implements engine.Observer. For most tasks it allocates nothing.
func (r *Recorder) Observe(event engine.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := event.(type) {
	case *engine.TaskEnded:
		r.taskEnded(e)
		return
	case *engine.TaskRan:
		r.taskRan(e)
		return
	case *engine.TaskAdvanced:
		r.noteChange(e.Job)
		r.work[e.Job].advance(e, time.Now())
		return
	case *engine.DeviceAdded:
		d := r.device(e.ID)
		d.Name, d.Platform, d.active = e.Name, e.Platform, time.Now()
		return
	case *engine.StageStarted:
		if r.work[e.Job] == nil {
			r.work[e.Job] = &work{fullName: engine.FullName(e.Job.Submission, e.Job.Name)}
		}
		r.work[e.Job].beginStage(e.Sweep)
		r.timelineChanged = true
		r.noteChange(e.Job)
	case *engine.JobChanged:
		r.noteChange(e.Job)
	case *engine.JobRemoved:
		delete(r.work, e.Job)
	case *engine.SubmissionEnded:
		r.ended[e.Name] = r.describe(e.Jobs, true)
		delete(r.unsaved, e.Name)
		for i, j := range e.Jobs {
			delete(r.work, j.Job)
			r.ended[e.Name][i].Job = nil // it holds the whole plan
		}
	}
	r.changed = true
	r.saveSoon()
}

func (r *Recorder) noteChange(j *engine.Job) {
	r.changed = true
	if j.Submission != "" {
		r.unsaved[j.Submission] = true
	}
}

func (r *Recorder) taskEnded(e *engine.TaskEnded) {
	r.noteChange(e.Job)
	if !e.Repeat {
		r.endings[e.State]++
	}
	if e.Task != nil && (e.State == scheduler.Done || e.State == scheduler.Failed) {
		r.work[e.Job].addReason(e.Reason.String(), e.Task.Name)
	}
}

func (r *Recorder) taskRan(e *engine.TaskRan) {
	r.noteChange(e.Job)
	w := r.work[e.Job]
	now, d := time.Now(), r.device(e.Device)
	w.add(e, d, now)
	for phase, span := range e.Result.Phases {
		d.Seconds[phase] += span.Busy.Seconds()
	}
	r.sampler.add(&Task{w.fullName, e.Name, w.kernelNames, d.ID, e.Result.Phases, now.UnixNano()}, d.active.UnixNano())
	d.Done++
	d.active = now
	r.timelineChanged = true
}

// device finds a device or adds it, if need be in the place of the one that has been idle longest.
func (r *Recorder) device(id string) *Device {
	d := r.devices[id]
	if d == nil {
		if len(r.devices) == maxDevices {
			idlest := slices.MinFunc(slices.Collect(maps.Values(r.devices)), func(a, b *Device) int { return a.active.Compare(b.active) })
			delete(r.devices, idlest.ID)
		}
		d = &Device{ID: id, Name: id, active: r.started}
		r.devices[id] = d
	}
	return d
}

// describe adds what has been measured to the engine's jobs. The caller holds the lock.
func (r *Recorder) describe(list []engine.JobStatus, kernels bool) []Job {
	now, jobs := time.Now(), make([]Job, len(list))
	for i, status := range list {
		jobs[i].JobStatus = status
		if w := r.work[status.Job]; w != nil {
			w.addTo(&jobs[i], now, kernels)
		}
		jobs[i].judge(true)
	}
	return jobs
}

func (r *Recorder) watched() Engine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.engine
}

// Progress is the part of a Report that is cheap to make: it has no timeline, no load, no kernel
// times and nothing from the journal.
func (r *Recorder) Progress() *Report { return r.progress("", false) }

func (r *Recorder) progress(name string, kernels bool) *Report {
	var status engine.Status
	if e := r.watched(); e != nil {
		status = e.Status(name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	report := &Report{
		Running: true, Started: r.started, Updated: time.Now(), Tasks: status.Tasks, Endings: r.endings,
		Submissions: status.Submissions, Jobs: r.describe(status.Jobs, kernels), Devices: []Device{},
	}
	listed := 0
	for submission, jobs := range r.ended {
		if !report.lists(submission) && (submission == submissionOf(name) || name == "" && listed < engine.ListedSubmissions) {
			listed++
			report.Jobs = append(report.Jobs, jobs...)
		}
	}
	for _, d := range r.devices {
		report.Devices = append(report.Devices, d.with(status.Devices))
	}
	slices.SortFunc(report.Devices, func(a, b Device) int { return cmp.Compare(a.ID, b.ID) })
	return report
}

// with adds how the device is at the moment.
func (d Device) with(present []engine.DeviceStatus) Device {
	d.State = "gone"
	if at := slices.IndexFunc(present, func(now engine.DeviceStatus) bool { return now.ID == d.ID }); at >= 0 {
		now := present[at]
		d.State, d.InHand = now.State, now.Tasks
		if !now.Host { // which holds no array whole
			d.Reserved, d.Memory = now.Reserved, now.Memory
		}
		d.Others = now.Others
		if now.Err != nil {
			d.Problem = now.Err.Error()
		}
	}
	return d
}

// Report answers a question about the running process.
func (r *Recorder) Report(q Question) (*Report, error) {
	report := r.progress(q.Job, true)
	r.mu.Lock()
	report.Timeline = r.sampler.timeline()
	r.mu.Unlock()
	return report, report.complete(q, r.journal.Notes())
}
