package worker

import (
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
)

// A copy costs about as much as a launch, however small it is. So the small buffers of a batch travel
// in one slab, which goes up in one copy and comes down in one. Kernels never use it: each buffer is
// moved between the slab and its guards by the checker.
const (
	slabSize  = 2 << 20
	maxPacked = 256 << 10
)

type slab struct {
	host  *cl.Pinned
	block block
	used  int64
}

// pack gives b room in the slab, if it is small and there is some.
func (s *slab) pack(d *device, b *buffer) error {
	end := s.used + roundUp(b.size, wordSize)
	if b.size > maxPacked || end > slabSize {
		return nil
	}
	if err := s.open(d); err != nil {
		return err
	}
	b.packed = true
	b.slabOffset = s.used
	b.host = s.host.Bytes[s.used:][:b.size]
	s.used = end
	return nil
}

func (s *slab) open(d *device) (err error) {
	if s.host == nil {
		if s.host, err = d.pin(slabSize); err != nil {
			return err
		}
	}
	if s.block.mem == 0 {
		s.block.mem, err = d.context.NewBuffer(slabSize)
	}
	return err
}

// copy enqueues the slab's upload or download.
func (s *slab) copy(on *stream, batch []*task, phase wire.Phase) error {
	if s.used == 0 {
		return nil
	}
	shareTime := func(start time.Time, took time.Duration) {
		for _, t := range batch {
			t.note(phase, start, took, took/time.Duration(len(batch)))
		}
	}
	return on.serial(shareTime, func(q cl.Queue, o cl.Order) error {
		if phase == wire.Upload {
			return q.Write(s.block.mem, 0, s.host.Bytes[:s.used], o)
		}
		return q.Read(s.block.mem, 0, s.host.Bytes[:s.used], o)
	})
}
