package worker

import (
	"cmp"
	"iter"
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
// which bounds the host's memory whatever the files are. A chunk holds two pieces, so that one is
// copied while the other is read or written.
const (
	pieceSize = 2 << 20
	chunkSize = 2 * pieceSize
)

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

// pieces yields room for each piece of an array, and its offset. Two rooms take turns.
type pieces = iter.Seq2[[]byte, int64]

// inPieces shares an array's pieces among up to width calls of move. With one, they come in order.
func (c *chunks) inPieces(h array.Header, width int, move func(pieces) error) error {
	size, unit := h.Bytes(), int64(max(h.Unit(), 1))
	if unit > pieceSize {
		return refuse("an element of %d bytes is larger than the limit of %d", unit, pieceSize)
	}
	step := pieceSize / unit * unit
	var next atomic.Int64
	work := func() error {
		err := c.with(func(chunk []byte) error {
			return move(func(yield func([]byte, int64) bool) {
				for room := 0; ; room = pieceSize - room {
					offset := next.Add(step) - step
					if offset >= size || !yield(chunk[room:][:min(step, size-offset)], offset) {
						return
					}
				}
			})
		})
		if err != nil {
			next.Store(size)
		}
		return err
	}
	if width = min(width, int((size+chunkSize-1)/chunkSize)); width <= 1 {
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
	return d.chunks.inPieces(h, width, func(all pieces) (err error) {
		var last pieceCopy
		for piece, offset := range all {
			if err = errReturned; !t.job.stopped.Load() {
				err = t.timed(wire.Read, func() error { return read(piece, offset) })
			}
			if err = cmp.Or(d.endCopy(t, wire.Upload, &last), err); err != nil {
				return err
			}
			if last, err = startCopy(d.up, func(o cl.Order) error { return d.up.Write(mem, base+offset, piece, o) }); err != nil {
				break
			}
		}
		return cmp.Or(d.endCopy(t, wire.Upload, &last), err)
	})
}

// download passes the array in mem, from byte base on, to sink. The commands that write it have ended.
func (d *device) download(t *task, h array.Header, mem cl.Mem, base int64, width int, sink array.Sink) error {
	if !sink.Parallel() {
		width = 1
	}
	return d.chunks.inPieces(h, width, func(all pieces) error {
		finishLast := func() error { return nil }
		for piece, offset := range all {
			next, err := startCopy(d.down, func(o cl.Order) error { return d.down.Read(mem, base+offset, piece, o) })
			if err = cmp.Or(finishLast(), err); err != nil {
				return cmp.Or(d.endCopy(t, wire.Download, &next), err)
			}
			finishLast = func() error {
				if err := d.endCopy(t, wire.Download, &next); err != nil {
					return err
				}
				return t.timed(wire.Write, func() error { return sink.Write(piece, offset) })
			}
		}
		return finishLast()
	})
}

// pieceCopy is a copy that may still be using its piece, unless it is zero.
type pieceCopy struct {
	done   cl.Event
	queued time.Time
}

func startCopy(q cl.Queue, enqueue func(cl.Order) error) (pieceCopy, error) {
	var done cl.Event
	queued := time.Now()
	if err := enqueue(cl.Order{Done: &done}); err != nil {
		return pieceCopy{}, err
	}
	return pieceCopy{done, queued}, q.Flush()
}

// endCopy waits for c, and makes it zero.
func (d *device) endCopy(t *task, phase wire.Phase, c *pieceCopy) error {
	if c.done == 0 {
		return nil
	}
	err := d.wait(c.done)
	if err == nil {
		start, took := eventTimes(c.done, c.queued)
		t.note(phase, start, took, took)
	}
	c.done.Release()
	*c = pieceCopy{}
	return err
}

// eventTimes places an ended command on the host's clock, given when the host queued it.
func eventTimes(e cl.Event, queued time.Time) (start time.Time, took time.Duration) {
	deviceQueued, deviceStart, deviceEnd, err := e.Times()
	if err != nil || deviceEnd < deviceStart {
		return queued, 0
	}
	return queued.Add(min(max(deviceStart-deviceQueued, 0), time.Since(queued))), deviceEnd - deviceStart
}
