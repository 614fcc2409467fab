package memory

import (
	"fmt"
	"math"

	"clbatch/devicepool/wire"
	"clbatch/jobs"
)

// guardAlignment is a multiple of what any device asks of a sub-buffer's offset.
const guardAlignment = 4096

// Place is where an array lies in its block, between two guards: bytes that no kernel should change.
type Place struct {
	Block   *Block
	Offset  int64 // of the array; the first guard is all that comes before
	size    int64
	after   int64 // the length of the second guard
	pattern uint64
}

// Total is the size of block that the array and its guards need.
func (p Place) Total() int64 { return max(RoundUp(p.Offset+p.size+p.after, WordSize), WordSize) }

// RoundUp gives the first multiple of step that is at least n.
func RoundUp(n, step int64) int64 { return (n + step - 1) / step * step }

// GuardScale is the part of their guards that a task's buffers have room for.
func (p *Pool) GuardScale(buffers []jobs.TaskBuffer) float64 {
	var arrays, guards int64
	for i := range buffers {
		size := buffers[i].Header.Bytes()
		arrays += size
		guards += 2 * wire.GuardSize(size)
	}
	return min(max(float64(p.limit-arrays), 0)/float64(max(guards, 1)), 1)
}

// LayOut gives an array guards as large as the scale and the device's largest buffer allow.
func (p *Pool) LayOut(size int64, scale float64, pattern int) Place {
	both := min(int64(scale*float64(2*wire.GuardSize(size))), max(p.device.Info.MaxBuffer-RoundUp(size, WordSize), 0))
	before := both / 2 / guardAlignment * guardAlignment
	return Place{Offset: before, size: size, after: both - before, pattern: uint64(pattern)}
}

// SeparateGuards gives a task's own buffers patterns that none of its residents has. A resident keeps
// the pattern that it got in another task, and a kernel that copies too far between like guards is not seen.
func SeparateGuards(buffers []*Buffer) {
	const patterns = 16 // as checker.cl has
	var taken uint16
	for _, b := range buffers {
		if b.isResident {
			taken |= 1 << (b.Place.pattern % patterns)
		}
	}
	var next uint64
	for _, b := range buffers {
		if b.isResident {
			continue
		}
		for taken != math.MaxUint16 && taken&(1<<(next%patterns)) != 0 {
			next++
		}
		b.Place.pattern = next
		next++
	}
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
func (d damage) describe(b *Buffer) error {
	side, length, found := "past the end", b.Place.after, d.after
	advice := "check its indices, and compare get_global_id with the size where global is rounded up"
	if d.before>>32 > d.after>>32 {
		side, length, found = "before the start", b.Place.Offset, d.before
		advice = "look for an index that can be negative"
	}
	reach, extent := int64(found&math.MaxUint32), "up to"
	if reach == length {
		extent = "at least"
	}
	return fmt.Errorf("a kernel wrote %s of buffer %q (%v), %s %d bytes from it; %s", side, b.Name, b.Header, extent, reach, advice)
}
