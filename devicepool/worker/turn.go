package worker

import (
	"cmp"
	"slices"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	common "clbatch/internal/task"
)

// takeTurn waits for the device, runs the batch's steps there, and returns its share of the device's
// time. When it returns, all commands have succeeded and no stray write has been found.
func (l *lane) takeTurn() time.Duration {
	loaded := slices.DeleteFunc(slices.Clone(l.batch), func(t *task) bool { return t.err != nil })
	if len(loaded) == 0 {
		return 0
	}
	s := newTurn(l.batch, l.widestShare(loaded[0]))
	var recalled <-chan struct{}
	if len(l.batch) == 1 {
		recalled = l.batch[0].recalled
	}
	if !l.enter(s, recalled) {
		l.batch[0].err = errReturned
		return 0
	}
	l.audit.reset(l.batch[0].alone)
	l.audit.slab = &l.slab.block
	if err := l.runBatch(loaded); err != nil {
		l.abandon(err)
	}
	l.leave()
	return s.cost
}

func (l *lane) enter(s *turn, recalled <-chan struct{}) bool {
	if !l.occupancy.enter(s, recalled) {
		return false
	}
	l.turn = s
	if !s.overlaps {
		l.stream.queues[mainQueue] = l.inTurn
	}
	return true
}

func (l *lane) leave() {
	l.occupancy.leave(l.turn)
	l.turn = nil
	l.stream.queues[mainQueue] = l.stream.own
}

// abandon ends a turn in which one of the worker's own commands failed. Drivers find a buffer's memory
// at its first use, so a lack of it shows here, and harms nothing.
func (l *lane) abandon(err error) {
	if !isOutOfMemory(err) {
		l.giveUp(err)
	}
	if err := l.stream.drain(); err != nil {
		l.giveUp(err)
	}
	l.checker.forget()
	l.each(func(*task) error { return err })
}

func (l *lane) runBatch(tasks []*task) error {
	if err := l.slab.copy(&l.stream, l.batch, wire.Upload); err != nil {
		return err
	}
	for _, t := range tasks {
		l.audit.open(t) // in one launch with the close of the task before
		if err := l.beginSteps(); err != nil {
			return err
		}
		t.err = cmp.Or(l.runSteps(t), l.settle(t))
		if t.interrupted != nil {
			return t.interrupted
		}
		l.audit.close(t)
	}
	return l.endTurn(l.fetchOutputs)
}

func (l *lane) beginSteps() error {
	if err := l.checker.flush(nil); err != nil || !l.turn.overlaps {
		return err
	}
	if err := l.stream.drain(); err != nil {
		return err
	}
	l.occupancy.show(l.turn, l.audit.guarded)
	return nil
}

// endTurn audits the batch. last enqueues what else must be done before the next has the device.
func (l *lane) endTurn(last func() error) error {
	var beside []*buffer
	if l.turn.overlaps {
		if err := l.stream.drain(); err != nil {
			return err
		}
		beside = l.inspectNeighbours()
		defer func() {
			for _, b := range beside {
				l.memory.put(b.place.block)
			}
		}()
	}
	l.audit.finish()
	var checking time.Duration
	if err := l.checker.flush(func(_ time.Time, took time.Duration) { checking += took }); err != nil {
		return err
	}
	if err := last(); err != nil {
		return err
	}
	if err := l.checker.fetch(); err != nil {
		return err
	}
	if _, err := l.stream.mark(); err != nil {
		return err
	}
	if l.batch[0].program.prints {
		_ = l.stream.queues[mainQueue].Finish() // drivers print at a blocking call
	}
	l.occupancy.pass(l.turn)
	if err := l.checker.await(); err != nil {
		return err
	}
	l.batch[0].job.checking.Store(int64(checking))
	if found := l.audit.judge(); found != nil {
		return found
	}
	if b := worstDamaged(beside); b != nil {
		return &stray{error: b.task.describe(b.damage.describe(b)), cause: common.Crashed}
	}
	return nil
}

// inspectNeighbours looks at the guards of the tasks that are still running beside this one, so that
// its result need not wait for them. It returns copies of their buffers, whose blocks it holds.
func (l *lane) inspectNeighbours() (beside []*buffer) {
	l.occupancy.beside(l.turn, func(b *buffer) {
		l.memory.hold(b.place.block)
		beside = append(beside, &buffer{task: b.task, name: b.name, header: b.header, place: b.place, mayWrite: b.mayWrite})
	})
	for _, b := range beside {
		l.checker.inspect(b.place, &b.damage)
	}
	return beside
}

// fetchOutputs brings back the slab. A CPU device copies with the threads that run kernels, where a
// finished result could wait behind an endless one, so there large outputs are mapped.
func (l *lane) fetchOutputs() error {
	for _, t := range l.batch {
		for _, b := range t.made {
			if !l.isCPU() || t.err != nil || !b.leaves || b.packed || b.size == 0 {
				continue
			}
			err := l.stream.serial(nil, func(q cl.Queue, o cl.Order) (err error) {
				b.host, err = q.MapToRead(b.place.block.mem, b.place.offset, b.size, o)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return l.slab.copy(&l.stream, l.batch, wire.Download)
}

// unmap does not wait. Whoever takes the block next does.
func (l *lane) unmap(b *buffer) {
	if b.packed || b.host == nil {
		return
	}
	var done cl.Event
	if err := cmp.Or(l.up.Unmap(b.place.block.mem, b.host, cl.Order{Done: &done}), l.up.Flush()); err != nil {
		l.giveUp(err)
	}
	l.memory.after(b.place.block, done)
}

// yield lets the waiting tasks have the device, between two rounds of a loop. It returns the time
// that this took from the task, waiting left out.
func (l *lane) yield(t *task) (time.Duration, error) {
	for _, b := range t.made {
		if err := l.asBuffer(b, true); err != nil { // images have no checksums
			return 0, err
		}
	}
	if err := l.stream.drain(); err != nil {
		return 0, err
	}
	began := time.Now()
	l.audit.suspend(t)
	if err := l.endTurn(func() error { return nil }); err != nil {
		return 0, err
	}
	took := time.Since(began)
	s := l.turn
	l.leave()
	l.enter(s, nil)
	l.audit.resume(t)
	return 2 * took, l.beginSteps()
}
