package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/internal/fileid"
	"clbatch/jobs"
	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

const (
	maxOutputs        = 1_000_000
	snapshotsInFlight = 4
)

var stagedFiles atomic.Int64

// outputs are the files that a task has staged.
type outputs struct {
	list      []wire.Output
	names     map[string]bool // only once there are snapshots
	snapshots *errgroup.Group
	failed    atomic.Bool
}

// add chooses the temporary file for an output.
func (o *outputs) add(folder, name string) (string, error) {
	if o.names[name] {
		return "", fmt.Errorf("%q is written twice, which would lose the first; put the loop's variable in the snapshot's name", name)
	}
	if len(o.list) == maxOutputs {
		return "", fmt.Errorf("a task may write at most %d files; give the snapshot an if", maxOutputs)
	}
	if o.names != nil {
		o.names[name] = true
	}
	staged := folder + "/" + strconv.FormatInt(stagedFiles.Add(1), 36)
	o.list = append(o.list, wire.Output{Staged: staged, Name: name})
	return staged, nil
}

// finish waits for the snapshots, and hands the files to the task's result or removes them.
func (o *outputs) finish(t *task, err error) error {
	if o.snapshots != nil {
		if late := o.snapshots.Wait(); late != nil && (err == nil || errors.Is(err, errSnapshotFailed)) {
			err = late
		}
	}
	if err == nil {
		t.result.Outputs = o.list
		return nil
	}
	for _, output := range o.list {
		os.Remove(output.Staged)
	}
	return err
}

var errSnapshotFailed = errors.New("a snapshot could not be written")

func (l *lane) stagingFolder(t *task) string { return t.job.order.Staging + "/" + l.folder }

// settle brings what kernels wrote to images back into the buffers that are to be stored.
func (l *lane) settle(t *task) error {
	for i, b := range t.held {
		if t.Buffers[i].Write != "" || t.Buffers[i].Expect != nil {
			if err := l.asBuffer(b, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// store compares and writes what the names hold after the last step.
func (l *lane) store(t *task) error {
	for i, b := range t.held {
		if err := l.compare(t, i, b); err != nil {
			return fmt.Errorf("buffer %q: %w", t.job.Buffers[i].Name, err)
		}
	}
	for i, b := range t.held {
		to := &t.Buffers[i]
		if to.Write == "" {
			continue
		}
		staged, err := t.outputs.add(l.stagingFolder(t), to.Write)
		if err == nil {
			err = l.writeFile(t, b, staged, to.Write)
		}
		if err != nil {
			return fmt.Errorf("buffer %q: %w", t.job.Buffers[i].Name, err)
		}
		// The fourth lanes of a padded buffer are 0 when read from the file, but not here.
		if to.Wanted && b.block != nil && !b.header.Pad {
			if id, err := fileid.Stat(staged); err == nil {
				published := jobs.Input{Path: filepath.Join(t.job.order.Folder, to.Write), ID: id, Produced: true}
				l.memory.keep(keyOf(&jobs.TaskBuffer{Header: b.header, Inputs: []jobs.Input{published}}), b.block)
			}
		}
	}
	return nil
}

func (l *lane) compare(t *task, i int, b *buffer) error {
	expect := t.Buffers[i].Expect
	if expect == nil {
		return nil
	}
	rtol, err1 := tolerance(t.scope, t.job.Buffers[i].Rtol)
	atol, err2 := tolerance(t.scope, t.job.Buffers[i].Atol)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return withInput(*expect, func(file fileid.File) error {
		want, done, err := openExpected(file, &t.Buffers[i], b.header)
		if err != nil {
			return err
		}
		defer done()
		defer want.Close()
		sink, err := array.Compare(want, file.Path, b.header, rtol, atol)
		if err != nil {
			return err
		}
		return l.pour(t, b, l.host.freeCores(), sink)
	})
}

func tolerance(scope *jobs.Scope, e *expr.Expr) (float64, error) {
	if e == nil {
		return 0, nil
	}
	value, err := scope.Eval(e)
	if err != nil {
		return 0, err
	}
	return value.Float64()
}

// pour passes a buffer whose commands have ended to sink, and closes that.
func (d *device) pour(t *task, b *buffer, width int, sink array.Sink) error {
	var err error
	if b.host == nil {
		err = d.download(t, b.header, b.mem, b.offset, width, sink)
	} else if b.size > 0 {
		err = sink.Write(b.host, 0)
	}
	if closed := sink.Close(); err == nil {
		err = closed
	}
	return err
}

func (d *device) writeFile(t *task, b *buffer, staged, name string) error {
	write := func() error {
		file, err := fileid.Create(staged)
		if errors.Is(err, fs.ErrNotExist) {
			if err = os.Mkdir(filepath.Dir(staged), 0o777); err == nil || errors.Is(err, fs.ErrExist) {
				file, err = fileid.Create(staged)
			}
		}
		if err != nil {
			return err
		}
		file.Path = name
		target, width := writerFor(file, b.size, d.host.freeCores())
		sink, err := array.Create(target, name, b.header)
		if err == nil {
			err = d.pour(t, b, width, sink)
		}
		return errors.Join(err, target.Close())
	}
	var err error
	if b.host == nil {
		err = write() // its pieces are timed one by one
	} else {
		err = t.timed(wire.Write, write)
	}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the disk is full; make room and run again: %w", err)
	}
	return err
}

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
	frozen := &buffer{header: b.header, size: b.size, mem: b.mem, offset: b.offset}
	var spare *block
	if b.size > 0 {
		spare = l.memory.spareBuffer(b.size)
	}
	if spare == nil {
		if err := l.stream.drain(); err != nil {
			return err
		}
		return l.writeFile(t, frozen, staged, name)
	}
	frozen.mem, frozen.offset = spare.mem, 0
	var copied cl.Event
	err = l.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Copy(b.mem, spare.mem, b.offset, 0, b.size, o) })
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
			err = l.writeFile(t, frozen, staged, name)
		}
		if err != nil {
			o.failed.Store(true)
			return fmt.Errorf("snapshot %s: %w", name, err)
		}
		return nil
	})
	return nil
}
