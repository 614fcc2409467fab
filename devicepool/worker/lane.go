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
	slab     slab
	scratch  *cl.Pinned
	samplers map[jobs.Sampler]cl.Sampler
	folder   string // its own, inside each job's staging folder

	batch   []*task
	stay    *stay
	vouched time.Time
}

func (l *lane) serve() {
	l.folder = rand.Text()[:12]
	l.samplers = map[jobs.Sampler]cl.Sampler{}
	l.stream = stream{device: l.device, wait: l.waitFor}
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
	l.batch, l.stay = batch, nil
	each := func(work func(*task) error) {
		for _, t := range batch {
			if t.err == nil {
				t.err = work(t)
			}
		}
	}
	each(l.prepare)
	if batch[0].job.order.Check {
		each(l.rehearse)
		return 0
	}
	host := l.host.measure(func() { each(l.load) })
	if err := l.copySlab(batch, wire.Upload); err != nil {
		each(func(*task) error { return err })
		l.slab.used = 0
	}
	each(l.runSteps)
	each(l.settle)
	l.vouchOrFault()
	var onDevice time.Duration
	if l.stay != nil {
		l.occupancy.leave(l.stay)
		onDevice, l.stay = l.stay.cost, nil
	}
	host += l.host.measure(func() { each(l.store) })
	for _, t := range batch {
		l.clearAway(t)
	}
	l.slab.reset()
	return max(host, onDevice)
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
	return l.stream.open(mainQueue)
}

// enter is called before each launch. The first of a batch waits for room on the device.
func (l *lane) enter(share float64) error {
	if l.stay == nil {
		if l.stay = l.occupancy.enter(l.batch, share); l.stay == nil {
			return errReturned
		}
		l.vouched = time.Now()
	}
	return nil
}

// checkpoint is called in loops, so that a long task does not hold up the results of short ones.
func (l *lane) checkpoint() {
	const interval = 200 * time.Millisecond
	if l.stay == nil || time.Since(l.vouched) < interval {
		return
	}
	if l.occupancy.holdsUp(l.stay) {
		l.vouchOrFault()
		l.occupancy.vouch(l.stay)
	}
	l.vouched = time.Now()
}

// vouchOrFault returns once the batch's commands have all succeeded and kept within their buffers.
func (l *lane) vouchOrFault() {
	if l.stream.queues[mainQueue] == 0 {
		return
	}
	if err := l.checkGuards(l.batch); err != nil {
		l.giveUp(err)
	}
	if l.batch[0].program.prints {
		_ = l.stream.queues[mainQueue].Finish() // drivers print at a blocking call
	}
}

func (l *lane) giveUp(err error) {
	if !errors.As(err, new(overrunError)) {
		err = l.batch[0].describe(errors.Join(
			errors.New("a kernel crashed the device's driver; look for an index far outside a buffer"), err))
	}
	l.fault(wire.Fault{Error: err.Error()})
}

// waitFor waits for one of the stream's commands. PoCL compiles a kernel again at its first launch
// with each work-group size, which must not count against a timeout.
func (l *lane) waitFor(e cl.Event) error {
	if l.stay != nil && l.batch[0].job.Timeout > 0 && l.occupancy.excuses {
		return poll(e, func(pause time.Duration) { l.occupancy.excuse(l.stay, pause) })
	}
	return l.wait(e)
}

// clearAway gives back a task's memory, and removes its files if it failed.
func (l *lane) clearAway(t *task) {
	if t.outputs != nil {
		t.err = t.outputs.finish(t, t.err)
	}
	// A copy that fails outside the stream may be the first sign of another task's crash.
	if errors.As(t.err, new(*cl.Error)) && !isOutOfMemory(t.err) {
		if err := l.complete(l.up, l.up.Marker); err != nil {
			l.giveUp(err)
		}
	}
	for _, b := range t.made {
		if b.exact != 0 && b.host == nil {
			b.exact.Release()
		}
	}
	for _, b := range slices.Backward(t.borrowed) {
		l.memory.put(b)
	}
}

func (l *lane) report(batch []*task, cost time.Duration) {
	var left []wire.Left
	var staged, others []wire.Result
	for _, t := range batch {
		if t.err != nil {
			judge(&t.result, t.describe(t.err))
		}
		t.result.Phases[wire.Kernel].Busy = kernelTime(t.result.Kernels)
		// A failure too may be the work of another task's overrun, if it came from the device's data.
		if t.err == nil || (t.result.Verdict == wire.Failed && t.launched) {
			left = append(left, wire.Left{Task: t.id(), Cost: cost})
			staged = append(staged, t.result)
		} else {
			others = append(others, t.result)
		}
	}
	if j := batch[0].job; len(staged) > 0 {
		// Falling slowly makes batches grow by steps, in case the first tasks were only lucky.
		j.cost.Store(max(int64(cost), j.cost.Load()/2))
	}
	l.backlog.end(batch)
	l.reports.Add(func(r *wire.Report) { r.Left, r.Results = append(r.Left, left...), append(r.Results, others...) })
	if len(staged) > 0 {
		l.occupancy.release(staged)
	}
}

// scratchBytes gives pinned memory for small downloads. No command may be using what it gave before.
func (l *lane) scratchBytes(size int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	if l.scratch == nil || len(l.scratch.Bytes) < size {
		grown, err := l.pin(max(2*size, 16*guardSize))
		if err != nil {
			return nil, err
		}
		if l.scratch != nil {
			l.scratch.Release()
		}
		l.scratch = grown
	}
	return l.scratch.Bytes[:size], nil
}
