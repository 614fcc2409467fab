// Package device finds and opens an OpenCL device, puts commands on its queues, and waits for them.
package device

import (
	"encoding/binary"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clbatch/internal/cl"
)

// Device is one open device.
type Device struct {
	Found
	Context      cl.Context
	Up, Down     cl.Queue // for large copies; one each way, as cards have one engine each way
	InTurn       cl.Queue // for the commands of the batches that take turns
	ImageFormats map[cl.ImageKind][]cl.ImageFormat
	StickyErrors bool // once a command has failed, all later ones do, so not each needs an event

	maps    cl.Queue
	mapping sync.Mutex
	spare   cl.Mem     // one byte, for marker to read
	sink    *cl.Pinned // and where it goes
}

// Open makes a device's context and shared queues.
func Open(found Found) (*Device, error) {
	d := &Device{Found: found, StickyErrors: found.IsNVIDIA()}
	if d.IsOclgrind() {
		cl.CallOneAtATime()
	}
	var err error
	d.Context, err = cl.NewContext(found.platform, found.handle)
	if err != nil {
		return nil, err
	}
	for _, q := range []*cl.Queue{&d.Up, &d.Down, &d.InTurn, &d.maps} {
		*q, err = d.Context.NewQueue()
		if err != nil {
			return nil, err
		}
	}
	d.spare, err = d.Context.NewBuffer(1)
	if err != nil {
		return nil, err
	}
	d.sink, err = d.Pin(1)
	if err != nil {
		return nil, err
	}
	d.ImageFormats = map[cl.ImageKind][]cl.ImageFormat{}
	for kind := range d.Info.MaxImage {
		d.ImageFormats[kind], _ = d.Context.ImageFormats(kind) // with an error, it has none of that kind
	}
	return d, nil
}

// marker enqueues a command that only gives an event. NVIDIA's markers wait for the kernels of other
// queues, and can succeed after a crash, so there it is a read of one byte.
func (d *Device) marker(q cl.Queue, o cl.Order) error {
	if d.IsNVIDIA() {
		return q.Read(d.spare, 0, d.sink.Bytes[:1], o)
	}
	return q.Marker(o)
}

// Probe fails if a kernel has crashed the context.
func (d *Device) Probe() error {
	return d.Complete(d.Up, func(o cl.Order) error { return d.marker(d.Up, o) })
}

// Pin maps one block at a time, on a queue of its own. A map that has to wait in its queue makes a
// thread of NVIDIA's driver spin from then on, for as long as the device stays busy. On a CPU each map
// waits for a running kernel, so there they wait together.
func (d *Device) Pin(size int) (*cl.Pinned, error) {
	if d.IsOclgrind() { // its race check would go over this memory after each launch
		return &cl.Pinned{Bytes: make([]byte, size)}, nil
	}
	if !d.IsCPU() {
		d.mapping.Lock()
		defer d.mapping.Unlock()
	}
	return d.Context.NewPinned(d.maps, size)
}

// Wait waits for a command whose queue has been flushed. GPU drivers spin in a blocking wait, at
// the cost of a core for each waiter, so they are polled.
func (d *Device) Wait(e cl.Event) error { return d.WaitSince(e, time.Now()) }

// WaitSince is Wait for a command that the caller has been waiting for in another way.
func (d *Device) WaitSince(e cl.Event, began time.Time) error {
	if d.IsCPU() {
		return e.Wait()
	}
	return d.Poll(e, began, func(time.Duration) {})
}

// Poll looks at a command until it ends, less often the longer it takes. It tells unstarted of each
// pause at whose end the command had still not started. In any other it may have run.
//
// A look is no point of synchronisation, and Intel tells of a reset only to a real wait. So polling ends
// in one, after a second at the latest. NVIDIA needs none, and PoCL has no resets.
func (d *Device) Poll(e cl.Event, began time.Time, unstarted func(time.Duration)) error {
	const spin, longest, patience = 30 * time.Microsecond, time.Millisecond, time.Second
	var paused time.Duration
	for {
		state, err := e.State()
		if err != nil || state == cl.Complete && d.IsNVIDIA() {
			return err
		}
		if paused > 0 && state != cl.Running && state != cl.Complete {
			unstarted(paused)
		}
		waited := time.Since(began)
		if state == cl.Complete || waited > patience && !d.IsNVIDIA() && !d.IsPoCL() {
			return e.Wait()
		}
		if waited < spin {
			continue
		}
		// time.Sleep would round this up to a millisecond.
		pause := unix.NsecToTimespec(int64(min(waited/8, longest)))
		_ = unix.Nanosleep(&pause, nil)
		paused = time.Since(began) - waited
	}
}

// Complete enqueues one command and waits for it.
func (d *Device) Complete(q cl.Queue, enqueue func(cl.Order) error) error {
	var done cl.Event
	if err := enqueue(cl.Order{Done: &done}); err != nil {
		return err
	}
	defer done.Release()
	if err := q.Flush(); err != nil {
		return err
	}
	return d.Wait(done)
}

// Ask runs a kernel that takes one buffer of count ulongs, zeroed, and returns what it wrote.
func (d *Device) Ask(p cl.Program, name string, items int64, count int) ([]uint64, error) {
	return d.AskAll(p, name, []cl.Range{{Global: []int64{items}}}, count)
}

// AskAll is Ask for several launches, one after another.
func (d *Device) AskAll(p cl.Program, name string, launches []cl.Range, count int) ([]uint64, error) {
	kernel, err := p.NewKernel(name)
	if err != nil {
		return nil, err
	}
	defer kernel.Release()
	q, err := d.Context.NewQueue()
	if err != nil {
		return nil, err
	}
	defer q.Release()
	size := 8 * count
	host, err := d.Pin(size)
	if err != nil {
		return nil, err
	}
	defer host.Release()
	mem, err := d.Context.NewBuffer(int64(size))
	if err != nil {
		return nil, err
	}
	defer mem.Release()
	if err := kernel.SetMem(0, mem); err != nil {
		return nil, err
	}
	clear(host.Bytes)
	commands := []func(cl.Order) error{func(o cl.Order) error { return q.Write(mem, 0, host.Bytes, o) }}
	for _, launch := range launches {
		commands = append(commands, func(o cl.Order) error { return q.Launch(kernel, launch, o) })
	}
	commands = append(commands, func(o cl.Order) error { return q.Read(mem, 0, host.Bytes, o) })
	for _, command := range commands {
		if err := d.Complete(q, command); err != nil {
			return nil, err
		}
	}
	answers := make([]uint64, count)
	_, err = binary.Decode(host.Bytes, binary.LittleEndian, answers)
	return answers, err
}

// EventTimes places an ended command on the host's clock, given when the host queued it.
func EventTimes(e cl.Event, queued time.Time) (start time.Time, took time.Duration) {
	deviceQueued, deviceStart, deviceEnd, err := e.Times()
	if err != nil || deviceEnd < deviceStart {
		return queued, 0
	}
	return queued.Add(min(max(deviceStart-deviceQueued, 0), time.Since(queued))), deviceEnd - deviceStart
}
