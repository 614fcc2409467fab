package array

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"image"
	"io"

	"golang.org/x/sync/semaphore"
)

// maxPixels is the limit for PNG and JPEG, whose decoders need the whole picture in memory.
const maxPixels = 1 << 27

// decoding bounds the pixels that are being decoded at once. It is held only around a decoder's
// call, which waits for nothing but the file, so it cannot take part in a deadlock.
var decoding = semaphore.NewWeighted(maxPixels)

func pictureHeader(t Type, height, width, channels int64) Header {
	if channels == 1 {
		return Header{Type: t, Shape: []int64{height, width}}
	}
	return Header{Type: t, Shape: []int64{height, width, channels}}
}

func channelsOf(h Header) int64 {
	if len(h.Shape) < 3 {
		return 1
	}
	return h.Shape[2]
}

func pictureHolds(h Header, maxChannels int64) error {
	switch {
	case h.Type != U8 && h.Type != U16:
		return errors.New("it holds only u8 and u16, while .tif holds every type of number")
	case len(h.Shape) < 2 || len(h.Shape) > 3 || channelsOf(h) > maxChannels:
		return fmt.Errorf("it needs the shape [height, width] or [height, width, channels], with channels at most %d", maxChannels)
	case h.Len() == 0:
		return errors.New("it needs at least one pixel")
	}
	return nil
}

func checkPixels(height, width int64) error {
	if height > 0 && width > maxPixels/height {
		return fmt.Errorf("%d by %d pixels are more than the limit of %d; use .tif for a picture so large", width, height, maxPixels)
	}
	return nil
}

// picture decodes a file on the first read, and lets go of the pixels after the last row.
func picture(h Header, file io.ReaderAt, size int64, decode func(io.Reader) (image.Image, error),
	fillRow func(row []byte, m image.Image, y int),
) (stored, error) {
	height, width := h.Shape[0], h.Shape[1]
	if err := checkPixels(height, width); err != nil {
		return stored{}, err
	}
	if h.Len() == 0 {
		return stored{}, errors.New("it has no pixels")
	}
	var m image.Image
	var row []byte
	y := 0
	load := func() (err error) {
		if err := decoding.Acquire(context.Background(), height*width); err != nil {
			return err
		}
		defer decoding.Release(height * width)
		m, err = decode(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10))
		if err != nil {
			return asTruncation(err)
		}
		if m.Bounds() != image.Rect(0, 0, int(width), int(height)) {
			return errors.New("it changed while it was being read")
		}
		row = make([]byte, h.fileBytes()/height)
		return nil
	}
	return streamed(h, func() ([]byte, error) {
		if y == 0 {
			if err := load(); err != nil {
				return nil, err
			}
		}
		if m == nil {
			return nil, io.EOF
		}
		fillRow(row, m, y)
		y++
		if y == int(height) {
			m = nil
		}
		return row, nil
	}), nil
}
