// Package engine owns the jobs: their folders, counts, failures, cancel and retry. It is the loop around
// the scheduler: it carries the scheduler's decisions to inputs, workers and storage, and their answers
// back, and tells its observers what happens.
//
// One goroutine owns all state. Exported methods may be called from any other, and hand their work
// to it.
package engine

import (
	"runtime"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"clbatch/devicepool/wire"
	"clbatch/internal/task"
	"clbatch/internal/wait"
	"clbatch/jobs"
	"clbatch/scheduler"
	"clbatch/storage"
)

// Options configure an Engine.
type Options struct {
	Store     *storage.Store
	Log       zerolog.Logger
	Patient   bool // tasks wait for devices that are not there yet
	Observers []Observer
	// StartHost adds a device for work that needs none. It is called once for each, when there first is some.
	StartHost func(wire.Device)
	Commands  int  // that run at once
	Avoid     bool // see AvoidBusy
	Trial     bool // the outputs of a task that fails expect are kept
}

// Engine owns the jobs, and runs their stages on the devices that it is told of.
type Engine struct {
	Options
	inbox       chan func()
	stopped     chan struct{}
	preparers   chan struct{}
	published   *publishedFiles
	progressing sync.Map // the devices whose present workers have reported progress

	own         []*Job            // the config's jobs
	submissions map[string]*Group // that have not ended
	totals      Counts            // of all jobs, and of the submissions that have ended
	history     history

	scheduler *scheduler.Scheduler
	lastStage task.JobID
	stages    map[task.JobID]*stage
	devices   map[string]*device
	paused    map[string]bool // also while such a device is away
	warned    map[jobs.Warning]bool
	pending   []func() // see later
	toFurnish []furnishing
	onIdle    []func()
	learned   time.Time       // when the timings were last saved
	hosting   map[string]bool // the ids of the hosts that have been started
	courses   map[*Job][]*course
	losses    int // of workers, so far
	closing   bool

	// These events are used again for each task, to spare an allocation.
	taskEnded TaskEnded
	taskRan   TaskRan
}

// Start starts the loop. Tasks are placed once DevicesKnown has been called.
func Start(o Options) *Engine {
	e := &Engine{
		Options: o, inbox: make(chan func(), 1024), stopped: make(chan struct{}),
		preparers: make(chan struct{}, runtime.NumCPU()+2), published: newPublishedFiles(),
		submissions: map[string]*Group{}, hosting: map[string]bool{}, history: newHistory(),
		stages: map[task.JobID]*stage{}, devices: map[string]*device{}, paused: map[string]bool{}, learned: time.Now(),
		courses: map[*Job][]*course{},
	}
	e.scheduler = scheduler.New(runner{e}, o.Patient)
	for _, id := range PausedDevices(o.Store.Notes()) {
		e.paused[id] = true
	}
	var timings []scheduler.Timing
	if getJSON(o.Store.Notes(), timingsNote, "", &timings) {
		e.scheduler.SetTimings(timings)
	}
	go e.loop()
	return e
}

func (e *Engine) loop() {
	defer close(e.stopped)
	alarm := time.NewTimer(time.Hour)
	for !e.closing {
		work := func() {}
		select {
		case work = <-e.inbox:
		case <-alarm.C:
		}
		now := time.Now()
		e.scheduler.Advance(now)
		work()
		// Deciding once for all that has come in is cheaper, and better informed.
		for range min(len(e.inbox), 64) {
			if !e.closing {
				(<-e.inbox)()
			}
		}
		if wake := e.dispatch(); wake.IsZero() {
			alarm.Stop()
		} else {
			alarm.Reset(time.Until(wake))
		}
		for _, d := range e.devices {
			d.flush()
		}
		if len(e.onIdle) > 0 && !e.scheduler.Busy() {
			for _, notify := range e.onIdle {
				notify()
			}
			e.onIdle = nil
		}
		if now.Sub(e.learned) > time.Minute && len(e.stages) > 0 {
			e.saveTimings()
		}
	}
}

// later runs work before the loop next waits. It is for the runner, which may not call the scheduler.
func (e *Engine) later(work func()) { e.pending = append(e.pending, work) }

func (e *Engine) dispatch() (wake time.Time) {
	for again := true; again; again = len(e.pending) > 0 {
		for i := 0; i < len(e.pending); i++ {
			e.pending[i]()
		}
		e.pending = nil
		wake = e.scheduler.Dispatch()
	}
	e.furnish()
	return wake
}

// post hands work to the loop. After Close it is dropped.
func (e *Engine) post(work func()) {
	select {
	case e.inbox <- work:
	case <-e.stopped:
	}
}

// call runs work on the loop and waits for it. It reports false if the engine is closed.
func (e *Engine) call(work func()) bool {
	done := make(chan struct{})
	e.post(func() { work(); close(done) })
	select {
	case <-done:
		return true
	case <-e.stopped:
		return wait.Closed(done)
	}
}

// read is call for work that changes nothing. That can be done on a closed engine too.
func (e *Engine) read(work func()) {
	if !e.call(work) {
		work()
	}
}

// Ping returns once the loop has taken a turn, which shows that it is alive.
func (e *Engine) Ping() { e.call(func() {}) }

// Drain starts no more tasks. The channel is closed when those that had started have ended, or saved their state.
func (e *Engine) Drain() <-chan struct{} {
	idle := make(chan struct{})
	e.post(func() {
		e.scheduler.Drain()
		e.onIdle = append(e.onIdle, func() { close(idle) })
	})
	return idle
}

// Close ends the loop. Jobs that have not ended stay so, and Status and Summary tell what was reached.
// Close the workers first, and the store afterwards.
func (e *Engine) Close() {
	e.call(func() {
		e.saveTimings()
		e.closing = true
	})
	<-e.stopped
}

func (e *Engine) saveTimings() {
	e.learned = time.Now()
	e.putJSON(timingsNote, "", e.scheduler.Timings())
}
