package array

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"clbatch/storage/array/internal/table"
)

// maxColumns keeps a line of the longest numbers within what can be read.
const maxColumns = table.MaxLineBytes / 32

func textHolds(h Header) error {
	switch {
	case h.Type == Struct:
		return errors.New("it holds only plain numbers")
	case len(h.Shape) > 2:
		return errors.New("a table has at most two axes")
	case h.Len() == 0:
		return errors.New("a table needs at least one value")
	case len(h.Shape) == 2 && h.Shape[1] > maxColumns:
		return fmt.Errorf("a table has at most %d columns", maxColumns)
	}
	return nil
}

type textEncoder struct {
	out             *bufio.Writer
	elem            Type
	separator       byte
	column, columns int64
}

func createText(separator byte) func(io.WriterAt, Header) (encoder, error) {
	return func(file io.WriterAt, h Header) (encoder, error) {
		e := &textEncoder{out: buffered(file), elem: h.Type, separator: separator, columns: 1}
		if len(h.Shape) == 2 {
			e.columns = h.Shape[1]
		}
		return e, nil
	}
}

// buffered writes a file from its start. Its first error sticks, so checking Flush is enough.
func buffered(file io.WriterAt) *bufio.Writer {
	return bufio.NewWriterSize(io.NewOffsetWriter(file, 0), 64<<10)
}

func (e *textEncoder) Parallel() bool { return false }

func (e *textEncoder) Write(p []byte, _ int64) error {
	for value := range slices.Chunk(p, e.elem.Size()) {
		end := e.separator
		e.column++
		if e.column == e.columns {
			e.column, end = 0, '\n'
		}
		if _, err := e.out.Write(append(appendValue(e.out.AvailableBuffer(), e.elem, value), end)); err != nil {
			return err
		}
	}
	return nil
}

func (e *textEncoder) Close() error { return e.out.Flush() }
