package cluster

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/scheduler"
)

// The limits on what an agent may say.
const (
	maxDevices     = 256
	maxDeviceText  = 4 << 10
	maxErrorText   = 1 << 20 // more is cut off
	maxKernelTimes = 1 << 16
	maxCost        = 365 * 24 * time.Hour
)

// hear passes on an agent's notes until the life ends. It trusts none, and one that breaks the
// protocol ends the life.
func (m *member) hear() error {
	for {
		var d dispatch
		if err := m.link.receive(&d); err != nil {
			return err
		}
		if err := m.acceptAll(d.Notes); err != nil {
			return fmt.Errorf("it broke the protocol: %w", err)
		}
		m.nudge() // there may be room in the cache now
	}
}

// reports are gathered from a dispatch, since the listener handles many results at once more cheaply.
type reports map[*remote]*wire.Report

func (r reports) of(w *remote) *wire.Report {
	if r[w] == nil {
		r[w] = new(wire.Report)
	}
	return r[w]
}

func (m *member) tell(r reports) {
	for w, report := range r {
		m.listener.Reported(w.device, report)
	}
	clear(r)
}

func (m *member) acceptAll(notes []note) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	gathered := reports{}
	defer m.tell(gathered)
	for _, n := range notes {
		if err := m.accept(n, gathered); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) accept(n note, gathered reports) error {
	w := m.workers[n.Worker]
	switch {
	case n.Added != nil || n.Replaces != 0:
		return m.acceptWorker(n)
	case w == nil:
		return fmt.Errorf("it has no worker %d", n.Worker)
	case n.Removed:
		m.tell(gathered)
		m.remove(w)
	case w.lost && n.SetAside != "":
		m.listener.SetAside(w.device, errors.New(shorten(n.SetAside)))
	case w.lost:
		return fmt.Errorf("the worker of %s spoke after it was lost", w.device)
	case n.Lost != nil:
		return m.acceptLoss(w, n.Lost, gathered)
	case n.Piece != nil:
		e, err := w.given(n.Piece.Task)
		if err != nil {
			return err
		}
		m.acceptPiece(e, n.Piece)
	case n.Ended != nil:
		return m.acceptEnd(w, n.Ended, gathered.of(w))
	}
	for _, id := range n.Parked {
		if _, err := w.given(id); err != nil {
			return err
		}
		gathered.of(w).Parked = append(gathered.of(w).Parked, id)
	}
	return nil
}

func (w *remote) given(id task.ID) (*errand, error) {
	if e := w.errands[id]; e != nil && e.sent {
		return e, nil
	}
	return nil, fmt.Errorf("%s was not given task %d of job %d", w.device, id.Index, id.Job)
}

func (m *member) acceptWorker(n note) error {
	if n.Worker <= m.lastWorker {
		return fmt.Errorf("it has had a worker %d before", n.Worker)
	}
	m.lastWorker = n.Worker
	w := &remote{member: m, number: n.Worker, jobs: map[task.JobID]*wire.Job{}, errands: map[task.ID]*errand{}}
	if n.Added == nil {
		before := m.workers[n.Replaces]
		if before == nil || !before.lost {
			return fmt.Errorf("it has lost no worker %d", n.Replaces)
		}
		delete(m.workers, before.number)
		w.device, m.workers[w.number] = before.device, w
		m.listener.Up(w.device, w)
		return nil
	}
	d := n.Added.Device
	if d.ID == "" || strings.ContainsFunc(d.ID, unicode.IsControl) || len(fmt.Sprint(d)) > maxDeviceText || n.Added.Memory <= 0 || d.MaxBuffer < 0 {
		return errors.New("it described a device wrongly")
	}
	d.ID = m.name + "/" + d.ID
	for _, other := range m.workers {
		if other.device == d.ID || len(m.workers) == maxDevices {
			return fmt.Errorf("it added %s twice, or more than %d devices", d.ID, maxDevices)
		}
	}
	w.device, m.workers[w.number] = d.ID, w
	m.listener.Added(d, n.Added.Memory, w)
	return nil
}

func (m *member) acceptLoss(w *remote, l *lost, gathered reports) error {
	if l.Cause > task.Overdue {
		return fmt.Errorf("%d is no cause of a loss", l.Cause)
	}
	m.tell(gathered)
	m.abandon(w)
	m.log.Warn().Str("event", "worker_lost").Str("device", w.device).Msgf("lost the worker of %s: %s", w.device, shorten(l.Error))
	m.listener.Lost(w.device, scheduler.Loss{Cause: l.Cause, Err: errors.New(shorten(l.Error)), Task: l.Task})
	return nil
}

func (m *member) acceptEnd(w *remote, end *wire.Result, report *wire.Report) error {
	result := *end
	e, err := w.given(result.Task)
	if err != nil {
		return err
	}
	if result.Verdict > wire.OutOfMemory || len(result.Outputs) > 0 || len(result.Kernels) > maxKernelTimes {
		return fmt.Errorf("the result of %s is malformed", e.Task.Task.Name)
	}
	result.Error, result.Log = shorten(result.Error), shorten(result.Log)
	if result.Verdict == wire.Staged {
		if err := e.outputs.check(e.Task.Task); err != nil {
			result = e.resultOf(wire.Failed, fmt.Errorf("cannot take the outputs from agent %s: %w", m.name, err))
		}
	}
	if err := e.checkSharedInputs(); err != nil && result.Verdict != wire.Returned {
		result = e.resultOf(verdictOn(err), err)
	}
	if result.Verdict == wire.Staged {
		result.Outputs = e.outputs.list
	} else {
		e.outputs.discard()
	}
	for _, file := range e.files {
		if file != nil && (result.Verdict == wire.Changed || result.Verdict == wire.Refused) { // the agent's copy may be the cause
			m.cache.distrust(file)
		}
	}
	m.conclude(e)
	result.Cost = 0
	if end.Cost > 0 && (result.Verdict == wire.Staged || result.Verdict == wire.Failed) {
		result.Cost = min(end.Cost, maxCost) + m.link.timeFor(e.carried)
	}
	report.Results = append(report.Results, result)
	return nil
}

// checkSharedInputs does what the agent cannot: an inode and a ctime hold on one machine only.
func (e *errand) checkSharedInputs() error {
	for i, in := range inputsOf(e.Task.Task) {
		if e.files[i] == nil {
			if err := (version{in.Path, in.ID}).verify(fileid.Stat(in.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func shorten(text string) string { return text[:min(len(text), maxErrorText)] }
