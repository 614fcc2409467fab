// Package tiff reads and writes TIFF and BigTIFF files as stacks of equal pages of numbers.
//
// It exists because golang.org/x/image/tiff gives only the first page, and no floats.
package tiff

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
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
	maxDescription = 64 << 10 // any more of it is not looked at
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

// Stack is the samples of all pages of a file, in C order and little-endian.
type Stack struct {
	Sample Sample
	Shape  []int64
	// Parallel is set when ReadAt may be called from many goroutines. Otherwise it is fast only going forwards.
	Parallel bool

	file        *file
	geometry    geometry
	directories []int64 // where each page is described
	runs        []int64 // where each page starts, if all are plain; pages past the end follow the last
	current     *decoder
	currentPage int64
}

// Open reads the directories of all pages. A file that was cut short gives io.ErrUnexpectedEOF.
func Open(r io.ReaderAt, size int64) (*Stack, error) {
	f, at, err := openFile(r, size)
	if err != nil {
		return nil, err
	}
	s := &Stack{file: f, Parallel: true}
	description, err := s.findPages(at)
	if err != nil {
		return nil, err
	}
	s.Sample = s.geometry.sample
	return s, s.findShape(description)
}

// findPages walks the chain of directories, and returns the first page's description.
func (s *Stack) findPages(at int64) (description []byte, err error) {
	seen := map[int64]bool{}
	var segments int64
	for number := 1; at != 0; number++ {
		if seen[at] {
			return nil, errors.New("it is damaged: its pages form a loop")
		}
		if seen[at] = true; number > maxPages {
			return nil, fmt.Errorf("it has more pages than the limit of %d", maxPages)
		}
		d, err := s.file.directory(at)
		if err != nil {
			return nil, err
		}
		const thumbnailOrMask = 1 | 4
		if d.get(tagSubfileType, 0)&thumbnailOrMask != 0 {
			at = d.next
			continue
		}
		p, err := d.page()
		if err != nil {
			return nil, fmt.Errorf("page %d: %w", number, err)
		}
		if len(s.directories) == 0 {
			s.geometry = p.geometry
			if d.has(tagDescription) {
				description = d.raw(tagDescription, 0, min(d.fields[tagDescription].count, maxDescription))
			}
		}
		if p.geometry != s.geometry {
			return nil, fmt.Errorf("page %d has %s, but the first has %s; save pages that differ to files of their own", number, p.geometry, s.geometry)
		}
		if segments += p.segments(); segments > s.file.size {
			return nil, errors.New("it is damaged: it claims more strips or tiles than it has bytes")
		}
		s.directories = append(s.directories, at)
		if s.Parallel {
			s.runs = append(s.runs, p.run())
			s.Parallel = s.runs[len(s.runs)-1] > 0
		}
		if d.err != nil {
			return nil, d.err
		}
		at = d.next
	}
	if len(s.directories) == 0 {
		return nil, errors.New("it has no pages, or only thumbnails")
	}
	return description, nil
}

var imageJCount = regexp.MustCompile(`(?s)^ImageJ=.*\nimages=(\d+)`)

// findShape heeds the descriptions that ImageJ and tifffile leave in the first page. Either may
// promise more pages than there are directories: a large stack then follows on from its only page.
func (s *Stack) findShape(description []byte) error {
	pages, perPage := int64(len(s.directories)), s.geometry.pageBytes()/int64(s.Sample.Size)
	var stated struct {
		Shape     []int64
		Truncated bool
	}
	if json.Unmarshal(bytes.TrimRight(description, "\x00"), &stated) != nil {
		stated.Shape = nil
	}
	promised := pages
	if m := imageJCount.FindSubmatch(description); m != nil {
		if err := json.Unmarshal(m[1], &promised); err != nil {
			return fmt.Errorf("its ImageJ description is damaged: %w", err)
		}
	} else if stated.Truncated {
		promised = product(stated.Shape) / perPage
	}
	if promised > pages {
		if pages > 1 || !s.Parallel || promised > (s.file.size-s.runs[0])/s.geometry.pageBytes() {
			return io.ErrUnexpectedEOF
		}
		pages = promised
	}
	s.Shape = s.geometry.shape()
	if pages > 1 {
		s.Shape = slices.Insert(s.Shape, 0, pages)
	}
	if n := product(stated.Shape); len(stated.Shape) > 0 && n > 0 && n == product(s.Shape) {
		s.Shape = stated.Shape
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
		read := s.decode
		if s.Parallel {
			read = s.readRun
		}
		if err := read(part, index, at); err != nil {
			return done, fmt.Errorf("page %d: %w", index+1, err)
		}
		done += len(part)
	}
	return len(p), nil
}

func (s *Stack) readRun(p []byte, index, at int64) error {
	known := min(index, int64(len(s.runs))-1)
	err := s.file.read(p, s.runs[known]+(index-known)*s.geometry.pageBytes()+at)
	if s.file.bigEndian {
		endian.Swap(p, s.Sample.Size)
	}
	return err
}

func (s *Stack) decode(p []byte, index, at int64) error {
	if s.current == nil || s.currentPage != index {
		d, err := s.file.directory(s.directories[index])
		if err != nil {
			return err
		}
		page, err := d.page()
		if err != nil {
			return err
		}
		if page.geometry != s.geometry {
			return errors.New("the file changed while it was being read")
		}
		if s.current, err = newDecoder(page); err != nil {
			return err
		}
		s.currentPage = index
	}
	err := s.current.read(p, at)
	if err != nil {
		s.current = nil
	}
	return err
}

// Close frees the memory of the page that is being decoded.
func (s *Stack) Close() { s.current = nil }
