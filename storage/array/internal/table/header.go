package table

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// This file deals with a first row that has numbers, and may be a header all the same.

const askHeader = "say whether the line names the columns with header = true or header = false"

// isCounting is true of 0,1,…, which pandas writes for columns that have no names.
func isCounting(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(cells) > 0
}

func (l *layout) settleFirstRow() error {
	if l.header != nil || l.Header == NoHeader || len(l.first.cells) < l.hi {
		return nil
	}
	cells, below := l.first.cells[l.lo:l.hi], l.rowsAfter(l.first, 2)
	corner := len(cells) > 1 && cells[0] == "" && !slices.ContainsFunc(cells[1:], isMissing) && len(below) > 0 && below[0].cell(l.lo) != ""
	switch above := l.titleJustAbove(); {
	case corner && isCounting(cells[1:]):
		return l.takeAsHeader()
	case l.Header == WithHeader && above != nil && !isCounting(cells) && !corner && l.first.count(isWord) == 0:
		return errorAt(above.line, 0, "this line does not name every column, so header = true may mean it or line %d; "+
			"leave header out if it is the header, or start it with # if it is a title", l.first.line)
	case l.Header == WithHeader:
		return l.takeAsHeader()
	case corner && (l.areRowNumbers(below) || isWord(below[0].cell(l.lo))):
		return errorAt(l.first.line, l.lo, "the cell is empty, above what may be row labels; %s", askHeader)
	case len(cells) > 1 && isCounting(cells):
		l.counting = true
	case l.Columns != nil && len(below) > 0:
		// Without columns, reading the word would say so.
		for i, cell := range l.first.cells {
			if isWord(cell) && isNumber(below[0].cell(i)) {
				return errorAt(l.first.line, i, "%s is a word above numbers; %s", Excerpt(cell), askHeader)
			}
		}
	}
	return nil
}

func (l *layout) titleJustAbove() *record {
	if n := len(l.titles); n > 0 && !l.titles[n-1].isEmpty() {
		return l.titles[n-1]
	}
	return nil
}

// rowsAfter gives up to n rows that are not empty.
func (l *layout) rowsAfter(r *record, n int) (rows []*record) {
	from := r.line + int64(r.span)
	for next := range l.scanner.head(l.separator, from, from+maxTitleLines) {
		if !next.isEmpty() {
			rows = append(rows, next)
		}
		if len(rows) == n {
			break
		}
	}
	return rows
}

// areRowNumbers reports whether rows start as pandas or R would label them.
func (l *layout) areRowNumbers(rows []*record) bool {
	var labels []string
	for _, r := range rows {
		labels = append(labels, r.cell(l.lo))
	}
	return isCounting(labels) || slices.Equal(labels, []string{"1", "2"})
}

// takeAsHeader starts the table one row further down.
func (l *layout) takeAsHeader() error {
	below := l.rowsAfter(l.first, 1)
	if len(below) == 0 {
		return cmp.Or(l.scanner.err(), errorAt(l.first.line, l.lo, "no row follows the header; if this line is data, say header = false"))
	}
	l.header = l.first
	l.titles = append(l.titles, l.header)
	l.first, l.sample = below[0], below[0]
	if len(l.aligned(l.header)) > len(l.header.cells) {
		l.hi = len(l.sample.cells)
	}
	names := l.namesIn(l.header)
	l.labelled = names != nil && names[l.lo] == ""
	return nil
}

// suspectLabels warns of row numbers that have no quotes, under a header that is one name short.
// That may as well be a title over a column of steps, so they stay.
func (l *layout) suspectLabels() {
	above := l.titleJustAbove()
	if l.header != nil || above == nil || l.Columns != nil || l.hi < 3 || len(above.cells) != l.hi-1 {
		return
	}
	if rows := append([]*record{l.first}, l.rowsAfter(l.first, 1)...); len(rows) == 2 && l.areRowNumbers(rows) {
		l.warning = fmt.Sprintf("line %d, column 1: the first column has no name and counts the rows, but is read as data; pick what you want with columns",
			l.first.line)
	}
}

// judgeCounting settles a first row of 0,1,… once the rows below it have been seen.
func (l *layout) judgeCounting(r *Result, onlyIntegers bool) error {
	switch {
	case !l.counting || r.Rows == 1 || r.Rows*r.Columns == l.Values:
	case !onlyIntegers:
		return errorAt(l.first.line, l.lo, "0,1,… may be data, or the names that pandas gives to columns; %s", askHeader)
	case l.hi-l.lo >= 3:
		r.Warning = fmt.Sprintf("line %d, column %d: 0,1,… is read as data, but may be the names that pandas gives to columns; %s",
			l.first.line, l.lo+1, askHeader)
	}
	return nil
}
