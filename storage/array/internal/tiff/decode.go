package tiff

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"golang.org/x/image/tiff/lzw"

	"clbatch/storage/array/internal/endian"
)

// decoder reads a page band by band. A band is a row of tiles, or a single row of a strip, since a
// strip may be the whole page.
type decoder struct {
	*page
	offsets, counts []int64

	band   []byte
	bandAt int64 // where it starts in the page

	input            *bufio.Reader
	inflater         io.ReadCloser // kept for its memory
	segment          io.Reader     // decompresses the open segment
	index, rowsTaken int64         // which one that is, and how far it has been read
	row, shuffled    []byte
}

func newDecoder(p *page) (*decoder, error) {
	d := &decoder{page: p, offsets: p.list(p.offsetsTag, p.segments()), counts: p.list(p.countsTag, p.segments()), index: -1}
	d.input = bufio.NewReaderSize(nil, 32<<10)
	d.row = make([]byte, p.segmentWidth*p.pixelBytes())
	return d, p.err
}

func (d *decoder) read(p []byte, at int64) error {
	for len(p) > 0 {
		if at < d.bandAt || at >= d.bandAt+int64(len(d.band)) {
			if err := d.loadBand(at / d.rowBytes()); err != nil {
				return err
			}
		}
		n := copy(p, d.band[at-d.bandAt:])
		p, at = p[n:], at+int64(n)
	}
	return nil
}

// loadBand decodes the band that holds a row, counted through all planes.
func (d *decoder) loadBand(row int64) error {
	plane, y := row/d.height, row%d.height
	first := (plane*d.down() + y/d.segmentHeight) * d.across()
	rows, within := d.rowsIn(y/d.segmentHeight), y%d.segmentHeight
	if !d.tiled {
		d.band, d.bandAt = d.row, row*d.rowBytes()
		return d.decodeRow(first, within, rows)
	}
	if d.band == nil {
		d.band = make([]byte, d.rowsIn(0)*d.rowBytes())
	}
	d.band, d.bandAt = d.band[:rows*d.rowBytes()], (row-within)*d.rowBytes()
	for tile := range d.across() {
		for y := range rows {
			if err := d.decodeRow(first+tile, y, rows); err != nil {
				return err
			}
			copy(d.band[y*d.rowBytes():][tile*int64(len(d.row)):d.rowBytes()], d.row)
		}
	}
	return nil
}

// decodeRow puts row y of a segment, which has that many rows within the page, into d.row.
func (d *decoder) decodeRow(index, y, rows int64) (err error) {
	if index != d.index || y < d.rowsTaken {
		err = d.openSegment(index)
	}
	for ; err == nil && d.rowsTaken <= y; d.rowsTaken++ {
		_, err = io.ReadFull(d.segment, d.row)
	}
	if err == nil && y == rows-1 {
		err = d.verify()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("strip or tile %d cannot be decoded: %w", index+1, err)
	}
	d.restoreRow()
	return nil
}

// verify finishes the open segment if it has a checksum, which Deflate checks only on reading past the data.
func (d *decoder) verify() error {
	if d.index < 0 || d.segment != d.inflater {
		return nil
	}
	d.index = -1
	_, err := io.Copy(io.Discard, io.LimitReader(d.segment, (d.segmentHeight-d.rowsTaken)*int64(len(d.row))+1))
	return err
}

func (d *decoder) openSegment(index int64) (err error) {
	if d.offsets[index] == 0 || d.counts[index] == 0 {
		return errors.New("it was left out of the file; save the file without sparse tiles")
	}
	d.index, d.rowsTaken = index, 0
	d.input.Reset(io.NewSectionReader(d.file, d.offsets[index], d.counts[index]))
	switch d.compression {
	case compressionNone:
		d.segment = d.input
	case compressionLZW:
		d.segment = lzw.NewReader(d.input, lzw.MSB, 8)
	case compressionPackBits:
		d.segment = &packBits{input: d.input}
	default:
		if d.inflater == nil {
			d.inflater, err = zlib.NewReader(d.input)
		} else {
			err = d.inflater.(zlib.Resetter).Reset(d.input, nil)
		}
		d.segment = d.inflater
	}
	return err
}

// restoreRow undoes the predictor and the byte order.
func (d *decoder) restoreRow() {
	size, channels := d.sample.Size, int(d.channels)
	if d.predictor == predictorFloat {
		// The row holds the highest byte of every sample, then the next highest, and so on.
		accumulate(d.row, 1, channels)
		d.shuffled = append(d.shuffled[:0], d.row...)
		n := len(d.row) / size
		for b := range size {
			for i, v := range d.shuffled[b*n:][:n] {
				d.row[i*size+size-1-b] = v
			}
		}
		return
	}
	if d.bigEndian {
		endian.Swap(d.row, size)
	}
	if d.predictor == predictorHorizontal {
		accumulate(d.row, size, channels)
	}
}

// accumulate adds to each little-endian number of size bytes the one that is distance places before it.
func accumulate(row []byte, size, distance int) {
	back := size * distance
	for i := back; i < len(row); i += size {
		var sum uint
		for b := i; b < i+size; b++ {
			sum = sum>>8 + uint(row[b]) + uint(row[b-back])
			row[b] = byte(sum)
		}
	}
}

// packBits expands runs: a count from 0 up announces literal bytes, and a negative one a repeated byte.
type packBits struct {
	input   *bufio.Reader
	buffer  [128]byte
	pending []byte
}

func (r *packBits) Read(p []byte) (int, error) {
	for len(r.pending) == 0 {
		if err := r.nextRun(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

func (r *packBits) nextRun() error {
	code, err := r.input.ReadByte()
	switch count := int(int8(code)); {
	case err != nil, count == -128:
	case count >= 0:
		r.pending = r.buffer[:count+1]
		_, err = io.ReadFull(r.input, r.pending)
	default:
		r.pending = r.buffer[:1-count]
		code, err = r.input.ReadByte()
		for i := range r.pending {
			r.pending[i] = code
		}
	}
	return err
}
