package worker

import (
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/storage/array"
)

// snapshot saves a buffer as it is now. It takes a copy on the device, so that the steps go on while
// the file is written.
func (l *lane) snapshot(t *deviceTask, b *memory.Buffer, name string) error {
	o := t.run.outputs
	if o.snapshots == nil {
		o.snapshots = new(errgroup.Group)
		o.names = map[string]bool{}
		o.snapshots.SetLimit(snapshotsInFlight)
	}
	if o.failed.Load() {
		return errSnapshotFailed
	}
	if err := errors.Join(array.CheckHolds(name, b.Header), b.AsBuffer(l.stream, false)); err != nil {
		return err
	}
	staged, err := o.add(l.stagingFolder(t), name)
	if err != nil {
		return err
	}
	f := memory.NewSnapshot(b)
	o.frozen = append(o.frozen, f)
	source := &memory.Buffer{Header: b.Header, Size: b.Size, Place: b.Place}
	write := func() error {
		return l.worker.writeFile(t, source, staged, name, func(sum uint64) error {
			f.Written(sum)
			return nil
		})
	}
	var spare *memory.Block
	if b.Size > 0 {
		spare = l.pool.TakeSpare(memory.RoundUp(b.Size, memory.WordSize))
	}
	if spare == nil {
		if err := f.Sum(l.checker); err != nil {
			return err
		}
		return write()
	}
	source.Place = memory.Place{Block: spare}
	var copied cl.Event
	err = f.CopyTo(l.checker, spare)
	if err == nil {
		copied, err = l.stream.Mark()
	}
	if err == nil {
		err = copied.Retain()
	}
	if err != nil {
		t.run.borrowed = append(t.run.borrowed, spare)
		return err
	}
	o.snapshots.Go(func() error {
		defer l.pool.Put(spare)
		defer copied.Release()
		err := l.device.Wait(copied)
		if err == nil {
			err = write()
		}
		if err != nil {
			o.failed.Store(true)
			return fmt.Errorf("snapshot %s: %w", name, err)
		}
		return nil
	})
	return nil
}
