package logging

import (
	"io"
	"sync"
)

const maxBuffered = 1 << 20

// buffer writes a line at once if it can, and gathers those that come meanwhile into one write.
type buffer struct {
	mu      sync.Mutex
	out     io.Writer
	changed sync.Cond
	lines   []byte
	spare   []byte // those that are being written, and then room for later ones
	writing bool
}

func newBuffer(out io.Writer) *buffer {
	b := &buffer{out: out}
	b.changed.L = &b.mu
	return b
}

func (b *buffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.lines) > maxBuffered {
		b.changed.Wait()
	}
	b.lines = append(b.lines, line...)
	if !b.writing {
		b.writing = true
		go b.drain()
	}
	return len(line), nil
}

func (b *buffer) drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.lines) > 0 {
		b.spare, b.lines = b.lines, b.spare[:0]
		out, lines := b.out, b.spare
		b.mu.Unlock()
		_, _ = out.Write(lines) // a log that cannot be written must not stop the work
		b.mu.Lock()
		b.changed.Broadcast()
	}
	b.writing = false
}

func (b *buffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.writing {
		b.changed.Wait()
	}
}

func (b *buffer) divert(out io.Writer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.out = out
}
