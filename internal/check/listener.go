package check

import (
	"slices"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/scheduler"
)

// Added implements devicepool.Listener. A device that comes back after it was removed stays out of the check.
func (c *Checker) Added(d wire.Device, memory int64, w devicepool.Worker) {
	if c.device(d.ID) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	first := newWorker(w)
	limits := scheduler.Device{ID: d.ID, Memory: memory, MaxBuffer: d.MaxBuffer}
	c.devices = append(c.devices, &device{Device: d, limits: limits, newest: first, worker: first, crashes: map[program]error{}})
}

// device is nil for one that was never added.
func (c *Checker) device(id string) *device {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.devices, func(d *device) bool { return d.ID == id }); i >= 0 {
		return c.devices[i]
	}
	return nil
}

// Reported implements devicepool.Listener.
func (c *Checker) Reported(id string, r *wire.Report) {
	for _, result := range r.Results {
		c.device(id).newest.results <- result
	}
}

// Lost implements devicepool.Listener.
func (c *Checker) Lost(id string, loss scheduler.Loss) {
	if w := c.device(id).newest; w != nil {
		w.cause = loss.Err
		close(w.lost)
	}
}

// Up implements devicepool.Listener.
func (c *Checker) Up(id string, w devicepool.Worker) {
	if d := c.device(id); d.newest != nil {
		next := newWorker(w)
		d.newest.next <- next
		d.newest = next
	}
}

// SetAside implements devicepool.Listener. The check does not wait for such a device to recover.
func (c *Checker) SetAside(id string, _ error) {
	if d := c.device(id); d != nil && d.newest != nil {
		close(d.newest.next)
		d.newest = nil
	}
}

// Removed implements devicepool.Listener.
func (*Checker) Removed(string) {}
