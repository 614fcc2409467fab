package array

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxCells is the most values that one buffer may give to a row of a job's table. A spreadsheet has as many columns.
const MaxCells = 1 << 14

// Cells is the values of an array as text, for a row of a job's table.
type Cells struct {
	Members []string // the names of a struct's values; nil for plain elements
	Text    string   // each value, in C order, and then a comma
}

// Len is the number of values.
func (c Cells) Len() int { return strings.Count(c.Text, ",") }

// Check refuses cells that no array gives. It is for those from another machine.
func (c Cells) Check() error {
	const longest = 32
	count := 0
	for rest := c.Text; rest != ""; count++ {
		value, after, ended := strings.Cut(rest, ",")
		if _, err := strconv.ParseFloat(value, 64); err != nil || !ended || len(value) > longest {
			return fmt.Errorf("%s is no number", excerpt(value))
		}
		rest = after
	}
	isLong := func(name string) bool { return len(name) > maxMemberName+longest }
	if count > MaxCells || len(c.Members) > count || count%max(len(c.Members), 1) != 0 || slices.ContainsFunc(c.Members, isLong) {
		return fmt.Errorf("%d values of %d members are no row of a table", count, len(c.Members))
	}
	return nil
}

// CountCells gives the number of an array's values, or says that they are too many for a row.
func CountCells(h Header) (int, error) {
	perElement := h.valuesPerElement()
	if h.Len() > MaxCells || h.Len()*perElement > MaxCells {
		return 0, fmt.Errorf("%s has more than the %d values that a buffer may give to a row; reduce it first, or save it with write", h, MaxCells)
	}
	return int(h.Len() * perElement), nil
}

// NewCellSink returns a Sink that hands an array's cells to done when it is closed with all of them.
func NewCellSink(h Header, done func(Cells)) (Sink, error) {
	if _, err := CountCells(h); err != nil {
		return nil, err
	}
	return &sink{encoder: &cellEncoder{header: h, done: done}, name: "table", header: h}, nil
}

type cellEncoder struct {
	header Header
	text   []byte
	done   func(Cells)
}

func (e *cellEncoder) Parallel() bool { return false }

func (e *cellEncoder) Write(p []byte, _ int64) error {
	fields := e.header.fields()
	for element := range slices.Chunk(p, e.header.ElemSize()) {
		for _, field := range fields {
			for i := range field.Count {
				e.text = append(appendValue(e.text, field.Type, element[field.Offset+i*field.Type.Size():]), ',')
			}
		}
	}
	return nil
}

func (e *cellEncoder) Close() error {
	cells := Cells{Text: string(e.text)}
	if e.header.Type == Struct && cells.Text != "" {
		cells.Members = memberNames(e.header.Record)
	}
	e.done(cells)
	return nil
}

func memberNames(r *Record) (names []string) {
	for _, field := range r.Fields {
		if field.Count == 1 {
			names = append(names, field.Name)
			continue
		}
		for i := range field.Count {
			names = append(names, fmt.Sprintf("%s[%d]", field.Name, i))
		}
	}
	return names
}
