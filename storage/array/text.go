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
	TableHeader = table.Header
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

// Parsing is the same for two ways to read a table if one parse serves both.
func (o ReadOptions) Parsing() string {
	return fmt.Sprintf("%v %v %#v %v %v", o.Type, o.Shape, o.Table, o.Written, o.Expected)
}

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

// Apply gives the Header that Open would, with options that have the same Parsing.
func (t Outline) Apply(name string, o ReadOptions) (Header, error) {
	r, err := (&Table{Outline: t}).Open(name, o)
	if err != nil {
		return Header{}, err
	}
	return r.Header, nil
}

// Table is a parsed table. Any number of Readers may use it at once.
type Table struct {
	Outline
	values textValues
}

// ParseTable parses a table, for reading with any options that have the same Parsing.
func ParseTable(file io.ReaderAt, size int64, name string, o ReadOptions) (*Table, error) {
	t := new(Table)
	outline, err := parseTable(file, size, name, o, &t.values)
	if err != nil {
		t.Close()
		return nil, err
	}
	t.Outline = outline
	return t, nil
}

// Open is like the function Open. Closing the Reader leaves the Table open.
func (t *Table) Open(name string, o ReadOptions) (*Reader, error) {
	f, err := findFormat(name, false)
	if err != nil {
		return nil, err
	}
	if err := f.checkOptions(o); err != nil {
		return nil, named(name, err)
	}
	r, err := f.present(stored{Header: t.Header, data: &t.values, parallel: true, since: t.Since}, name, o)
	return r, named(name, err)
}

// Close frees the values.
func (t *Table) Close() { t.values.close() }

func openTable(file io.ReaderAt, size int64, name string, o ReadOptions) (*Reader, error) {
	t, err := ParseTable(file, size, name, o)
	if err != nil {
		return nil, err
	}
	r, err := t.Open(name, o)
	if err != nil {
		t.Close()
		return nil, err
	}
	r.file.release = t.Close
	return r, nil
}

func parseTable(file io.ReaderAt, size int64, name string, o ReadOptions, values io.Writer) (Outline, error) {
	f, err := findFormat(name, false)
	if err != nil {
		return Outline{}, err
	}
	if err := f.checkOptions(o); err != nil {
		return Outline{}, named(name, err)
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
