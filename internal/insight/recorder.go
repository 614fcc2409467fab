package insight

import (
	"slices"
	"sync"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/jobs"
	"clbatch/scheduler"
	"clbatch/storage"
)

// Journal is where a Recorder keeps its notes.
type Journal interface {
	PutNote(kind, name string, value []byte)
	Notes() storage.Notes
}

// Recorder is the engine.Observer that keeps the record of a run. It saves that as it goes.
type Recorder struct {
	journal       Journal
	wake          chan struct{}
	closing, done chan struct{}

	mu          sync.Mutex
	engine      *engine.Engine
	started     time.Time
	tasks       Counts
	own         []*tally               // the config's jobs, each from its latest batch
	submissions map[string]*submission // until they have ended and are saved
	tallies     map[*jobs.Sweep]*tally // of the running batches
	counted     Submissions
	devices     []*Device
	deviceByID  map[string]*Device
	sampler     sampler

	changed, timelineChanged bool // since they were saved
}

type submission struct {
	jobs  []*tally
	ended bool
	saved int // how many tasks had ended when it was last saved, or -1
}

// NewRecorder starts a recorder. It leaves the last run's record alone until a batch starts.
func NewRecorder(journal Journal) *Recorder {
	r := &Recorder{
		journal: journal, wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		started: time.Now(), deviceByID: map[string]*Device{},
	}
	r.renewMaps()
	go r.keepSaving()
	return r
}

// renewMaps gives back the memory of a burst of submissions, which an emptied map would keep.
func (r *Recorder) renewMaps() {
	if len(r.submissions)+len(r.tallies) == 0 {
		r.submissions, r.tallies = map[string]*submission{}, map[*jobs.Sweep]*tally{}
	}
}

// Watch names the engine that is asked what is going on at the moment.
func (r *Recorder) Watch(e *engine.Engine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.engine = e
}

// Close saves the record a last time. Close the engine first, and the journal afterwards.
func (r *Recorder) Close() {
	close(r.closing)
	<-r.done
}

// BatchStarted implements engine.Observer.
func (r *Recorder) BatchStarted(b *engine.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, tallies := time.Now(), make([]*tally, len(b.Plan.Sweeps))
	for i, sweep := range b.Plan.Sweeps {
		tallies[i] = newTally(b, sweep, now)
		r.tallies[sweep] = tallies[i]
		r.tasks[scheduler.Waiting] += sweep.Len
	}
	r.changed, r.timelineChanged = true, true
	if b.Name != "" {
		r.submissions[b.Name] = &submission{jobs: tallies, saved: -1}
		r.counted.Running++
		return
	}
	for _, t := range tallies {
		if i := slices.IndexFunc(r.own, func(old *tally) bool { return old.Name == t.Name }); i >= 0 {
			r.own[i] = t
		} else {
			r.own = append(r.own, t)
		}
	}
	r.saveSoon()
}

// TaskEnded implements engine.Observer. For most tasks it allocates nothing.
func (r *Recorder) TaskEnded(event *engine.TaskEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, t := time.Now(), r.tallies[event.Sweep]
	t.add(event, now)
	r.tasks[scheduler.Waiting]--
	r.tasks[event.State]++
	r.changed = true
	if event.State != scheduler.Done {
		return
	}
	d := r.deviceByID[event.Device]
	d.Done++
	for phase, span := range event.Result.Phases {
		d.Seconds[phase] += span.Busy.Seconds()
	}
	r.sampler.add(&Task{t.fullName, event.Task.Name, t.kernelNames, d.ID, event.Result.Phases, now.UnixNano()})
	r.timelineChanged = true
}

// BatchEnded implements engine.Observer.
func (r *Recorder) BatchEnded(b *engine.Batch, summary engine.Summary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sweep := range b.Plan.Sweeps {
		r.tallies[sweep].close(summary)
		delete(r.tallies, sweep)
	}
	if b.Name != "" {
		if s := r.submissions[b.Name]; s != nil {
			s.ended = true
		}
		if r.counted.Running--; summary.Whole() {
			r.counted.Done++
		} else {
			r.counted.Failed++
		}
	}
	r.changed = true
	r.saveSoon()
}

// DeviceAdded implements engine.Observer.
func (r *Recorder) DeviceAdded(info wire.Device) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deviceByID[info.ID] == nil {
		d := &Device{ID: info.ID, Name: info.Name, Platform: info.Platform}
		r.deviceByID[d.ID], r.devices = d, append(r.devices, d)
	}
}
