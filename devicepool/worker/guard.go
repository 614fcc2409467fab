package worker

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
)

// Every buffer is followed by a guard: bytes that no kernel should change.
const (
	guardSize     = 4096
	guardPatterns = 24
)

// makePatterns fills the table of guards. Any two differ in every byte, or a kernel that copies too
// far would carry one guard into another unseen. The bytes read as ordinary floats of every width,
// which arithmetic changes; a NaN would stay as it is.
func makePatterns(table []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range guardSize {
		base := random.IntN(guardPatterns)
		for k := range guardPatterns {
			table[k*guardSize+i] = byte(0x30 + (base+k)%guardPatterns)
		}
	}
}

func (d *device) pattern(index int) []byte {
	return d.patterns.Bytes[index%guardPatterns*guardSize:][:guardSize]
}

// checkGuards brings back the slab and the other buffers' guards, and waits for all commands.
// Any error means that the device cannot be trusted.
func (l *lane) checkGuards(batch []*task) error {
	if err := l.copySlab(batch, wire.Download); err != nil {
		return err
	}
	var apart []*buffer
	for _, t := range batch {
		for _, b := range t.made {
			if b.guarded && b.host == nil {
				apart = append(apart, b)
			}
		}
	}
	room, err := l.scratchBytes(len(apart) * guardSize)
	if err != nil {
		return err
	}
	for i, b := range apart {
		b.guard = room[i*guardSize:][:guardSize]
		err := l.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Read(b.mem, b.size, b.guard, o) })
		if err != nil {
			return err
		}
	}
	if err := l.stream.drain(); err != nil {
		return err
	}
	for _, t := range batch {
		for _, b := range t.made {
			if want := l.pattern(b.pattern); b.guarded && !bytes.Equal(b.guard, want) {
				return overrun(t, b, want)
			}
		}
	}
	return nil
}

type overrunError struct{ error }

func overrun(t *task, b *buffer, want []byte) error {
	reach := guardSize
	for b.guard[reach-1] == want[reach-1] {
		reach--
	}
	extent := "up to"
	if reach == guardSize {
		extent = "at least"
	}
	return overrunError{t.describe(fmt.Errorf(
		"a kernel wrote past the end of buffer %q (%v), %s %d bytes beyond it; check its indices, and compare get_global_id with the size where global is rounded up",
		b.name, b.header, extent, reach))}
}
