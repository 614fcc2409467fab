package insight

import (
	"maps"
	"slices"
	"sync"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/jobs/plan"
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

// Recorder is the engine.Observer that keeps the record of a run. It saves that as it goes.
type Recorder struct {
	journal       Journal
	wake          chan struct{}
	closing, done chan struct{}

	mu             sync.Mutex
	engine         *engine.Engine
	started        time.Time
	tasks, endings Counts
	own            []*tally               // the config's jobs, each from its latest batch
	submissions    map[string]*submission // until they have ended and are saved
	tallies        map[*plan.Sweep]*tally // of the running batches
	counted        Submissions
	devices        map[string]*Device
	sampler        sampler

	changed, timelineChanged bool // since they were saved
}

// NewRecorder starts a recorder. It leaves the last run's record alone until a batch starts.
func NewRecorder(journal Journal) *Recorder {
	r := &Recorder{
		journal: journal, wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		started: time.Now(), devices: map[string]*Device{},
	}
	r.renewMaps()
	go r.keepSaving()
	return r
}

// renewMaps gives back the memory of a burst of submissions, which an emptied map would keep.
func (r *Recorder) renewMaps() {
	if len(r.submissions)+len(r.tallies) == 0 {
		r.submissions, r.tallies = map[string]*submission{}, map[*plan.Sweep]*tally{}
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
		s := r.submission(b.Name)
		r.withdraw(s.jobs...)
		s.jobs, s.started, s.saved = tallies, true, -1
		return
	}
	at := make(map[string]int, len(r.own))
	for i, t := range r.own {
		at[t.Name] = i
	}
	for _, t := range tallies {
		if i, again := at[t.Name]; again {
			r.withdraw(r.own[i])
			t.carryOn(r.own[i])
			r.own[i] = t
		} else {
			r.own = append(r.own, t)
		}
	}
	r.saveSoon()
}

// JobRests notes that a standing job gets no further batch, because it or one before it was cancelled.
func (r *Recorder) JobRests(name, cancelled string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.own, func(t *tally) bool { return t.Name == name }); i >= 0 && r.own[i].RestsFor != cancelled {
		r.own[i].RestsFor, r.own[i].Waits = cancelled, []string{"takes no new files until " + cancelled + " is retried"}
		r.changed = true
	}
}

// withdraw takes jobs that are run once more out of the totals, so that each task counts once.
func (r *Recorder) withdraw(earlier ...*tally) {
	for _, t := range earlier {
		for state, n := range t.Tasks {
			r.tasks[state] -= n
		}
	}
}

// TaskEnded implements engine.Observer. For most tasks it allocates nothing.
func (r *Recorder) TaskEnded(event *engine.TaskEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tallies[event.Sweep]
	state, news := t.count(event)
	r.tasks[scheduler.Waiting]--
	r.tasks[state]++
	if r.changed = true; news {
		r.endings[state]++
	}
	if event.State != scheduler.Done {
		return
	}
	now, d := time.Now(), r.device(event.Device)
	t.addWork(event, d, now)
	for phase, span := range event.Result.Phases {
		d.Seconds[phase] += span.Busy.Seconds()
	}
	r.sampler.add(&Task{t.fullName, event.Task.Name, t.kernelNames, d.ID, event.Result.Phases, now.UnixNano()}, d.active.UnixNano())
	d.Done, d.active = d.Done+1, now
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
	r.changed = true
	r.saveSoon()
}

// DeviceAdded implements engine.Observer.
func (r *Recorder) DeviceAdded(info wire.Device) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.device(info.ID)
	d.Name, d.Platform, d.active = info.Name, info.Platform, time.Now()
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
