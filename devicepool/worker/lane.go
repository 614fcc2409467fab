package worker

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/internal/spill"
	"clbatch/jobs"
)

// lane takes one batch at a time through all its phases. Lanes work side by side, so that one reads
// files while another's kernels run and a third writes.
type lane struct {
	worker *worker
	device *device.Device
	pool   *memory.Pool

	index    int
	folder   string // the lane's own folder inside each job's staging folder
	stream   *device.Stream
	checker  *memory.Checker // nil until the lane's first task
	audit    *memory.Audit   // nil until the lane's first task
	slab     memory.Slab
	scratch  *cl.Pinned
	samplers map[jobs.Sampler]cl.Sampler

	batch    []*deviceTask
	reused   map[reuse]*memory.Block // the blocks that the small buffers of one task after another have
	turn     *turn                   // nil unless the batch is on the device
	lastTurn time.Duration           // its share of the device's time
}

func newLane(w *worker, index int) *lane {
	l := &lane{
		worker: w, device: w.device, pool: w.pool, index: index, folder: rand.Text()[:12],
		samplers: map[jobs.Sampler]cl.Sampler{}, reused: map[reuse]*memory.Block{},
	}
	l.slab.Size = w.pool.SlabLimits().Size
	l.stream = device.NewStream(l.device, l.waitFor)
	return l
}

func (l *lane) serve() {
	for {
		batch := l.worker.backlog.take()
		cost := l.run(batch)
		if l.discardCheckpoint(batch[0]) {
			cost = l.run(batch)
		}
		// Another program may hold the card's memory, and ours may be full of spare blocks.
		for _, t := range batch {
			if device.IsOutOfMemory(t.run.err) {
				l.pool.ReleaseAll()
				l.pool.Drop()
				t.begin()
				cost += l.run([]*deviceTask{t})
			}
		}
		l.report(batch, max(cost/time.Duration(len(batch)), 1))
	}
}

// run leaves each task with its outputs staged or with an error, and returns what the batch cost.
func (l *lane) run(batch []*deviceTask) time.Duration {
	defer spill.Into(batch[0].job.order.Folder)()
	if batch[0].Trial != nil {
		return l.measure(batch[0])
	}
	if batch[0].Halves != nil {
		return l.checkSeam(batch[0])
	}
	if t := batch[0]; t.Recheck != nil {
		l.recheck(t)
		if t.run.err != nil {
			return 0
		}
	}
	return l.runTogether(batch)
}

func (l *lane) runTogether(batch []*deviceTask) time.Duration {
	l.batch = batch
	l.each(l.prepare)
	if batch[0].job.order.Check {
		l.each(dryRun)
		return 0
	}
	l.each(l.equip)
	host := l.worker.host.measure(func() {
		l.each(l.load)
		l.each(l.restore)
	})
	l.lastTurn = l.takeTurn()
	if l.worker.inspects() {
		batch[0].run.err = l.inspect(batch[0])
	}
	host += l.worker.host.measure(func() { l.each(l.store) })
	for _, t := range batch {
		l.clearAway(t)
	}
	l.slab.Reset()
	clear(l.reused)
	if l.audit != nil {
		l.audit.Reset(false)
	}
	return max(host, l.lastTurn)
}

// each does one phase for the tasks that have not failed.
func (l *lane) each(work func(*deviceTask) error) {
	for _, t := range l.batch {
		if t.run.err == nil {
			t.run.err = work(t)
		}
	}
}

func (l *lane) prepare(t *deviceTask) error {
	// Timing a launch costs more than launching it, so a long sweep of short tasks is sampled.
	const timedTasks = 2000
	if t.isRecalled() {
		return errReturned
	}
	if err := t.program.Err(t.job.Job, t.Task); err != nil {
		return err
	}
	t.run.binding = t.program.Bind(t.job.Job)
	t.run.scope = t.job.Scope(t.Task)
	t.run.timeAll = t.job.started.Add(1) <= timedTasks || t == l.batch[0]
	t.run.outputs = &outputs{}
	return nil
}

