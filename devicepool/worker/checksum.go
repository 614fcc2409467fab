package worker

import (
	"encoding/binary"
	"math/bits"
	"sync"
)

const wordSize = 16

// checksum is the sum of an array's words, each mixed with its index, as checker.cl works it out.
// It takes the array in pieces, in any order and from any goroutine.
type checksum struct {
	mu    sync.Mutex
	sum   uint64
	split map[int64]*splitWord // by index: words of which only some bytes have come
}

type splitWord struct {
	bytes [wordSize]byte
	have  int
}

// add takes the bytes from offset on.
func (c *checksum) add(piece []byte, offset int64) {
	head := min(int(-offset&(wordSize-1)), len(piece))
	tail := head + (len(piece)-head)/wordSize*wordSize
	sum := sumWords(piece[head:tail], (offset+int64(head))/wordSize)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sum += sum
	c.addSplit(piece[:head], offset)
	c.addSplit(piece[tail:], offset+int64(tail))
}

func (c *checksum) addSplit(part []byte, offset int64) {
	if len(part) == 0 {
		return
	}
	if c.split == nil {
		c.split = map[int64]*splitWord{}
	}
	index := offset / wordSize
	if c.split[index] == nil {
		c.split[index] = new(splitWord)
	}
	word := c.split[index]
	word.have += copy(word.bytes[offset%wordSize:], part)
	if word.have == wordSize {
		c.sum += sumWords(word.bytes[:], index)
		delete(c.split, index)
	}
}

// total is the checksum once all pieces have come. The last word is filled up with zeros.
func (c *checksum) total() uint64 {
	sum := c.sum
	for index, word := range c.split {
		sum += sumWords(word.bytes[:], index)
	}
	return sum
}

func sumWords(words []byte, first int64) (sum uint64) {
	const stepA, stepB = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F
	a, b := uint64(first)*stepA, uint64(first)*stepB
	for i := 0; i+wordSize <= len(words); i += wordSize {
		word := (*[wordSize]byte)(words[i : i+wordSize])
		a += stepA
		b += stepB
		high, low := bits.Mul64(binary.LittleEndian.Uint64(word[:8])+a, binary.LittleEndian.Uint64(word[8:])+b)
		sum += high ^ low
	}
	return sum
}
