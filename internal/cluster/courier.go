package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/scheduler"
)

// courier takes the pool's events to the coordinator in order, each result behind its outputs.
// Its chores run on one goroutine, so that a worker never waits for the network.
type courier struct {
	chores *wire.Outbox[[]func()]
	notes  []note
	load   int64
}

func (l *loan) later(chore func()) {
	l.courier.chores.Add(func(chores *[]func()) { *chores = append(*chores, chore) })
}

func (l *loan) carry() {
	_ = l.courier.chores.Send(l.link.ctx.Done(), func(chores *[]func()) error {
		for _, chore := range *chores {
			chore()
		}
		l.flush()
		return nil
	})
}

func (l *loan) note(w *lent, n note) {
	c := &l.courier
	n.Worker = w.number
	if c.notes = append(c.notes, n); n.Piece != nil {
		c.load += int64(len(n.Piece.Data)) + perFile
	}
	if c.load >= fullLoad {
		l.flush()
	}
}

func (l *loan) flush() {
	if c := &l.courier; len(c.notes) > 0 {
		_ = l.link.send(dispatch{c.notes}) // a failure ends the life, which serve sees
		c.notes, c.load = nil, 0
	}
}

// attach takes on a device's new worker, and announces it with n.
func (l *loan) attach(id string, worker devicepool.Worker, n note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n.Added == nil {
		n.Replaces = l.devices[id].number
	}
	l.lastWorker++
	w := &lent{
		Worker: worker, number: l.lastWorker, staging: filepath.Join(l.folder, fmt.Sprint("staging-", l.lastWorker)),
		places: map[task.JobID]*place{}, tasks: map[task.ID]*placed{},
	}
	l.workers[w.number], l.devices[id] = w, w
	l.later(func() { l.note(w, n) })
}

// withDevice calls do with the lock held, unless the device was never added.
func (l *loan) withDevice(id string, do func(*lent)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.devices[id]; w != nil {
		do(w)
	}
}

func (l *loan) detach(w *lent) {
	delete(l.workers, w.number)
	l.later(func() { os.RemoveAll(w.staging) })
}

// Added implements devicepool.Listener.
func (l *loan) Added(d wire.Device, memory int64, w devicepool.Worker) {
	l.attach(d.ID, w, note{Added: &added{d, memory}})
}

// Up implements devicepool.Listener.
func (l *loan) Up(id string, w devicepool.Worker) { l.attach(id, w, note{}) }

// Lost implements devicepool.Listener.
func (l *loan) Lost(id string, loss scheduler.Loss) {
	l.withDevice(id, func(w *lent) {
		l.detach(w)
		l.later(func() {
			n := &lost{Cause: loss.Cause, Error: fmt.Sprint(loss.Err), Task: loss.Task}
			l.note(w, note{Lost: n})
		})
	})
}

// SetAside implements devicepool.Listener.
func (l *loan) SetAside(id string, reason error) {
	l.withDevice(id, func(w *lent) { l.later(func() { l.note(w, note{SetAside: reason.Error()}) }) })
}

// Removed implements devicepool.Listener.
func (l *loan) Removed(id string) {
	l.withDevice(id, func(w *lent) {
		l.detach(w)
		delete(l.devices, id)
		l.later(func() { l.note(w, note{Removed: true}) })
	})
}

// Reported implements devicepool.Listener.
func (l *loan) Reported(id string, r *wire.Report) {
	l.withDevice(id, func(w *lent) { l.report(w, r) })
}

// report holds back a task's result until its outputs have gone. The task keeps
// its place until then, so outputs cannot pile up here faster than the link takes them.
func (l *loan) report(w *lent, r *wire.Report) {
	tasks := make([]*placed, len(r.Results))
	for i, result := range r.Results {
		tasks[i] = w.tasks[result.Task]
		delete(w.tasks, result.Task)
	}
	l.later(func() {
		if len(r.Parked) > 0 {
			l.note(w, note{Parked: r.Parked})
		}
		errs := syncShared(tasks, r.Results)
		for i, result := range r.Results {
			l.sendResult(w, tasks[i], result, errs[i])
		}
	})
}

// syncShared makes outputs in shared folders durable. The coordinator's own sync cannot reach this
// machine's page cache.
func syncShared(tasks []*placed, results []wire.Result) []error {
	errs := make([]error, len(results))
	var group errgroup.Group
	group.SetLimit(32)
	for i, result := range results {
		if tasks[i].place.shared {
			group.Go(func() error {
				for _, output := range result.Outputs {
					errs[i] = errors.Join(errs[i], syncFile(output.Staged))
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return errs
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (l *loan) sendResult(w *lent, t *placed, result wire.Result, err error) {
	var carried int64
	for _, output := range result.Outputs {
		piece := outputPiece{Task: result.Task, Name: output.Name}
		switch {
		case err != nil:
		case t.place.shared:
			piece.Last, piece.Staged = true, strings.TrimPrefix(output.Staged, t.place.Staging+"/")
			l.note(w, note{Piece: &piece})
			continue
		default:
			var size int64
			size, err = l.sendFile(w, t, output, piece)
			carried += size
		}
		os.Remove(output.Staged)
	}
	result = l.translate(t, result)
	if err != nil {
		result = l.refusal(result.Task, err)
	} else if result.Cost > 0 {
		result.Cost += l.link.timeFor(carried)
	}
	l.note(w, note{Ended: &result})
}

func (l *loan) sendFile(w *lent, t *placed, output task.Output, blank outputPiece) (size int64, err error) {
	file, id, err := fileid.Open(output.Staged)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for l.link.ctx.Err() == nil {
		piece := blank
		piece.Data = make([]byte, min(id.Size-size, fullLoad-l.courier.load))
		if _, err := file.ReadAt(piece.Data, size); err != nil {
			return 0, err
		}
		size += int64(len(piece.Data))
		if piece.Last = size == id.Size; piece.Last && isWanted(t.Task, output.Name) {
			piece.Kept = l.keep(t, output)
		}
		if l.note(w, note{Piece: &piece}); piece.Last {
			break
		}
	}
	return size, nil
}

// translate gives a result the coordinator's paths and clock.
func (l *loan) translate(t *placed, result wire.Result) wire.Result {
	result.Outputs = nil
	if result.Error != "" {
		result.Error = strings.NewReplacer(t.renames...).Replace(result.Error)
	}
	for i, span := range result.Phases {
		if span.Start != 0 {
			result.Phases[i].Start += int64(l.ahead)
			result.Phases[i].End += int64(l.ahead)
		}
	}
	return result
}
