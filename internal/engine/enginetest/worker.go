package enginetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/task"
	"clbatch/scheduler"
)

// Worker runs no kernels. It gives each output one byte, unless the test has other plans for the task.
type Worker struct {
	t        *testing.T
	listener devicepool.Listener
	work     chan func()
	holding  chan string
	running  sync.WaitGroup

	// These belong to the goroutine that takes work.
	jobs     map[task.JobID]wire.Job
	failures map[string]string
	toHold   map[string]bool
	held     []wire.Task
	ran      []string
	staged   int
}

func newWorker(t *testing.T, listener devicepool.Listener) *Worker {
	w := &Worker{
		t: t, listener: listener, work: make(chan func(), 1<<16), holding: make(chan string, 1000),
		jobs: map[task.JobID]wire.Job{}, failures: map[string]string{}, toHold: map[string]bool{},
	}
	w.running.Go(func() {
		for work := <-w.work; work != nil; work = <-w.work {
			work()
		}
	})
	return w
}

func (w *Worker) close() {
	w.work <- nil
	w.running.Wait()
}

func (w *Worker) call(work func()) {
	done := make(chan struct{})
	w.work <- func() {
		work()
		close(done)
	}
	<-done
}

// Order implements devicepool.Worker.
func (w *Worker) Order(add func(*wire.Orders)) {
	var orders wire.Orders
	add(&orders)
	w.work <- func() {
		for _, j := range orders.Jobs {
			w.jobs[j.ID] = j
		}
		for _, t := range orders.Tasks {
			w.take(t)
		}
		for _, t := range w.letGo(func(t wire.Task) bool { return slices.Contains(orders.Stop, t.Job) }) {
			w.report(t, wire.Result{Verdict: wire.Returned})
		}
	}
}

// Kill implements devicepool.Worker.
func (w *Worker) Kill() {
	w.work <- func() {
		w.held = nil
		w.listener.Lost(DeviceID, scheduler.Loss{Err: errors.New("killed")})
		w.listener.Up(DeviceID, w)
	}
}

func (w *Worker) letGo(chosen func(wire.Task) bool) (tasks []wire.Task) {
	w.held = slices.DeleteFunc(w.held, func(t wire.Task) bool {
		if chosen(t) {
			tasks = append(tasks, t)
		}
		return chosen(t)
	})
	return tasks
}

func (w *Worker) take(t wire.Task) {
	if w.toHold[t.Task.Name] {
		delete(w.toHold, t.Task.Name)
		w.held = append(w.held, t)
		w.holding <- t.Task.Name
		return
	}
	w.ran = append(w.ran, t.Task.Name)
	if message := w.failures[t.Task.Name]; message != "" {
		w.report(t, wire.Result{Verdict: wire.Failed, Error: message})
		return
	}
	result := wire.Result{Verdict: wire.Staged, Cost: time.Millisecond}
	for _, b := range t.Task.Buffers {
		if b.Write != "" {
			result.Outputs = append(result.Outputs, task.Output{Staged: w.stage(t), Name: b.Write})
		}
	}
	w.report(t, result)
}

func (w *Worker) stage(t wire.Task) string {
	w.staged++
	folder := w.jobs[t.Job].Staging
	path := filepath.Join(folder, fmt.Sprint(w.staged))
	if err := errors.Join(os.MkdirAll(folder, 0o777), os.WriteFile(path, []byte{1}, 0o666)); err != nil {
		w.t.Error(err)
	}
	return path
}

func (w *Worker) report(t wire.Task, result wire.Result) {
	result.Task = task.ID{Job: t.Job, Index: t.Task.Index}
	w.listener.Reported(DeviceID, &wire.Report{Results: []wire.Result{result}})
}

// Fail makes a task fail with a message. An empty one lets it succeed again.
func (w *Worker) Fail(name, message string) { w.call(func() { w.failures[name] = message }) }

// Hold makes a task stay on the device the next time, until Release or until its job is stopped.
func (w *Worker) Hold(name string) { w.call(func() { w.toHold[name] = true }) }

// AwaitHeld waits until a task is held.
func (w *Worker) AwaitHeld() { <-w.holding }

// Release lets the held tasks go on.
func (w *Worker) Release() {
	w.call(func() {
		for _, t := range w.letGo(func(wire.Task) bool { return true }) {
			w.take(t)
		}
	})
}

// Ran lists, sorted, the tasks that have run since it was last called.
func (w *Worker) Ran() (names []string) {
	w.call(func() {
		names = slices.Sorted(slices.Values(w.ran))
		w.ran = nil
	})
	return names
}
