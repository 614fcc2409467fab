package array

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"clbatch/storage/array/internal/endian"
)

// pgmScanner reads the numbers of a PGM file, which white space and comments separate.
type pgmScanner struct {
	*bufio.Reader
}

// number also consumes the one byte after the digits, which is what ends the header.
func (s pgmScanner) number() (int64, error) {
	var n int64
	seen, inComment := false, false
	for {
		c, err := s.ReadByte()
		switch {
		case seen && errors.Is(err, io.EOF):
			return n, nil
		case err != nil:
			return 0, asTruncation(err)
		case c == '#' || inComment && c != '\n' && c != '\r':
			inComment = true
		case c <= ' ' && seen:
			return n, nil
		case c <= ' ':
			inComment = false
		case c < '0' || c > '9' || n > math.MaxInt32:
			return 0, fmt.Errorf("it is damaged: found %q in place of a number", c)
		default:
			n, seen = 10*n+int64(c-'0'), true
		}
	}
}

func openPGM(file io.ReaderAt, size int64, _ ReadOptions) (stored, error) {
	section := io.NewSectionReader(file, 0, size)
	s := pgmScanner{bufio.NewReader(section)}
	var magic [2]byte
	if _, err := io.ReadFull(s, magic[:]); err != nil {
		return stored{}, asTruncation(err)
	}
	plain := string(magic[:]) == "P2"
	if !plain && string(magic[:]) != "P5" {
		return stored{}, errors.New("it is not a PGM file: it starts with neither P5 nor P2")
	}
	var width, height, white int64
	for _, field := range []*int64{&width, &height, &white} {
		var err error
		*field, err = s.number()
		if err != nil {
			return stored{}, err
		}
	}
	if white < 1 || white > math.MaxUint16 {
		return stored{}, fmt.Errorf("its maximum value is %d, and must be from 1 to 65535", white)
	}
	h := pictureHeader(U8, height, width, 1)
	if white > math.MaxUint8 {
		h.Type = U16
	}
	read, _ := section.Seek(0, io.SeekCurrent) // cannot fail
	start := read - int64(s.Buffered())
	if err := checkRoom(h, size-start); err != nil {
		return stored{}, err
	}
	result := stored{Header: h, data: file, base: start, parallel: true}
	if plain {
		result = streamed(h, s.samples(h, white))
	} else if err := checkPGMEnd(file, size, start, h); err != nil {
		return stored{}, err
	} else if h.Type == U16 {
		result.data = swapper{file, 2, h.fields()}
	}
	if white != math.MaxUint8 && white != math.MaxUint16 {
		result.data = pgmRange{result.data, h.Type, white}
		result.since = 2 // these were stretched
	}
	return result, nil
}

// checkPGMEnd refuses bytes after a binary picture if they show that it is not what the header says.
func checkPGMEnd(file io.ReaderAt, size, start int64, h Header) error {
	spare := size - start - h.fileBytes()
	if spare == 0 {
		return nil
	}
	seam, after := make([]byte, 2), make([]byte, min(spare, 64))
	if err := cmp.Or(readFull(file, seam, start-1), readFull(file, after, size-spare)); err != nil {
		return err
	}
	after = bytes.TrimSpace(after)
	switch {
	case bytes.HasPrefix(after, []byte("P5")):
		return errors.New("it holds several pictures; save them as the pages of a TIFF")
	case string(seam) == "\r\n":
		return errors.New("its header ends in CR LF, as in a file written in text mode, which shifts the pixels; write it in binary mode")
	case spare >= h.fileBytes() && len(after) > 0:
		return fmt.Errorf("it has %d bytes of pixels, but its header states %s, which needs only %d", size-start, h, h.fileBytes())
	}
	return nil
}

// samples gives the values of a plain file one by one.
func (s pgmScanner) samples(h Header, white int64) func() ([]byte, error) {
	sample := make([]byte, 2)
	left := h.Len()
	return func() ([]byte, error) {
		v, err := s.number()
		if err != nil {
			return nil, err
		}
		left--
		if left == 0 {
			if _, err := s.number(); !errors.Is(err, errTruncated) {
				return nil, fmt.Errorf("it goes on after the %s that its header states", h)
			}
		}
		binary.LittleEndian.PutUint16(sample, uint16(v))
		return sample[:h.ElemSize()], checkWhite(v, white)
	}
}

// pgmRange refuses values above the stated maximum, which mostly come from the wrong byte order.
type pgmRange struct {
	data  io.ReaderAt
	elem  Type
	white int64
}

func (r pgmRange) ReadAt(p []byte, off int64) (int, error) {
	if err := readFull(r.data, p, off); err != nil || len(p) == 0 {
		return 0, err
	}
	if r.elem == U8 {
		return len(p), checkWhite(int64(slices.Max(p)), r.white)
	}
	return len(p), checkWhite(int64(slices.Max(view[uint16](p))), r.white)
}

func checkWhite(v, white int64) error {
	if v > white {
		return fmt.Errorf("it holds the value %d, but states a maximum of %d", v, white)
	}
	return nil
}

func pgmHolds(h Header) error { return pictureHolds(h, 1) }

func createPGM(file io.WriterAt, h Header) (encoder, error) {
	e := &flatEncoder{file: file, head: fmt.Appendf(nil, "P5\n%d %d\n%d\n", h.Shape[1], h.Shape[0], 1<<(8*h.ElemSize())-1)}
	if h.Type == U16 {
		return bigEndian16{e}, nil
	}
	return e, nil
}

// bigEndian16 turns 16-bit samples around on their way to an encoder.
type bigEndian16 struct{ encoder }

func (e bigEndian16) Write(p []byte, off int64) error {
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	for part := range slices.Chunk(p, scratchSize) {
		swapped := append(scratch[:0], part...)
		endian.Swap(swapped, 2)
		if err := e.encoder.Write(swapped, off); err != nil {
			return err
		}
		off += int64(len(part))
	}
	return nil
}
