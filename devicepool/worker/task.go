package worker

import (
	"fmt"
	"sync"
	"time"

	"clbatch/devicepool/wire"
	common "clbatch/internal/task"
	"clbatch/internal/wait"
	"clbatch/jobs"
)

// task is one task in this worker's hands.
type task struct {
	*jobs.Task
	job      *job
	program  *program
	expected time.Duration
	alone    bool
	recalled chan struct{}
	attempt
}

// attempt is what one run of a task builds up.
type attempt struct {
	binding     *binding
	kernels     *kernelSet
	scope       *jobs.Scope
	held        []*buffer // what each name holds now
	made        []*buffer // in the job's order
	borrowed    []*block
	timeAll     bool // measure every launch outside loops
	launched    bool
	outputs     *outputs
	err         error
	interrupted error // its turn could not be resumed

	mu     *sync.Mutex // of result: pieces and snapshots note their times side by side
	result wire.Result
}

func newTask(j *job, order wire.Task) *task {
	t := &task{Task: order.Task, job: j, expected: order.Expected, alone: order.Alone, recalled: make(chan struct{})}
	t.begin()
	return t
}

func (t *task) begin() {
	t.attempt = attempt{mu: new(sync.Mutex), result: wire.Result{Task: t.id()}}
}

func (t *task) id() common.ID { return common.ID{Job: t.job.order.ID, Index: t.Index} }

// recall is called with the backlog's lock held.
func (t *task) recall() {
	if !t.isRecalled() {
		close(t.recalled)
	}
}

func (t *task) isRecalled() bool { return wait.Closed(t.recalled) }

// describe says where an error belongs.
func (t *task) describe(err error) error {
	return fmt.Errorf("%s: job %q: %w", t.job.File, t.job.Name, err)
}

// note adds to one phase's span.
func (t *task) note(phase wire.Phase, start time.Time, took, busy time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	span, from := &t.result.Phases[phase], start.UnixNano()
	if span.Start == 0 || from < span.Start {
		span.Start = from
	}
	span.End = max(span.End, from+int64(took))
	span.Busy += busy
}

func (t *task) timed(phase wire.Phase, work func() error) error {
	start := time.Now()
	err := work()
	took := time.Since(start)
	t.note(phase, start, took, took)
	return err
}

// batchBytes is how much of a slab the task counts for. Large tasks come out too large to share one.
func (t *task) batchBytes() int64 {
	var total int64
	for _, b := range t.Buffers {
		if size := b.Header.Bytes(); !b.Shared || size <= maxPacked {
			total += roundUp(size, wordSize)
		}
	}
	return total
}
