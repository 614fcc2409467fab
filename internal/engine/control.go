package engine

import (
	"fmt"

	"clbatch/devicepool/wire"
	"clbatch/scheduler"
)

// Live is the engine's state at one moment.
type Live struct {
	Jobs    []LiveJob
	Devices []LiveDevice
}

// LiveJob is one job of a batch that has not ended.
type LiveJob struct {
	Batch  *Batch
	Name   string
	Counts scheduler.Counts
}

// LiveDevice is one device and what it is doing.
type LiveDevice struct {
	Info wire.Device
	scheduler.DeviceState
}

// Live describes the running batches and the devices. Its cost does not grow with the tasks.
func (e *Engine) Live() (live Live) {
	e.call(func() {
		for _, b := range e.batches {
			for _, j := range b.jobs {
				counts := j.counts
				if !j.ended {
					counts = e.scheduler.Counts(j.id)
				}
				live.Jobs = append(live.Jobs, LiveJob{b, j.Job.Name, counts})
			}
		}
		for _, state := range e.scheduler.DeviceStates() {
			live.Devices = append(live.Devices, LiveDevice{e.devices[state.ID].Device, state})
		}
	})
	return live
}

// each calls do, on the loop, for the batch's unfinished job of that name, or for all if it is empty.
func (b *Batch) each(name string, do func(*job)) {
	b.engine.call(func() {
		for _, j := range b.jobs {
			if !j.ended && (name == "" || name == j.Job.Name) {
				do(j)
			}
		}
	})
}

// Explain says what a job's unfinished tasks are doing or waiting for.
func (b *Batch) Explain(name string) (lines []string) {
	b.each(name, func(j *job) { lines = append(lines, b.engine.scheduler.Explain(j.id)...) })
	return lines
}

// Cancel ends one job, or all if name is empty, and reports whether any was unfinished.
func (b *Batch) Cancel(name string) (found bool) {
	b.each(name, func(j *job) {
		found = true
		b.engine.scheduler.Cancel(j.id)
	})
	return found
}

// SetPaused pauses or resumes a device.
func (e *Engine) SetPaused(id string, paused bool) (err error) {
	e.call(func() {
		switch {
		case e.devices[id] == nil && !e.paused[id]:
			err = fmt.Errorf("no device %q is in use", id)
		case paused:
			e.paused[id] = true
			e.scheduler.Pause(id)
		default:
			delete(e.paused, id)
			e.scheduler.Resume(id)
		}
	})
	return err
}
