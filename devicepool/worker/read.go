package worker

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/checksum"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// send puts an array into b, from byte base on, and adds it to b's checksum.
func (l *lane) send(t *deviceTask, h array.Header, parallel bool, read func([]byte, int64) error, b *memory.Buffer, base int64, sum *checksum.Sum) error {
	summed := func(piece []byte, offset int64) error {
		return readSummed(piece, h.Unit(), func(part []byte, at int64) error {
			err := read(part, offset+at)
			sum.Add(part, base+offset+at)
			return err
		})
	}
	if b.Packed {
		return summed(b.Host[base:base+h.Bytes()], 0)
	}
	return l.worker.upload(t, h, parallel, summed, b.Mem(), b.Place.Offset+base)
}

var unpinned = sync.Pool{New: func() any { return new([memory.PieceSize]byte) }}

// readSummed fills pinned memory, which a stray write can reach before its checksum is taken, by way
// of memory that none can. The parts are small enough to stay in the cache.
func readSummed(pinned []byte, unit int, read func(part []byte, at int64) error) error {
	const partSize = 256 << 10
	room := unpinned.Get().(*[memory.PieceSize]byte)
	defer unpinned.Put(room)
	step := max(partSize/max(unit, 1), 1) * max(unit, 1)
	for at := 0; at < len(pinned); at += step {
		part := room[:min(step, len(pinned)-at)]
		if err := read(part, int64(at)); err != nil {
			return err
		}
		copy(pinned[at:], part)
	}
	return nil
}

// source is an array in a file.
type source struct {
	*array.Reader
	fingerprint func() checksum.Fingerprint // for after the last read
	release     func()                      // nil unless the table cache holds the array
}

func (s source) close() {
	s.Close()
	if s.release != nil {
		s.release()
	}
}

// fingerprinted gives what to read an input from, and then its fingerprint, which is empty unless it has an epoch.
func fingerprinted(file fileid.File, in task.Input) (io.ReaderAt, func() checksum.Fingerprint) {
	if in.Epoch == 0 {
		return file, func() checksum.Fingerprint { return "" }
	}
	reader := &checksum.Reader{File: file}
	return reader, reader.Fingerprint
}

// readInputs sends a buffer's files to b, and returns the array's checksum and a lone file's fingerprint.
func (l *lane) readInputs(t *deviceTask, from *jobs.TaskBuffer, b *memory.Buffer) (total uint64, fingerprint checksum.Fingerprint, err error) {
	t.run.result.Uploads++
	var sum checksum.Sum
	part := from.Header.Bytes() / int64(len(from.Inputs))
	readPart := func(i int) error {
		return withInput(from.Inputs[i], func(file fileid.File) error {
			r, err := openInput(file, from.Inputs[i], from)
			if err != nil {
				return err
			}
			defer r.close()
			// An edit that leaves the ID alone may have changed the header since it was planned.
			alike := r.Header.Type == from.Header.Type && slices.Equal(r.Header.Shape, from.Header.Shape)
			if r.Header.Bytes() != part || from.Inputs[i].Epoch != 0 && !alike {
				return fmt.Errorf("%s %w", file.Path, errChanged)
			}
			err = l.send(t, r.Header, r.Parallel, r.Read, b, int64(i)*part, &sum)
			if len(from.Inputs) == 1 {
				fingerprint = r.fingerprint()
			}
			return err
		})
	}
	readAll := func() error {
		if len(from.Inputs) == 1 {
			return readPart(0)
		}
		var group errgroup.Group
		group.SetLimit(wire.Lanes)
		for i := range from.Inputs {
			group.Go(func() error { return readPart(i) })
		}
		return group.Wait()
	}
	if b.Packed {
		err = t.timed(wire.Read, readAll)
	} else {
		err = readAll()
	}
	return sum.Total(), fingerprint, err
}

// withInput opens an input, and sees that it is the planned file both before and after use.
func withInput(in task.Input, use func(fileid.File) error) error {
	if !in.Produced {
		in.ID.Outwait()
	}
	file, id, err := fileid.Open(in.Path)
	if err == nil {
		defer file.Close()
	}
	if err := unchanged(in, id, err); err != nil {
		return err
	}
	used := use(file)
	id, err = file.ID()
	if err := unchanged(in, id, err); err != nil {
		return err
	}
	return used
}

func unchanged(in task.Input, now fileid.ID, err error) error {
	if errors.Is(err, fs.ErrNotExist) || (err == nil && now != in.ID) {
		return fmt.Errorf("%s %w", in.Path, errChanged)
	}
	return err
}
