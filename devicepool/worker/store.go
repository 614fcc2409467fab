package worker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	common "clbatch/internal/task"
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
	list      []common.Output
	names     map[string]bool // only once there are snapshots
	snapshots *errgroup.Group
	failed    atomic.Bool
	frozen    []*frozen
}

// frozen is a buffer as it was for a snapshot.
type frozen struct {
	of                *buffer
	onDevice, written uint64 // checksums
}

// add chooses the temporary file for an output.
func (o *outputs) add(folder, name string) (string, error) {
	if o.names[name] || o.names == nil && slices.ContainsFunc(o.list, func(other common.Output) bool { return other.Name == name }) {
		return "", writtenTwice(name)
	}
	if len(o.list) == maxOutputs {
		return "", fmt.Errorf("a task may write at most %d files; give the snapshot an if", maxOutputs)
	}
	if o.names != nil {
		o.names[name] = true
	}
	staged := folder + "/" + strconv.FormatInt(stagedFiles.Add(1), 36)
	o.list = append(o.list, common.Output{Staged: staged, Name: name})
	return staged, nil
}

func writtenTwice(name string) error {
	return fmt.Errorf("%q is written twice, which would lose the first; give each buffer a name of its own, and put the loop's variable in a snapshot's", name)
}

// finish waits for the snapshots, and hands the files to the task's result or removes them.
func (o *outputs) finish(t *task, err error) error {
	if o.snapshots != nil {
		if late := o.snapshots.Wait(); late != nil && (err == nil || errors.Is(err, errSnapshotFailed)) {
			err = late
		}
	}
	for _, f := range o.frozen {
		if err == nil && f.written != f.onDevice {
			err = spoiled(f.of)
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
			b.leaves = true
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
			err = l.writeFile(t, b, staged, to.Write, b.verify)
		}
		if err != nil {
			return fmt.Errorf("buffer %q: %w", t.job.Buffers[i].Name, err)
		}
		// The fourth lanes of a padded buffer are 0 when read from the file, but not here.
		if to.Wanted && !b.reused && !b.header.Pad {
			if id, err := fileid.Stat(staged); err == nil {
				published := common.Input{Path: filepath.Join(t.job.order.Folder, to.Write), ID: id, Produced: true}
				l.memory.keep(keyOf(&jobs.TaskBuffer{Header: b.header, Inputs: []common.Input{published}}), b.place, b.lastSum())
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
		return l.drain(t, b, l.host.freeCores(), sink, b.verify)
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

// lastSum is the buffer's checksum after the last step.
func (b *buffer) lastSum() uint64 {
	if b.resident {
		return b.sums.expected
	}
	return b.sums.after
}

// verify takes the checksum of what came back from the device.
func (b *buffer) verify(sum uint64) error {
	if sum != b.lastSum() {
		return spoiled(b)
	}
	return nil
}

// summing takes the checksum of each piece after the sink has had it, and so sees any change up to then.
type summing struct {
	array.Sink
	sum checksum
}

func (s *summing) Write(piece []byte, offset int64) error {
	err := s.Sink.Write(piece, offset)
	s.sum.add(piece, offset)
	return err
}

// drain passes a buffer whose commands have ended to sink, closes that, and has verify judge the checksum.
func (d *device) drain(t *task, b *buffer, width int, sink array.Sink, verify func(uint64) error) error {
	summed := &summing{Sink: sink}
	var err error
	if b.host == nil {
		err = d.download(t, b.header, b.mem(), b.place.offset, width, summed)
	} else {
		step := max(pieceSize/b.header.Unit(), 1) * b.header.Unit()
		for at := 0; at < len(b.host) && err == nil; at += step {
			err = summed.Write(b.host[at:min(at+step, len(b.host))], int64(at))
		}
	}
	closed := sink.Close()
	if err != nil {
		return err
	}
	return cmp.Or(verify(summed.sum.total()), closed)
}

func (d *device) writeFile(t *task, b *buffer, staged, name string, verify func(uint64) error) error {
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
			err = d.drain(t, b, width, sink, verify)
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
