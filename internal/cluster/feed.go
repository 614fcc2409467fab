package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
)

// keepIdle is how long a cache outlasts the last task.
const keepIdle = time.Minute

var errChanged = errors.New("changed while the task was waiting for an agent")

// feed sends orders and inputs until the life ends. A task follows its files. Each message carries
// one load of those at most, so other orders never wait for a large file.
func (m *member) feed() {
	for {
		d := &delivery{Orders: map[workerNumber]*orders{}}
		spans := m.plan(d)
		errs := make([]error, len(spans))
		for i, s := range spans {
			var piece inputPiece
			if piece, errs[i] = s.read(); errs[i] == nil {
				d.Pieces = append(d.Pieces, piece)
			}
		}
		m.addReadyTasks(d, spans, errs)
		if len(d.Drop)+len(spans)+len(d.Orders) > 0 {
			if m.link.send(d) != nil {
				return
			}
			continue
		}
		select {
		case <-m.wake:
		case <-m.link.ctx.Done():
			return
		case <-time.After(keepIdle):
			m.mu.Lock()
			if m.cache.inUse == 0 {
				m.cache.dropIdle()
			}
			m.mu.Unlock()
		}
	}
}

// plan starts a delivery with the latest orders, and chooses the parts of files that go with it.
func (m *member) plan(d *delivery) []span {
	m.ordering.Lock()
	ordered := m.ordered
	m.ordered = map[*remote]*orders{}
	m.ordering.Unlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	for w, o := range ordered {
		if !w.lost {
			m.take(w, o, ordersFor(d.Orders, w.number))
		}
	}
	for _, e := range m.waiting {
		if !e.admitted && !e.isOver() && !m.admit(e) {
			break
		}
	}
	d.Drop, m.cache.drops = m.cache.drops, nil
	return m.cache.nextSpans()
}

// take queues a worker's new tasks, and passes on the rest of its orders.
func (m *member) take(w *remote, o, onward *orders) {
	for _, job := range o.Jobs {
		w.jobs[job.ID] = &job
		sent := job
		if !m.isShared(job.Folder) {
			sent.Staging = ""
		}
		onward.Jobs = append(onward.Jobs, sent)
	}
	for _, t := range o.Tasks {
		e := &errand{Task: t, worker: w, job: w.jobs[t.Job]}
		w.errands[t.ID()] = e
		m.waiting = append(m.waiting, e)
	}
	for _, id := range o.Recall {
		if e := w.errands[id]; e != nil && !e.sent {
			m.turnBack(e, wire.Returned, nil)
		} else {
			onward.Recall = append(onward.Recall, id)
		}
	}
	for _, job := range slices.Concat(o.Stop, o.Forget) {
		for _, e := range w.errands {
			if e.Job == job && !e.sent {
				m.turnBack(e, wire.Returned, nil)
			}
		}
	}
	for _, job := range o.Forget {
		delete(w.jobs, job)
	}
	onward.Stop, onward.Forget, onward.Kill = o.Stop, o.Forget, o.Kill
}

// admit finds room in the cache for a task's files. It reports false if the task has to wait for that.
func (m *member) admit(e *errand) bool {
	inputs := inputsOf(e.Task.Task)
	travelling := slices.DeleteFunc(slices.Clone(inputs), func(in *task.Input) bool { return m.isShared(in.Path) })
	all, more := m.cache.measure(travelling)
	if all > m.cache.limit {
		m.turnBack(e, wire.Refused, fmt.Errorf("its inputs take %s, and the cache of agent %s holds %s; raise its --cache, or use cluster.shared",
			humanize.IBytes(uint64(all)), m.name, humanize.IBytes(uint64(max(m.cache.limit, 0)))))
		return true
	}
	if m.cache.inUse+more > m.cache.limit {
		return false
	}
	e.admitted, e.files = true, make([]*entry, len(inputs))
	for i, in := range inputs {
		if m.isShared(in.Path) {
			continue
		}
		var isNew bool
		if e.files[i], isNew = m.cache.hold(in); isNew && !isReadByOthers(e.Task.Task, in) {
			e.carried += in.ID.Size
		}
	}
	m.cache.trim()
	return true
}

// isReadByOthers is true of an input whose journey says nothing of what the next task will cost.
func isReadByOthers(t *jobs.Task, in *task.Input) bool {
	return slices.ContainsFunc(t.Buffers, func(b jobs.TaskBuffer) bool {
		return b.Shared && len(b.Inputs) == 1 && b.Inputs[0].Path == in.Path
	})
}

// read reads a span, and sees that the file is still the planned one afterwards.
func (s span) read() (inputPiece, error) {
	piece := inputPiece{File: s.number, Extension: filepath.Ext(s.path), Last: s.offset+s.length == s.id.Size}
	s.id.Outwait()
	file, _, err := fileid.Open(s.path)
	if err != nil {
		return piece, s.verify(fileid.ID{}, err)
	}
	defer file.Close()
	piece.Data = make([]byte, s.length)
	_, err = file.ReadAt(piece.Data, s.offset)
	if changed := s.verify(file.ID()); changed != nil {
		return piece, changed
	}
	return piece, err
}

func (v version) verify(now fileid.ID, err error) error {
	if errors.Is(err, fs.ErrNotExist) || err == nil && now != v.id {
		return fmt.Errorf("%s %w", v.path, errChanged)
	}
	return err
}

// addReadyTasks ends a delivery with the tasks whose files it completes.
func (m *member) addReadyTasks(d *delivery, spans []span, errs []error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, s := range spans {
		if s.err = errs[i]; s.err != nil {
			m.cache.distrust(s.entry)
		}
		s.whole = s.err == nil && s.sent == s.id.Size
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(e *errand) bool {
		if e.isOver() || !e.admitted {
			return e.isOver()
		}
		for ; e.arrived < len(e.files); e.arrived++ {
			switch file := e.files[e.arrived]; {
			case file == nil || file.whole:
			case file.err == nil:
				return false
			default:
				m.turnBack(e, verdictOn(file.err), file.err)
				return true
			}
		}
		numbers := make([]fileNumber, len(e.files))
		for i, file := range e.files {
			if file != nil {
				numbers[i] = file.number
			}
		}
		o := ordersFor(d.Orders, e.worker.number)
		o.Tasks, o.Files, e.sent = append(o.Tasks, e.Task), append(o.Files, numbers), true
		return true
	})
}

func verdictOn(err error) wire.Verdict {
	if errors.Is(err, errChanged) {
		return wire.Changed
	}
	return wire.Failed
}

// turnBack ends a task that has not been sent.
func (m *member) turnBack(e *errand, verdict wire.Verdict, err error) {
	m.conclude(e)
	m.listener.Reported(e.worker.device, &wire.Report{Results: []wire.Result{e.resultOf(verdict, err)}})
}

func (e *errand) resultOf(verdict wire.Verdict, err error) wire.Result {
	result := wire.Result{Task: e.ID(), Verdict: verdict}
	if err != nil {
		result.Error = fmt.Sprintf("%s: job %q: %v", e.job.Job.File, e.job.Job.Name, err)
	}
	return result
}
