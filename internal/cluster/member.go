package cluster

import (
	"path/filepath"
	"sync"

	"github.com/rs/zerolog"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/task"
)

// member is one life of an agent, as the coordinator sees it. One goroutine feeds it orders and
// inputs, and another hears its notes.
type member struct {
	name     string
	link     *link
	shared   []string
	listener devicepool.Listener
	log      zerolog.Logger
	gone     chan struct{} // closed once its devices have been removed
	wake     chan struct{} // of the feeder
	staged   int           // outputs so far

	// The listener gives orders while it may be keeping mu's holder waiting, so they have their own lock.
	ordering sync.Mutex
	ordered  map[*remote]*orders

	// mu is held while the listener is told anything, so that no report follows its worker's loss.
	mu         sync.Mutex
	workers    map[workerNumber]*remote // the latest of each device
	lastWorker workerNumber
	cache      ledger
	waiting    []*errand // not sent yet, oldest first
}

// remote is a worker on another machine.
type remote struct {
	member  *member
	number  workerNumber
	device  string
	lost    bool
	jobs    map[task.JobID]*wire.Job
	errands map[task.ID]*errand
}

// errand is a task in a remote worker's charge.
type errand struct {
	wire.Task
	worker *remote
	job    *wire.Job

	admitted bool     // the cache has room for its files
	files    []*entry // in the order of inputsOf; nil for one in a shared folder
	arrived  int      // how many of files are known to be whole
	carried  int64    // bytes that travelled for it alone
	sent     bool
	outputs  arrivals
}

func newMember(h hello, l *link, shared []string, listener devicepool.Listener, log zerolog.Logger) *member {
	return &member{
		name: h.Name, link: l, shared: shared, listener: listener, log: log,
		gone: make(chan struct{}), wake: make(chan struct{}, 1),
		ordered: map[*remote]*orders{}, workers: map[workerNumber]*remote{},
		cache: ledger{limit: h.Cache, entries: map[version]*entry{}},
	}
}

// serve returns why the life ended, once its tasks have been given back.
func (m *member) serve() error {
	defer close(m.gone)
	go m.feed()
	err := m.link.fail(m.hear())
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		m.remove(w)
	}
	return err
}

// Order implements devicepool.Worker.
func (w *remote) Order(add func(*wire.Orders)) { w.order(func(o *orders) { add(&o.Orders) }) }

// Kill implements devicepool.Worker.
func (w *remote) Kill() { w.order(func(o *orders) { o.Kill = true }) }

func (w *remote) order(change func(*orders)) {
	m := w.member
	m.ordering.Lock()
	defer m.ordering.Unlock()
	change(ordersFor(m.ordered, w))
	m.nudge()
}

func ordersFor[K comparable](all map[K]*orders, worker K) *orders {
	if all[worker] == nil {
		all[worker] = new(orders)
	}
	return all[worker]
}

func (m *member) nudge() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// conclude forgets an errand, and lets go of its inputs.
func (m *member) conclude(e *errand) {
	delete(e.worker.errands, e.ID())
	for _, file := range e.files {
		if file != nil {
			m.cache.release(file)
		}
	}
}

func (e *errand) isOver() bool { return e.worker.errands[e.ID()] != e }

// abandon ends a worker's errands. The scheduler takes them back when it hears of the worker.
func (m *member) abandon(w *remote) {
	w.lost = true
	for _, e := range w.errands {
		m.conclude(e)
		e.outputs.discard()
	}
}

func (m *member) remove(w *remote) {
	m.abandon(w)
	delete(m.workers, w.number)
	m.listener.Removed(w.device)
}

// isShared reports whether every agent sees the path.
func (m *member) isShared(path string) bool {
	for _, folder := range m.shared {
		if isBelow(folder, path) {
			return true
		}
	}
	return false
}

func isBelow(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}
