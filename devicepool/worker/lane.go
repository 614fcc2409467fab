package worker

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/jobs"
)

// lane takes one batch at a time through all its phases. Lanes work side by side, so that one reads
// files while another's kernels run and a third writes.
type lane struct {
	*worker
	index    int
	stream   stream
	checker  *checker
	audit    audit
	slab     slab
	scratch  *cl.Pinned
	samplers map[jobs.Sampler]cl.Sampler
	folder   string // its own, inside each job's staging folder

	batch  []*task
	reused map[reuse]*block // by the small buffers of one task after another
	turn   *turn            // nil unless the batch is on the device
}

func newLane(w *worker, index int) *lane {
	l := &lane{
		worker: w, index: index, folder: rand.Text()[:12],
		samplers: map[jobs.Sampler]cl.Sampler{}, reused: map[reuse]*block{},
	}
	l.stream = stream{device: l.device, wait: l.waitFor}
	l.audit.painted = map[*block]int{}
	return l
}

func (l *lane) serve() {
	for {
		batch := l.backlog.take()
		cost := l.run(batch)
		// Another program may hold the card's memory, and ours may be full of spare blocks.
		for _, t := range batch {
			if isOutOfMemory(t.err) {
				l.memory.drop()
				t.begin()
				cost += l.run([]*task{t})
			}
		}
		l.report(batch, max(cost/time.Duration(len(batch)), 1))
	}
}

// run leaves each task with its outputs staged or with an error, and returns what the batch cost.
func (l *lane) run(batch []*task) time.Duration {
	l.batch = batch
	l.each(l.prepare)
	if batch[0].job.order.Check {
		l.each(l.rehearse)
		return 0
	}
	l.each(l.equip)
	host := l.host.measure(func() { l.each(l.load) })
	onDevice := l.takeTurn()
	host += l.host.measure(func() { l.each(l.store) })
	for _, t := range batch {
		l.clearAway(t)
	}
	l.slab.used = 0
	clear(l.reused)
	l.audit.reset(false)
	return max(host, onDevice)
}

// each does one phase for the tasks that have not failed.
func (l *lane) each(work func(*task) error) {
	for _, t := range l.batch {
		if t.err == nil {
			t.err = work(t)
		}
	}
}

func (l *lane) prepare(t *task) error {
	// Timing a launch costs more than launching it, so a long sweep of short tasks is sampled.
	const timedTasks = 2000
	if t.isRecalled() {
		return errReturned
	}
	if t.program.err != nil {
		return t.program.explain(t)
	}
	t.binding = t.program.bind(t.job)
	t.scope = t.job.Scope(t.Task)
	t.timeAll = t.job.started.Add(1) <= timedTasks || t == l.batch[0]
	t.outputs = &outputs{}
	return nil
}

// equip makes what the lane and the task need on the device.
func (l *lane) equip(t *task) (err error) {
	if err := l.stream.useOwnQueue(); err != nil {
		return err
	}
	if l.checker == nil {
		program, err := l.checkerProgram()
		if err != nil {
			return err
		}
		made, err := newChecker(l.device, &l.stream, program.handle)
		if err != nil {
			return err
		}
		l.checker, l.audit.checker = made, made
	}
	t.kernels, err = t.program.kernelsFor(l.device, l.index)
	return err
}

// giveUp ends the worker, whose memory or context can no longer be trusted.
func (l *lane) giveUp(err error) {
	found := asStray(err)
	if found == nil {
		crash := errors.New("a kernel crashed the device's driver; look for an index far outside a buffer")
		l.fault(wire.Fault{Error: l.batch[0].describe(errors.Join(crash, err)).Error()})
	}
	fault := wire.Fault{Error: found.Error(), Cause: found.cause}
	if found.own && len(l.batch) == 1 && !l.occupancy.isCrowded(l.turn) {
		fault.Task = new(l.batch[0].id())
	}
	l.fault(fault)
}

// waitFor waits for one of the stream's commands. PoCL compiles a kernel again at its first launch
// with each work-group size, which must not count as the task's time.
func (l *lane) waitFor(e cl.Event) error {
	if s := l.turn; s != nil && l.isPoCL() && (s.overlaps || len(s.batch) > 1 || s.batch[0].job.Timeout > 0) {
		return poll(e, func(pause time.Duration) { l.occupancy.excuse(s, pause) })
	}
	return l.wait(e)
}

// clearAway gives back a task's memory, and removes its files if it failed.
func (l *lane) clearAway(t *task) {
	if t.outputs != nil {
		t.err = t.outputs.finish(t, t.err)
	}
	if asStray(t.err) != nil {
		l.giveUp(t.err)
	}
	// A copy that fails outside the stream may be the first sign of another task's crash.
	if errors.As(t.err, new(*cl.Error)) && !isOutOfMemory(t.err) {
		if err := l.complete(l.up, l.up.Marker); err != nil {
			l.giveUp(err)
		}
	}
	for _, b := range t.made {
		l.unmap(b)
	}
	for _, b := range slices.Backward(t.borrowed) {
		l.memory.put(b)
	}
	if t.kernels != nil && t.program.variables != absent {
		t.kernels.release()
		t.kernels.program.Release()
	}
}

func (l *lane) report(batch []*task, cost time.Duration) {
	anyRan := false
	results := make([]wire.Result, len(batch))
	for i, t := range batch {
		if t.err != nil {
			judge(&t.result, t.describe(t.err))
		}
		t.result.Phases[wire.Kernel].Busy = kernelTime(t.result.Kernels)
		if t.err == nil || (t.result.Verdict == wire.Failed && t.launched) {
			t.result.Cost = cost
			anyRan = true
		}
		results[i] = t.result
	}
	if anyRan {
		batch[0].job.learn(cost, len(batch), results[0].Phases[wire.Kernel].Busy)
	}
	l.backlog.end(batch)
	l.deliver(results)
}

// scratchBytes gives pinned memory for one element.
func (l *lane) scratchBytes(size int) (room []byte, err error) {
	if l.scratch == nil {
		if l.scratch, err = l.pin(wordSize); err != nil {
			return nil, err
		}
	}
	return l.scratch.Bytes[:size], nil
}
