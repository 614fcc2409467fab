package worker

import (
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
)

// A copy costs about as much as a launch, however small it is. So the small buffers of a batch lie,
// with their guards, in one slab that goes up in one copy and comes down in one.
const (
	slabSize      = 2 << 20
	maxPacked     = 256 << 10
	slabAlignment = 512
)

type slab struct {
	host  *cl.Pinned
	mem   cl.Mem
	used  int64
	parts map[[2]int64]cl.Mem // sub-buffers by offset and size, which repeat from batch to batch
}

// pack gives b a place in the slab, if it is small and there is room.
func (l *lane) pack(b *buffer) (bool, error) {
	s := &l.slab
	align := max(l.info.Alignment, slabAlignment)
	offset := (s.used + align - 1) / align * align
	if b.size > maxPacked || offset+b.size+guardSize > slabSize {
		return false, nil
	}
	if err := s.open(l.device); err != nil {
		return false, err
	}
	place := [2]int64{offset, max(b.size, 1)} // OpenCL has no empty buffers
	if s.parts[place] == 0 {
		part, err := s.mem.Part(place[0], place[1])
		if err != nil {
			return false, err
		}
		s.parts[place] = part
	}
	s.used = offset + b.size + guardSize
	b.mem, b.offset, b.exact = s.mem, offset, s.parts[place]
	b.host, b.guard = s.host.Bytes[offset:offset+b.size], s.host.Bytes[offset+b.size:s.used]
	b.guarded = true
	copy(b.guard, l.pattern(b.pattern))
	return true, nil
}

func (s *slab) open(d *device) (err error) {
	if s.host == nil {
		if s.host, err = d.pin(slabSize); err != nil {
			return err
		}
	}
	if s.mem == 0 {
		s.parts = map[[2]int64]cl.Mem{}
		s.mem, err = d.context.NewBuffer(slabSize)
	}
	return err
}

func (s *slab) reset() {
	const maxParts = 1024
	s.used = 0
	if len(s.parts) > maxParts {
		for _, part := range s.parts {
			part.Release()
		}
		clear(s.parts)
	}
}

// copySlab enqueues the slab's upload or download.
func (l *lane) copySlab(batch []*task, phase wire.Phase) error {
	s := &l.slab
	if s.used == 0 {
		return nil
	}
	shareTime := func(start time.Time, took time.Duration) {
		for _, t := range batch {
			t.note(phase, start, took, took/time.Duration(len(batch)))
		}
	}
	return l.stream.serial(shareTime, func(q cl.Queue, o cl.Order) error {
		if phase == wire.Upload {
			return q.Write(s.mem, 0, s.host.Bytes[:s.used], o)
		}
		return q.Read(s.mem, 0, s.host.Bytes[:s.used], o)
	})
}
