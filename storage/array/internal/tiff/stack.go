// Package tiff reads and writes TIFF and BigTIFF files as stacks of equal pages of numbers.
//
// It exists because golang.org/x/image/tiff gives only the first page, and no floats.
package tiff

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"clbatch/storage/array/internal/endian"
)

const (
	maxPages       = 1 << 20
	maxFields      = 1 << 10 // of a page
	maxSegments    = 1 << 22 // of a page
	maxSide        = 1 << 24
	maxSamples     = 1 << 10 // of a pixel
	maxBandBytes   = 256 << 20
	maxDescription = 64 << 20 // of a page
)

// The values of Sample.Format.
const (
	Unsigned = 1
	Signed   = 2
	Float    = 3
)

// Sample is the type of one number.
type Sample struct {
	Format int
	Size   int // in bytes
}

// Options say which array of a file is wanted.
type Options struct {
	Member   string // the name or number of a series, or "*" for all pages; needless where there is one series
	FileName string // without its folder; an OME-TIFF may refer to itself by it
}

// Stack is the samples of the pages of one series, in C order and little-endian.
type Stack struct {
	Sample Sample
	Shape  []int64
	// Parallel is set when ReadAt may be called from many goroutines. Otherwise it is fast only going forwards.
	Parallel bool
	// Revised is set when the first revision of this package gave another array for the file.
	Revised bool

	chain       *chain
	geometry    geometry
	pages       []int // if the Shape has more, they are plain and follow the last
	current     *decoder
	currentPage int
}

// Open reads the directories of all pages. A file that was cut short gives io.ErrUnexpectedEOF.
func Open(r io.ReaderAt, size int64, o Options) (*Stack, error) {
	f, at, err := openFile(r, size)
	if err != nil {
		return nil, err
	}
	c, err := readChain(f, at)
	if err != nil {
		return nil, err
	}
	descriptions, err := c.descriptions(c.first)
	if err != nil {
		return nil, err
	}
	n, err := readNotes(descriptions)
	if err != nil {
		return nil, err
	}
	chosen, err := c.findSeries(n, o)
	if err != nil {
		return nil, err
	}
	s, err := c.stack(chosen)
	if err != nil {
		return nil, err
	}
	s.Revised = o.Member == "" && c.wasMisread(s, descriptions)
	if o.Member == allPages {
		return s, nil
	}
	return s, c.checkSubIFDs(chosen.pages[0])
}

func (c *chain) stack(from series) (*Stack, error) {
	first := c.links[from.pages[0]]
	s := &Stack{chain: c, geometry: first.geometry, pages: from.pages, Sample: first.sample, Parallel: true}
	for _, page := range from.pages {
		l := c.links[page]
		if l.err != nil {
			return nil, l.err
		}
		if l.geometry != s.geometry {
			return nil, fmt.Errorf("page %d has %s, but the first has %s; save pages that differ to files of their own", page+1, l.geometry, s.geometry)
		}
		s.Parallel = s.Parallel && l.run > 0
	}
	if from.signed && s.Sample == (Sample{Unsigned, 2}) {
		s.Sample.Format = Signed
	}
	return s, s.findShape(from.notes)
}

// findShape heeds what ImageJ and tifffile have noted. Either may promise more pages than there are
// directories: a large stack then follows on from its only page.
func (s *Stack) findShape(n notes) error {
	pages, promised := int64(len(s.pages)), n.images
	if n.Truncated {
		promised = product(n.Shape) / s.geometry.samples()
	}
	if promised > pages {
		room := s.chain.size - s.chain.links[s.pages[0]].run
		if pages > 1 || !s.Parallel || promised > room/s.geometry.pageBytes() {
			return io.ErrUnexpectedEOF
		}
		pages = promised
	}
	s.Shape = s.geometry.shape()
	if pages > 1 {
		s.Shape = slices.Insert(s.Shape, 0, pages)
	}
	if size := product(n.Shape); n.Shape != nil && size > 0 && size == product(s.Shape) {
		s.Shape = n.Shape
	}
	return nil
}

// product is 0 if an axis is not positive or the result overflows.
func product(shape []int64) int64 {
	n := int64(1)
	for _, axis := range shape {
		if axis < 1 || axis > math.MaxInt64/n {
			return 0
		}
		n *= axis
	}
	return n
}

// ReadAt reads whole samples, which must lie within the stack.
func (s *Stack) ReadAt(p []byte, off int64) (int, error) {
	pageBytes := s.geometry.pageBytes()
	for done := 0; done < len(p); {
		index, at := (off+int64(done))/pageBytes, (off+int64(done))%pageBytes
		part := p[done:][:min(int64(len(p)-done), pageBytes-at)]
		known := min(index, int64(len(s.pages))-1)
		page := s.pages[known]
		read := s.decode
		if s.Parallel {
			read = s.readRun
		}
		if err := read(part, page, (index-known)*pageBytes+at); err != nil {
			return done, fmt.Errorf("page %d: %w", page+1, err)
		}
		done += len(part)
	}
	if s.Sample != s.geometry.sample {
		for high := 1; high < len(p); high += 2 {
			p[high] ^= 0x80 // takes ImageJ's 32768 off again
		}
	}
	return len(p), nil
}

func (s *Stack) readRun(p []byte, page int, at int64) error {
	err := s.chain.read(p, s.chain.links[page].run+at)
	if s.chain.bigEndian {
		endian.Swap(p, s.Sample.Size)
	}
	return err
}

func (s *Stack) decode(p []byte, page int, at int64) error {
	if s.current == nil || s.currentPage != page {
		if err := s.openPage(page); err != nil {
			return err
		}
	}
	err := s.current.read(p, at)
	if err != nil {
		s.current = nil
	}
	return err
}

func (s *Stack) openPage(page int) error {
	d, err := s.chain.directory(s.chain.links[page].at)
	if err != nil {
		return err
	}
	p, err := d.page()
	if err != nil {
		return err
	}
	if p.geometry != s.geometry {
		return errors.New("the file changed while it was being read")
	}
	opened, err := newDecoder(p)
	if err != nil {
		return err
	}
	s.current, s.currentPage = opened, page
	return nil
}

// Verify checks the checksum of the strip in which the last read ended.
func (s *Stack) Verify() error {
	if s.current == nil {
		return nil
	}
	if err := s.current.verify(); err != nil {
		return fmt.Errorf("page %d: its last strip that was read is damaged: %w", s.currentPage+1, err)
	}
	return nil
}

// Close frees the memory of the page that is being decoded.
func (s *Stack) Close() { s.current = nil }
