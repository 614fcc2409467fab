package worker

import (
	"cmp"
	"sync"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/checksum"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/array"
	"clbatch/storage/dataset"
)

// send puts an array into b, and adds it to b's checksum.
func (l *lane) send(t *deviceTask, h array.Header, parallel bool, read func([]byte, int64) error, b *memory.Buffer, sum *checksum.Sum) error {
	summed := func(pinned []byte, offset int64) error { return readSummed(pinned, offset, h.Unit(), read, sum) }
	if b.Packed {
		return summed(b.Outbound[:h.Bytes()], 0)
	}
	return l.worker.upload(t, h, parallel, summed, b.Mem(), b.Place.Offset)
}

var unpinned = sync.Pool{New: func() any { return new([memory.PieceSize]byte) }}

// readSummed fills pinned memory, which a stray write can reach before its checksum is taken, by way
// of memory that none can. The parts are small enough to stay in the cache.
func readSummed(pinned []byte, offset int64, unit int, read func([]byte, int64) error, sum *checksum.Sum) error {
	const partSize = 256 << 10
	room := unpinned.Get().(*[memory.PieceSize]byte)
	defer unpinned.Put(room)
	step := max(partSize/max(unit, 1), 1) * max(unit, 1)
	for at := 0; at < len(pinned); at += step {
		part := room[:min(step, len(pinned)-at)]
		if err := read(part, offset+int64(at)); err != nil {
			return err
		}
		sum.Add(part, offset+int64(at))
		copy(pinned[at:], part)
	}
	return nil
}

// readInputs sends a buffer's files to b, and returns the array's checksum.
func (l *lane) readInputs(t *deviceTask, from *jobs.TaskBuffer, slot int, b *memory.Buffer) (total uint64, readings []task.Reading, err error) {
	t.run.result.Uploads++
	var sum checksum.Sum
	read := func() error {
		source, err := dataset.Open(from)
		if err != nil {
			return err
		}
		sent := l.send(t, source.Header, source.Parallel, source.Read, b, &sum)
		changed := source.Close()
		readings = source.Readings(slot)
		if warning := source.Warning(); warning != "" {
			t.run.result.Warnings = append(t.run.result.Warnings, warning)
		}
		return cmp.Or(changed, sent)
	}
	if b.Packed {
		err = t.timed(wire.Read, read)
	} else {
		err = read()
	}
	return sum.Total(), readings, err
}