// equip makes what the lane and the task need on the device.
func (l *lane) equip(t *deviceTask) (err error) {
	if err := l.stream.Open(); err != nil {
		return err
	}
	if l.checker == nil {
		built, err := l.worker.checkerProgram()
		if err != nil {
			return err
		}
		made, err := memory.NewChecker(l.device, l.stream, built)
		if err != nil {
			return err
		}
		l.checker = made
		l.audit = memory.NewAudit(made, &l.slab)
	}
	if t == l.batch[0] {
		t.run.binding.BuildTwin(t.run.scope)
	}
	t.run.kernels, err = t.program.Kernels(l.index)
	return err
}

// giveUp ends the worker, whose memory or context can no longer be trusted.
func (l *lane) giveUp(err error) {
	found := memory.AsStray(err)
	if found == nil {
		crash := "a kernel crashed the device's driver; look for an index far outside a buffer"
		if !l.device.IsNVIDIA() && !l.device.IsCPU() {
			crash += ", or for a launch so long that Linux reset the GPU"
		}
		l.worker.fault(wire.Fault{Error: l.batch[0].Describe(errors.Join(errors.New(crash), err)).Error()})
	}
	fault := wire.Fault{Error: found.Error(), Cause: found.Cause}
	if found.Own && len(l.batch) == 1 && !l.worker.occupancy.isCrowded(l.turn) {
		fault.Task = new(l.batch[0].id())
	}
	l.worker.fault(fault)
}

// waitFor waits for one of the stream's commands. PoCL compiles a kernel again at its first launch
// with each work-group size, which must not count as the task's time.
func (l *lane) waitFor(e cl.Event) error {
	s, began := l.turn, time.Now()
	if s != nil && s.behind != nil {
		<-s.behind // polling before then would only cost processor time
	}
	if s != nil && l.device.IsPoCL() && (s.compiles || s.overlaps || len(s.batch) > 1 || s.batch[0].timeout() > 0) {
		return l.device.Poll(e, began, func(pause time.Duration) { l.worker.occupancy.pauseTimeout(s, pause) })
	}
	return l.device.WaitSince(e, began)
}

// clearAway gives back a task's memory, and removes its files if it failed.
func (l *lane) clearAway(t *deviceTask) {
	if t.run.outputs != nil {
		t.run.err = t.run.outputs.finish(l.worker, t, t.run.err)
	}
	if memory.AsStray(t.run.err) != nil {
		l.giveUp(t.run.err)
	}
	if l.mayFollowCrash(t.run.err) {
		if err := l.device.Probe(); err != nil {
			l.giveUp(err)
		}
	}
	for _, b := range t.run.made {
		if err := l.pool.Unmap(b); err != nil {
			l.giveUp(err)
		}
	}
	for _, b := range slices.Backward(t.run.borrowed) {
		l.pool.Put(b)
	}
	if t.run.kernels != nil {
		t.run.kernels.Done()
	}
}

// mayFollowCrash reports whether an error may be the first sign of another task's crash. Where errors
// stick, even a failed build may be.
func (l *lane) mayFollowCrash(err error) bool {
	if err == nil || errors.Is(err, errReturned) || errors.Is(err, errMissing) || device.IsOutOfMemory(err) {
		return false
	}
	return l.device.StickyErrors || errors.As(err, new(*cl.Error))
}

func (l *lane) report(batch []*deviceTask, cost time.Duration) {
	anyRan := false
	results := make([]wire.Result, len(batch))
	for i, t := range batch {
		if t.run.err != nil {
			judge(&t.run.result, t.Describe(t.run.err))
		}
		t.run.result.Phases[wire.Kernel].Busy = kernelTime(t.run.result.Kernels)
		if t.run.err == nil || (t.run.result.Verdict == wire.Failed && t.run.launched) {
			t.run.result.Cost = cost
			anyRan = true
		}
		results[i] = t.run.result
	}
	if anyRan && batch[0].run.resumed == nil { // the rest of a task says little of the next
		batch[0].job.learn(cost, len(batch), results[0].Phases[wire.Kernel].Busy)
	}
	l.worker.backlog.end(batch)
	l.worker.deliver(results)
}

// scratchBytes gives pinned memory for one element.
func (l *lane) scratchBytes(size int) (room []byte, err error) {
	if l.scratch == nil {
		l.scratch, err = l.device.Pin(memory.WordSize)
		if err != nil {
			return nil, err
		}
	}
	return l.scratch.Bytes[:size], nil
}
