// Package checksum tells whether bytes have changed by accident: a buffer on its way through a device,
// or a file whose times cannot be trusted.
package checksum

import (
	"encoding/binary"
	"sync"
)

// WordSize is the unit of a Sum, in bytes.
const WordSize = 16

// Sum is the sum of an array's words, each mixed with its index, as the worker's checker.cl works it out.
// It takes the array in pieces, in any order and from any goroutine. Journals hold sums, so the formula is fixed.
type Sum struct {
	mu    sync.Mutex
	sum   uint64
	split map[int64]*splitWord // by index: words of which only some bytes have come
}

type splitWord struct {
	bytes [WordSize]byte
	have  int
}

// Add takes the bytes from offset on.
func (c *Sum) Add(piece []byte, offset int64) {
	head := min(int(-offset&(WordSize-1)), len(piece))
	tail := head + (len(piece)-head)/WordSize*WordSize
	sum := sumWords(piece[head:tail], (offset+int64(head))/WordSize)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sum += sum
	c.addSplit(piece[:head], offset)
	c.addSplit(piece[tail:], offset+int64(tail))
}

func (c *Sum) addSplit(part []byte, offset int64) {
	if len(part) == 0 {
		return
	}
	if c.split == nil {
		c.split = map[int64]*splitWord{}
	}
	index := offset / WordSize
	if c.split[index] == nil {
		c.split[index] = new(splitWord)
	}
	word := c.split[index]
	word.have += copy(word.bytes[offset%WordSize:], part)
	if word.have == WordSize {
		c.sum += sumWords(word.bytes[:], index)
		delete(c.split, index)
	}
}

// Total is the checksum once all pieces have come. The last word is filled up with zeros.
func (c *Sum) Total() uint64 {
	sum := c.sum
	for index, word := range c.split {
		sum += sumWords(word.bytes[:], index)
	}
	return sum
}

const keyStep = 0x9E3779B97F4A7C15

// sumWords adds a key to each half of a word, and multiplies the halves of that. The shift keeps
// regular changes, such as those of a stencil, from cancelling out.
func sumWords(words []byte, first int64) uint64 {
	key := uint64(2*first) * keyStep
	sum, done := sumBulk(words, key)
	key += uint64(done/8) * keyStep
	for rest := words[done:]; len(rest) >= 8; rest = rest[8:] {
		key += keyStep
		x := binary.LittleEndian.Uint64(rest) + key
		product := x >> 32 * uint64(uint32(x))
		sum += product ^ product>>29
	}
	return sum
}
