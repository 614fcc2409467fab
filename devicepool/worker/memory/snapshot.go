package memory

// Snapshot is the checksums of a buffer as it was between two steps.
type Snapshot struct {
	of                *Buffer
	onDevice, written uint64
}

// NewSnapshot begins a snapshot of b.
func NewSnapshot(b *Buffer) *Snapshot { return &Snapshot{of: b} }

// Sum takes the checksum of the buffer where it lies, and waits for that.
func (s *Snapshot) Sum(c *Checker) error {
	c.onArray(operation{kind: sumArray, place: s.of.Place, answer: &s.onDevice})
	return c.run()
}

// CopyTo enqueues a copy of the buffer to the start of a block, which gives its checksum too.
func (s *Snapshot) CopyTo(c *Checker, to *Block) error {
	c.onArray(operation{kind: storeArray, place: s.of.Place, other: to, answer: &s.onDevice})
	return c.Flush(nil)
}

// Written takes the checksum of what went into the file.
func (s *Snapshot) Written(sum uint64) { s.written = sum }

// Verify compares the two checksums, once the turn has been audited and the file written.
func (s *Snapshot) Verify() error {
	if s.written != s.onDevice {
		return spoiled(s.of)
	}
	return nil
}
