package checksum

import "golang.org/x/sys/cpu"

// sumVectors is sumWords for a length that is a multiple of 64, and not 0.
//
//go:noescape
func sumVectors(words []byte, keys *[4]uint64, step uint64) uint64

// sumBulk sums as many of the first words as the processor has a faster way for, and says how many bytes that was.
func sumBulk(words []byte, key uint64) (sum uint64, done int) {
	done = len(words) &^ 63
	if !cpu.X86.HasAVX2 || done == 0 {
		return 0, 0
	}
	var keys [4]uint64
	next := key
	for i := range keys {
		next += keyStep
		keys[i] = next
	}
	return sumVectors(words[:done], &keys, next-key), done
}
