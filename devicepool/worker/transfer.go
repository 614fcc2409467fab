package worker

import (
	"cmp"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/storage/array"
)

// upload sends what read gives to mem, from byte base on, and waits until it is there.
func (w *worker) upload(t *deviceTask, h array.Header, parallel bool, read func([]byte, int64) error, mem cl.Mem, base int64) error {
	width := 1
	if parallel {
		width = w.host.freeCores()
	}
	return w.chunks.InPieces(h, width, func(all memory.Pieces) (err error) {
		var last pieceCopy
		for piece, offset := range all {
			err = errReturned
			if !t.job.stopped.Load() {
				err = t.timed(wire.Read, func() error { return read(piece, offset) })
			}
			if err := cmp.Or(w.endCopy(t, wire.Upload, &last), err); err != nil {
				return err
			}
			last, err = startCopy(w.device.Up, func(o cl.Order) error { return w.device.Up.Write(mem, base+offset, piece, o) })
			if err != nil {
				break
			}
		}
		return cmp.Or(w.endCopy(t, wire.Upload, &last), err)
	})
}

// download passes the array in mem, from byte base on, to sink. The commands that write it have ended.
func (w *worker) download(t *deviceTask, h array.Header, mem cl.Mem, base int64, width int, sink array.Sink) error {
	if !sink.Parallel() {
		width = 1
	}
	return w.chunks.InPieces(h, width, func(all memory.Pieces) error {
		finishLast := func() error { return nil }
		for piece, offset := range all {
			next, err := startCopy(w.device.Down, func(o cl.Order) error { return w.device.Down.Read(mem, base+offset, piece, o) })
			if err := cmp.Or(finishLast(), err); err != nil {
				return cmp.Or(w.endCopy(t, wire.Download, &next), err)
			}
			finishLast = func() error {
				if err := w.endCopy(t, wire.Download, &next); err != nil {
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
func (w *worker) endCopy(t *deviceTask, phase wire.Phase, c *pieceCopy) error {
	if c.done == 0 {
		return nil
	}
	err := w.device.Wait(c.done)
	if err == nil {
		start, took := device.EventTimes(c.done, c.queued)
		t.note(phase, start, took, took)
	}
	c.done.Release()
	*c = pieceCopy{}
	return err
}
