package array

import (
	"errors"
	"fmt"
	"io"

	"clbatch/storage/array/internal/tiff"
)

func tiffSample(t Type) tiff.Sample {
	switch {
	case t.IsFloat():
		return tiff.Sample{Format: tiff.Float, Size: t.Size()}
	case t.IsSigned():
		return tiff.Sample{Format: tiff.Signed, Size: t.Size()}
	}
	return tiff.Sample{Format: tiff.Unsigned, Size: t.Size()}
}

func openTIFF(file io.ReaderAt, size int64, _ ReadOptions) (stored, error) {
	stack, err := tiff.Open(file, size)
	if err != nil {
		return stored{}, asTruncation(err)
	}
	for t := I8; t <= F64; t++ {
		if tiffSample(t) != stack.Sample {
			continue
		}
		h := Header{Type: t, Shape: stack.Shape}
		return stored{Header: h, data: stack, parallel: stack.Parallel, release: stack.Close}, h.Check()
	}
	return stored{}, fmt.Errorf("its samples are floats of %d bits, which cannot be read", 8*stack.Sample.Size)
}

func tiffHolds(h Header) error {
	if h.Type == Struct {
		return errors.New("it holds only plain numbers")
	}
	return tiff.CheckShape(h.Shape)
}

// tiffEncoder puts the samples in one run after the header, and the pages' directories after them.
type tiffEncoder struct {
	flatEncoder
	layout tiff.Layout
}

func createTIFF(file io.WriterAt, h Header) (encoder, error) {
	layout := tiff.NewLayout(h.Shape, tiffSample(h.Type))
	return &tiffEncoder{flatEncoder{file: file, head: layout.Header()}, layout}, nil
}

func (e *tiffEncoder) Close() error { return e.layout.WriteDirectories(e.file) }
