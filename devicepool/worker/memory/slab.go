package memory

import (
	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/device"
	"clbatch/internal/cl"
)

// A copy costs about as much as a launch, however small it is. So the small buffers of a batch travel
// in one slab, which goes up in one copy and comes down in one. Kernels never use it: each buffer is
// moved between the slab and its guards by the checker.
const (
	SlabSize  = 2 << 20
	MaxPacked = 256 << 10
)

// Slab is one lane's slab. Its memory is made when first needed.
type Slab struct {
	host  *cl.Pinned
	block Block
	used  int64
}

// Pack gives b room in the slab, if it is small and there is some.
func (s *Slab) Pack(d *device.Device, b *Buffer) error {
	end := s.used + RoundUp(b.Size, WordSize)
	if b.Size > MaxPacked || end > SlabSize {
		return nil
	}
	if err := s.open(d); err != nil {
		return err
	}
	b.Packed = true
	b.slabOffset = s.used
	b.Host = s.host.Bytes[s.used:][:b.Size]
	s.used = end
	return nil
}

func (s *Slab) open(d *device.Device) (err error) {
	if s.host == nil {
		s.host, err = d.Pin(SlabSize)
		if err != nil {
			return err
		}
	}
	if s.block.Mem == 0 {
		s.block.Mem, err = d.Context.NewBuffer(SlabSize)
	}
	return err
}

// Copy enqueues the slab's upload or download, and tells timer what it took.
func (s *Slab) Copy(on *device.Stream, phase wire.Phase, timer device.Timer) error {
	return on.Serial(timer, func(q cl.Queue, o cl.Order) error {
		if phase == wire.Upload {
			return q.Write(s.block.Mem, 0, s.host.Bytes[:s.used], o)
		}
		return q.Read(s.block.Mem, 0, s.host.Bytes[:s.used], o)
	})
}

// IsEmpty reports whether nothing has been packed.
func (s *Slab) IsEmpty() bool { return s.used == 0 }

// Reset empties the slab for the next batch.
func (s *Slab) Reset() { s.used = 0 }
