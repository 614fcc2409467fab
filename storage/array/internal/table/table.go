// Package table reads tables of numbers as spreadsheets, statistics packages and printf save them.
//
// It works out the layout from the first lines, and then takes the values in one pass. What could
// be read in two ways is refused, with the key that settles it.
package table

import (
	"fmt"
	"io"
	"strconv"
)

// Column picks a column by its name or, if that is empty, by its place in the file, from 0.
type Column struct {
	Name  string
	Index int
}

// Keys are what the user says about a table. The zero value says nothing.
type Keys struct {
	Columns   []Column
	Header    Header
	EmptyRows EmptyRows
}

// Given reports whether any key is.
func (k Keys) Given() bool { return k.Columns != nil || k.Header != "" || k.EmptyRows != "" }

// Header says whether a table has a header row. It matters where that row would hold numbers.
type Header string

// The values of Header. It is empty when not given.
const (
	WithHeader Header = "true"
	NoHeader   Header = "false"
)

// EmptyRows says what a row of only separators stands for, between rows of data.
type EmptyRows string

// The values of EmptyRows. It is empty when not given.
const (
	SkipEmpty EmptyRows = "skip"
	NaNEmpty  EmptyRows = "nan"
)

// Options say how to read a table.
type Options struct {
	Keys
	Float     bool    // the element type has NaN
	Shape     []int64 // if given, it tells separators from marks within numbers
	Values    int64   // if the table is known to have that many, it tells a header from data
	Separator byte    // if given, the file is nothing but rows of numbers, separated by it

	// Store takes the next value. Its error is strconv.ErrSyntax if the cell is not a number.
	Store func(cell string) error
}

// Result describes a table that has been read.
type Result struct {
	Rows, Columns int64
	Warning       string
	// Revised is set where the first revision of the formats, if it took the file at all, gave other values.
	Revised bool
}

// Read passes a table's values to o.Store, row by row.
func Read(file io.ReaderAt, size int64, o Options) (Result, error) {
	l := &layout{Options: o, file: file, size: size, scanner: newScanner(file, size, o)}
	find := l.find
	if o.Separator != 0 {
		find = l.takeAsWritten
	}
	if err := find(); err != nil {
		return Result{}, err
	}
	return l.readRows()
}

// errorAt takes the column from 0, and shows it from 1 as an editor does.
func errorAt(line int64, column int, format string, args ...any) error {
	return fmt.Errorf("line %d, column %d: %w", line, column+1, fmt.Errorf(format, args...))
}

// Excerpt quotes the start of a cell for a message.
func Excerpt(cell string) string {
	if len(cell) > 40 {
		return fmt.Sprintf("%.40q…", cell)
	}
	return strconv.Quote(cell)
}
