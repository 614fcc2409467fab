package worker

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/storage/array"
)

// Large arrays pass between files and the device in chunks of pinned memory. Their number is fixed,
// which bounds the host's memory whatever the files are.
const chunkSize = 4 << 20

type chunks struct {
	device *device
	tokens chan struct{}
	mu     sync.Mutex
	free   []*cl.Pinned
}

func newChunks(d *device) *chunks {
	return &chunks{device: d, tokens: make(chan struct{}, min(max(runtime.NumCPU()+4, 8), 32))}
}

// with lends a chunk. Pinning is slow, so one is made only when all are in use.
func (c *chunks) with(use func([]byte) error) error {
	c.tokens <- struct{}{}
	defer func() { <-c.tokens }()
	var chunk *cl.Pinned
	c.mu.Lock()
	if n := len(c.free); n > 0 {
		chunk, c.free = c.free[n-1], c.free[:n-1]
	}
	c.mu.Unlock()
	if chunk == nil {
		var err error
		if chunk, err = c.device.pin(chunkSize); err != nil {
			return err
		}
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.free = append(c.free, chunk)
	}()
	return use(chunk.Bytes)
}

func (c *chunks) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, chunk := range c.free {
		chunk.Release()
	}
	c.free = nil
}

// inPieces calls move for each piece of an array, on up to width goroutines. With one, the pieces
// come in order.
func (c *chunks) inPieces(h array.Header, width int, move func(piece []byte, offset int64) error) error {
	size, unit := h.Bytes(), int64(max(h.Unit(), 1))
	if unit > chunkSize {
		return refuse("an element of %d bytes is larger than the limit of %d", unit, chunkSize)
	}
	step := chunkSize / unit * unit
	var next atomic.Int64
	work := func() error {
		for offset := next.Add(step) - step; offset < size; offset = next.Add(step) - step {
			err := c.with(func(chunk []byte) error { return move(chunk[:min(step, size-offset)], offset) })
			if err != nil {
				next.Store(size)
				return err
			}
		}
		return nil
	}
	if width = min(width, int((size+step-1)/step)); width <= 1 {
		return work()
	}
	var group errgroup.Group
	for range width {
		group.Go(work)
	}
	return group.Wait()
}

// upload sends what read gives to mem, from byte base on, and waits until it is there.
func (d *device) upload(t *task, h array.Header, parallel bool, read func([]byte, int64) error, mem cl.Mem, base int64) error {
	width := 1
	if parallel {
		width = d.host.freeCores()
	}
	return d.chunks.inPieces(h, width, func(piece []byte, offset int64) error {
		if t.job.stopped.Load() {
			return errReturned
		}
		if err := t.timed(wire.Read, func() error { return read(piece, offset) }); err != nil {
			return err
		}
		return d.copyPiece(t, wire.Upload, d.up, func(o cl.Order) error { return d.up.Write(mem, base+offset, piece, o) })
	})
}

// download passes the array in mem, from byte base on, to sink. The commands that write it have ended.
func (d *device) download(t *task, h array.Header, mem cl.Mem, base int64, width int, sink array.Sink) error {
	if !sink.Parallel() {
		width = 1
	}
	return d.chunks.inPieces(h, width, func(piece []byte, offset int64) error {
		err := d.copyPiece(t, wire.Download, d.down, func(o cl.Order) error { return d.down.Read(mem, base+offset, piece, o) })
		if err != nil {
			return err
		}
		return t.timed(wire.Write, func() error { return sink.Write(piece, offset) })
	})
}

func (d *device) copyPiece(t *task, phase wire.Phase, q cl.Queue, enqueue func(cl.Order) error) error {
	queued := time.Now()
	var done cl.Event
	if err := enqueue(cl.Order{Done: &done}); err != nil {
		return err
	}
	defer done.Release()
	if err := q.Flush(); err != nil {
		return err
	}
	if err := d.wait(done); err != nil {
		return err
	}
	start, took := eventTimes(done, queued)
	t.note(phase, start, took, took)
	return nil
}

// eventTimes places an ended command on the host's clock, given when the host queued it.
func eventTimes(e cl.Event, queued time.Time) (start time.Time, took time.Duration) {
	deviceQueued, deviceStart, deviceEnd, err := e.Times()
	if err != nil || deviceEnd < deviceStart {
		return queued, 0
	}
	return queued.Add(min(max(deviceStart-deviceQueued, 0), time.Since(queued))), deviceEnd - deviceStart
}
