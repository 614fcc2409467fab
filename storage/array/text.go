package array

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"clbatch/storage/array/internal/table"
)

// What a buffer's keys columns, header and empty_rows come to.
type (
	TableKeys   = table.Keys
	TableColumn = table.Column
	EmptyRows   = table.EmptyRows
)

// The values of TableKeys.Header and TableKeys.EmptyRows.
const (
	WithHeader = table.WithHeader
	NoHeader   = table.NoHeader
	SkipEmpty  = table.SkipEmpty
	NaNEmpty   = table.NaNEmpty
)

// ErrNotTable refuses TableKeys for a file of another format.
var ErrNotTable = errors.New("columns, header and empty_rows apply only to .csv, .tsv and .txt files")

var writtenSeparators = map[string]byte{".txt": ' ', ".csv": ',', ".tsv": '\t'}

// IsTable reports whether a file of that name is a table of numbers, whose shape only parsing can tell.
func IsTable(name string) bool { return hasTrait(name, tabular) }

// Outline is what parsing a table shows, apart from its values.
type Outline struct {
	Header  Header // before slice, cast and pad
	Since   int    // see Reader.Since
	Warning string // a doubt that is too slight to refuse the table; it names the file
}

// OutlineTable parses a table, and keeps none of its values.
func OutlineTable(file io.ReaderAt, size int64, name string, o ReadOptions) (Outline, error) {
	return parseTable(file, size, name, o, io.Discard)
}

// Layout is Dataset.Layout.
func (t Outline) Layout(name string, o ReadOptions) (*Layout, error) {
	f, err := o.format(name)
	return &Layout{name, f, stored{Header: t.Header, parallel: true, since: t.Since}}, err
}

func openTable(file io.ReaderAt, size int64, name string, o ReadOptions) (stored, error) {
	values := new(textValues)
	t, err := parseTable(file, size, name, o, values)
	if err != nil {
		values.close()
		return stored{}, err
	}
	return stored{Header: t.Header, data: values, parallel: true, since: t.Since, release: values.close}, nil
}

func parseTable(file io.ReaderAt, size int64, name string, o ReadOptions, values io.Writer) (Outline, error) {
	f, err := o.format(name)
	if err != nil {
		return Outline{}, err
	}
	value := make([]byte, o.Type.Size())
	options := table.Options{Keys: o.Table, Float: o.Type.IsFloat(), Shape: o.Shape, Store: func(cell string) error {
		if err := parseCell(value, o.Type, cell); err != nil {
			return err
		}
		_, err := values.Write(value)
		return err
	}}
	if o.Written {
		options.Separator = writtenSeparators[f.ext]
	}
	if o.Expected {
		options.Values = Header{Shape: o.Shape}.Len()
	}
	result, err := table.Read(file, size, options)
	if err != nil {
		return Outline{}, named(name, err)
	}
	outline := Outline{Header: Header{Type: o.Type, Shape: []int64{result.Rows}}}
	if result.Columns > 1 {
		outline.Header.Shape = append(outline.Header.Shape, result.Columns)
	}
	if result.Revised {
		outline.Since = 2
	}
	if result.Warning != "" {
		outline.Warning = name + ": " + result.Warning
	}
	return outline, nil
}

// parseCell stores the value of cell in dst.
func parseCell(dst []byte, t Type, cell string) error {
	if !t.IsFloat() {
		if v, err := strconv.ParseInt(cell, 10, 64); err == nil && convertFrom(dst, t, []int64{v}) < 0 {
			return nil
		}
	}
	bits := 64
	if t == F32 {
		bits = 32
	}
	v, err := table.ParseFloat(cell, bits)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return err
	case err == nil && !t.IsFloat() && math.Abs(v) >= 1<<53 && math.Abs(v) <= 1<<64:
		n, ok := table.ParseInteger(cell)
		if ok && (n.IsInt64() && convertFrom(dst, t, []int64{n.Int64()}) < 0 || n.IsUint64() && convertFrom(dst, t, []uint64{n.Uint64()}) < 0) {
			return nil
		}
	case err == nil && convertFrom(dst, t, []float64{v}) < 0:
		return nil
	}
	return fmt.Errorf("%s does not fit the type %s; give a type that holds it", table.Excerpt(cell), t)
}
