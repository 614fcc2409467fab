package worker

import (
	"fmt"
	"math"

	"clbatch/devicepool/wire"
	"clbatch/jobs"
)

// guardAlignment is a multiple of what any device asks of a sub-buffer's offset.
const guardAlignment = 4096

// place is where an array lies in its block, between two guards: bytes that no kernel should change.
type place struct {
	block        *block
	offset, size int64 // the first guard is all that comes before
	after        int64
	pattern      uint64
}

func (p place) total() int64 { return max(roundUp(p.offset+p.size+p.after, wordSize), wordSize) }

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

// guardScale is the part of their guards that a task's buffers have room for.
func (d *device) guardScale(buffers []jobs.TaskBuffer) float64 {
	var arrays, guards int64
	for i := range buffers {
		size := buffers[i].Header.Bytes()
		arrays += size
		guards += 2 * wire.GuardSize(size)
	}
	return min(max(float64(d.memory.limit-arrays), 0)/float64(max(guards, 1)), 1)
}

// layOut gives an array guards as large as the scale and the device's largest buffer allow.
func (d *device) layOut(size int64, scale float64, pattern int) place {
	both := min(int64(scale*float64(2*wire.GuardSize(size))), max(d.info.MaxBuffer-roundUp(size, wordSize), 0))
	before := both / 2 / guardAlignment * guardAlignment
	return place{offset: before, size: size, after: both - before, pattern: uint64(pattern)}
}

// damage is what was found in an array's guards. Each is 0, or two distances from the array in bytes:
// the farthest in its lower half, and the complement of the nearest in its upper.
type damage struct{ before, after uint64 }

func worseDamage(a, b uint64) uint64 {
	return max(a>>32, b>>32)<<32 | uint64(max(uint32(a), uint32(b)))
}

// nearness is 0 for whole guards, and larger the closer the damage comes to the array.
func (d damage) nearness() uint64 { return max(d.before>>32, d.after>>32) }

// describe words the damage on the side where it is nearer.
func (d damage) describe(b *buffer) error {
	side, length, found := "past the end", b.place.after, d.after
	advice := "check its indices, and compare get_global_id with the size where global is rounded up"
	if d.before>>32 > d.after>>32 {
		side, length, found = "before the start", b.place.offset, d.before
		advice = "look for an index that can be negative"
	}
	reach, extent := int64(found&math.MaxUint32), "up to"
	if reach == length {
		extent = "at least"
	}
	return fmt.Errorf("a kernel wrote %s of buffer %q (%v), %s %d bytes from it; %s", side, b.name, b.header, extent, reach, advice)
}
