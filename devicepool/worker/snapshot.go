package worker

import (
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"clbatch/internal/cl"
	"clbatch/storage/array"
)

// snapshot saves a buffer as it is now. It takes a copy on the device, so that the steps go on while
// the file is written.
func (l *lane) snapshot(t *task, b *buffer, name string) error {
	o := t.outputs
	if o.snapshots == nil {
		o.snapshots, o.names = new(errgroup.Group), map[string]bool{}
		o.snapshots.SetLimit(snapshotsInFlight)
	}
	if o.failed.Load() {
		return errSnapshotFailed
	}
	if err := errors.Join(array.CheckHolds(name, b.header), l.asBuffer(b, false)); err != nil {
		return err
	}
	staged, err := o.add(l.stagingFolder(t), name)
	if err != nil {
		return err
	}
	f := &frozen{of: b}
	o.frozen = append(o.frozen, f)
	source := &buffer{header: b.header, size: b.size, place: b.place}
	write := func() error {
		return l.writeFile(t, source, staged, name, func(sum uint64) error {
			f.written = sum
			return nil
		})
	}
	var spare *block
	if b.size > 0 {
		spare = l.memory.spareBuffer(roundUp(b.size, wordSize))
	}
	if spare == nil {
		l.checker.onArray(operation{kind: sumArray, place: b.place, answer: &f.onDevice})
		if err := l.checker.run(); err != nil {
			return err
		}
		return write()
	}
	source.place = place{block: spare}
	l.checker.onArray(operation{kind: storeArray, place: b.place, other: spare, answer: &f.onDevice})
	var copied cl.Event
	err = l.checker.flush(nil)
	if err == nil {
		copied, err = l.stream.mark()
	}
	if err == nil {
		err = copied.Retain()
	}
	if err != nil {
		t.borrowed = append(t.borrowed, spare)
		return err
	}
	o.snapshots.Go(func() error {
		defer l.memory.put(spare)
		defer copied.Release()
		err := l.wait(copied)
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
