package check

import (
	"fmt"
	"slices"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/task"
	"clbatch/scheduler"
)

// device outlasts its workers, which a compiler can crash.
type device struct {
	wire.Device
	limits  scheduler.Device
	newest  *worker // for the listener; nil once the device has been set aside
	worker  *worker // for the check, which may not yet know that it is lost
	crashes map[program]error
}

type worker struct {
	devicepool.Worker
	lastJob task.JobID // that it has been sent
	results chan wire.Result
	lost    chan struct{}
	cause   error
	next    chan *worker // after it is lost; closed if the device is set aside
}

func newWorker(w devicepool.Worker) *worker {
	return &worker{Worker: w, results: make(chan wire.Result, tasksAtOnce), lost: make(chan struct{}), next: make(chan *worker, 1)}
}

// program is what tasks that share a build have in common.
type program struct {
	job              task.JobID
	defines, options string
}

func programOf(t wire.Task) program { return program{t.Job, t.Task.Defines, t.Task.Options} }

// check gives each task a verdict. After a crash it asks about one at a time, to find the programs that cause it.
func (d *device) check(jobs []wire.Job, tasks []wire.Task, verdicts map[int]wire.Result, progress func(open int)) {
	hasCrashed := func(t wire.Task) bool { return d.crashes[programOf(t)] != nil }
	_ = d.ask(jobs, slices.DeleteFunc(slices.Clone(tasks), hasCrashed), verdicts, progress)
	for _, t := range tasks {
		if _, known := verdicts[t.Task.Index]; known {
			continue
		}
		err := d.crashes[programOf(t)]
		if err == nil {
			err = d.ask(jobs, []wire.Task{t}, verdicts, func(int) {})
		}
		if err != nil {
			d.crashes[programOf(t)] = err
			verdicts[t.Task.Index] = wire.Result{Verdict: wire.Refused, Error: fmt.Sprintf("%s: %v", d.ID, err)}
		}
	}
}

// ask fails if the worker is lost before it has answered for all the tasks. jobs are in the order of their IDs.
func (d *device) ask(jobs []wire.Job, tasks []wire.Task, verdicts map[int]wire.Result, progress func(open int)) error {
	w := d.worker
	w.Order(func(o *wire.Orders) {
		for _, job := range jobs {
			if job.ID > w.lastJob {
				o.Jobs = append(o.Jobs, job)
				w.lastJob = job.ID
			}
		}
		o.Tasks = append(o.Tasks, tasks...)
	})
	for answered := range tasks {
		progress(len(tasks) - answered)
		select {
		case result := <-w.results:
			verdicts[result.Task.Index] = result
		case <-w.lost:
			if next := <-w.next; next != nil {
				d.worker = next
			}
			return w.cause
		}
	}
	return nil
}
