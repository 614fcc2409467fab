package array

import (
	"bufio"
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
		if *field, err = s.number(); err != nil {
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
	if plain {
		return pgmSamples(h, white, s.number), nil
	}
	if err := checkPGMEnd(file, start+h.fileBytes(), size); err != nil {
		return stored{}, err
	}
	switch white {
	case math.MaxUint8:
		return stored{Header: h, data: file, base: start, parallel: true}, nil
	case math.MaxUint16:
		return stored{Header: h, data: swapper{file, 2, h.fields()}, base: start, parallel: true}, nil
	}
	sample := make([]byte, 2)
	return pgmSamples(h, white, func() (int64, error) {
		_, err := io.ReadFull(s, sample[2-h.ElemSize():])
		return int64(binary.BigEndian.Uint16(sample)), err
	}), nil
}

// checkPGMEnd refuses a file in which a second picture follows the first.
func checkPGMEnd(file io.ReaderAt, end, size int64) error {
	after := make([]byte, min(size-end, 2))
	if err := readFull(file, after, end); err != nil {
		return err
	}
	if string(after) == "P5" {
		return errors.New("it holds several pictures; save them as the pages of a TIFF")
	}
	return nil
}

// pgmSamples stretches the range from 0 to white over the whole of the element type.
func pgmSamples(h Header, white int64, next func() (int64, error)) stored {
	full := float64(int(1)<<(8*h.ElemSize()) - 1)
	sample := make([]byte, 2)
	return streamed(h, func() ([]byte, error) {
		v, err := next()
		if err == nil && v > white {
			err = fmt.Errorf("it holds the value %d, but states a maximum of %d", v, white)
		}
		binary.LittleEndian.PutUint16(sample, uint16(math.RoundToEven(float64(v)/float64(white)*full)))
		return sample[:h.ElemSize()], err
	})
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
