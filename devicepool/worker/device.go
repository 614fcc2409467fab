package worker

import (
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clbatch/internal/cl"
)

// device is one open device, with all that is pooled on it.
type device struct {
	foundDevice
	context  cl.Context
	up, down cl.Queue // large copies; one queue each way, as cards have one engine each way
	inTurn   cl.Queue // the commands of the batches that take turns
	maps     cl.Queue
	mapping  sync.Mutex
	memory   *memory
	chunks   *chunks
	host     hostClock

	imageFormats map[cl.ImageKind][]cl.ImageFormat

	// stickyErrors: once a command has failed, all later ones do, so not each needs an event.
	stickyErrors bool
}

func openDevice(found foundDevice, limit int64) (*device, error) {
	d := &device{foundDevice: found, stickyErrors: found.isNVIDIA()}
	var err error
	if d.context, err = cl.NewContext(found.platform, found.handle); err != nil {
		return nil, err
	}
	for _, q := range []*cl.Queue{&d.up, &d.down, &d.inTurn, &d.maps} {
		if *q, err = d.context.NewQueue(); err != nil {
			return nil, err
		}
	}
	d.imageFormats = map[cl.ImageKind][]cl.ImageFormat{}
	for kind := range d.info.MaxImage {
		d.imageFormats[kind], _ = d.context.ImageFormats(kind) // with an error, it has none of that kind
	}
	d.memory = newMemory(d, limit)
	d.chunks = newChunks(d)
	return d, nil
}

// pin maps one block at a time, on a queue of its own. A map that has to wait in its queue makes a
// thread of NVIDIA's driver spin from then on, for as long as the device stays busy.
func (d *device) pin(size int) (*cl.Pinned, error) {
	d.mapping.Lock()
	defer d.mapping.Unlock()
	return d.context.NewPinned(d.maps, size)
}

// wait waits for a command whose queue has been flushed. GPU drivers spin in a blocking wait, at
// the cost of a core for each waiter, so they are polled.
func (d *device) wait(e cl.Event) error {
	if d.isCPU() {
		return e.Wait()
	}
	return poll(e, func(time.Duration) {})
}

// poll looks at a command until it ends, less often the longer it takes. It tells unstarted of each
// pause that the command spent waiting to start.
func poll(e cl.Event, unstarted func(time.Duration)) error {
	const spin, longest = 30 * time.Microsecond, time.Millisecond
	for began := time.Now(); ; {
		state, err := e.State()
		if err != nil || state == cl.Complete {
			return err
		}
		waited := time.Since(began)
		if waited < spin {
			continue
		}
		// time.Sleep would round this up to a millisecond.
		pause := unix.NsecToTimespec(int64(min(waited/8, longest)))
		_ = unix.Nanosleep(&pause, nil)
		if state != cl.Running {
			unstarted(time.Since(began) - waited)
		}
	}
}

// complete enqueues one command and waits for it.
func (d *device) complete(q cl.Queue, enqueue func(cl.Order) error) error {
	var done cl.Event
	if err := enqueue(cl.Order{Done: &done}); err != nil {
		return err
	}
	defer done.Release()
	if err := q.Flush(); err != nil {
		return err
	}
	return d.wait(done)
}

// ask runs a kernel that takes one buffer of count ulongs, zeroed, and returns what it wrote.
func (d *device) ask(p cl.Program, name string, items int64, count int) ([]uint64, error) {
	kernel, err := p.NewKernel(name)
	if err != nil {
		return nil, err
	}
	defer kernel.Release()
	q, err := d.context.NewQueue()
	if err != nil {
		return nil, err
	}
	defer q.Release()
	size := 8 * count
	host, err := d.pin(size)
	if err != nil {
		return nil, err
	}
	defer host.Release()
	mem, err := d.context.NewBuffer(int64(size))
	if err != nil {
		return nil, err
	}
	defer mem.Release()
	if err := kernel.SetMem(0, mem); err != nil {
		return nil, err
	}
	clear(host.Bytes)
	for _, command := range []func(cl.Order) error{
		func(o cl.Order) error { return q.Write(mem, 0, host.Bytes, o) },
		func(o cl.Order) error { return q.Launch(kernel, cl.Range{Global: []int64{items}}, o) },
		func(o cl.Order) error { return q.Read(mem, 0, host.Bytes, o) },
	} {
		if err := d.complete(q, command); err != nil {
			return nil, err
		}
	}
	answers := make([]uint64, count)
	_, err = binary.Decode(host.Bytes, binary.LittleEndian, answers)
	return answers, err
}

// selfTest tells a broken device from a broken kernel.
func (w *worker) selfTest() error {
	const items = 256
	built, err := w.programs.build(recipe{
		text: "kernel void test(global ulong *out) { size_t i = get_global_id(0); out[i] = i * i + 7; }",
	})
	if err != nil {
		return err
	}
	defer built.handle.Release()
	answers, err := w.ask(built.handle, "test", items, items)
	for i, got := range answers {
		if want := uint64(i*i + 7); got != want {
			return fmt.Errorf("it gave %d instead of %d", got, want)
		}
	}
	return err
}
