package table

import (
	"cmp"
	"io"
	"slices"
	"strings"
)

// layout is where a table lies in its file.
type layout struct {
	Options
	file    io.ReaderAt
	size    int64
	scanner *scanner

	separator byte
	sample    *record   // a row that is surely data
	first     *record   // the first row of data
	titles    []*record // all above it, blank lines and remarks too
	header    *record   // the one of those that names the columns, or nil
	lo, hi    int       // the cells of a row that are not empty margin
	labelled  bool      // the first of them is a row label
	picked    []int     // the cells that are read

	counting bool // the first row is 0,1,…, and nothing says whether it is a header
	warning  string
}

// rescan starts another pass over the file.
func (l *layout) rescan() *scanner { return newScanner(l.file, l.size, l.Options) }

// takeAsWritten is find for a file that holds nothing but the values.
func (l *layout) takeAsWritten() error {
	l.separator = l.Separator
	for r := range l.scanner.head(l.separator, 1, 2) {
		l.sample, l.first = r, r
		l.hi = len(r.cells)
	}
	if l.hi == 0 {
		return cmp.Or(l.scanner.err(), errorAt(1, 0, "it has no values"))
	}
	return l.pickColumns()
}

func (l *layout) find() error {
	if err := l.findSample(1); err != nil {
		return err
	}
	if err := l.settleLoneComma(); err != nil {
		return err
	}
	if err := l.checkThousands(); err != nil {
		return err
	}
	l.findTitles()
	if err := l.findMargins(); err != nil {
		return err
	}
	l.findHeader()
	l.findRowsWithGaps()
	if err := l.settleFirstRow(); err != nil {
		return err
	}
	l.suspectLabels()
	return l.pickColumns()
}

// findTitles passes over the lines above the sample, up to one that looks like data. If that has a
// bad cell, reading it will say so.
func (l *layout) findTitles() {
	lo, hi := l.sample.filled()
	l.first = l.sample
	for r := range l.scanner.head(l.titleSeparator(), 1, l.sample.line) {
		if r.looksLikeData(hi - lo) {
			l.first = r
			return
		}
		l.titles = append(l.titles, r)
	}
}

// titleSeparator keeps the name of a single column in one piece.
func (l *layout) titleSeparator() byte {
	if l.separator == blanks && len(l.sample.cells) == 1 {
		return wholeLine
	}
	return l.separator
}

func (r *record) looksLikeData(width int) bool {
	lo, hi := r.filled()
	numbers := r.count(isNumber)
	return hi > 0 && hi-lo == width && (numbers > 0 || r.count(isBroken) == width) || 2*numbers > hi-lo
}

// findMargins tells empty cells at the ends of rows, which a spreadsheet leaves around a table, from
// missing values: a margin is empty in every row, and has no name.
func (l *layout) findMargins() error {
	l.lo, l.hi = l.sample.filled()
	width := len(l.sample.cells)
	if l.lo == 0 && l.hi == width {
		return nil
	}
	if l.hi == 0 {
		l.hi = width
	}
	again := l.rescan()
	for r := range again.rows(l.separator, 1) {
		if r.line >= l.first.line || len(r.cells) == width && r.count(isWord) == 0 {
			l.widen(r)
		}
		if l.lo == 0 && l.hi >= width {
			break
		}
	}
	for _, title := range slices.Backward(l.titles) {
		lo, hi := title.filled()
		if hi <= 1 || title.count(isWord) == 0 {
			continue
		}
		if l.separator != blanks && hi <= width && (hi-lo > l.hi-l.lo || lo == l.lo+1 && !slices.Contains(title.cells[lo:hi], "")) {
			l.widen(title)
		}
		break
	}
	return again.err()
}

func (l *layout) widen(r *record) {
	if lo, hi := r.filled(); hi > 0 {
		l.lo = min(l.lo, lo)
		l.hi = max(l.hi, min(hi, len(l.sample.cells)))
	}
}

// findHeader takes the top row of the last block of names. Rows of units may follow it.
func (l *layout) findHeader() {
	inBlock := false
	for _, r := range l.titles {
		names := l.namesIn(r)
		switch {
		case r.isEmpty():
			inBlock = false
		case names == nil || r.count(isNumber) > 0:
		case !inBlock:
			l.header = r
			l.labelled = names[l.lo] == ""
			inBlock = true
		case names[l.lo] != "":
			l.labelled = false
		}
	}
}

// namesIn gives a name for each cell of a row, if r has one for every column but perhaps the first.
func (l *layout) namesIn(r *record) []string {
	names := l.aligned(r)
	if len(names) < l.hi || r.flawed || slices.ContainsFunc(names[l.hi:], func(name string) bool { return name != "" }) {
		return nil
	}
	needed := names[min(l.lo+1, l.hi-1):l.hi]
	if slices.Contains(needed, "") || !slices.ContainsFunc(needed, func(name string) bool { return !isMissing(name) }) {
		return nil
	}
	return names
}

// aligned gives the cells of a title, with the one that R leaves out above its row labels.
func (l *layout) aligned(r *record) []string {
	s := l.sample
	// A writer that quotes every cell, or a decimal comma, has not marked a label by it.
	quotedLabel := strings.HasPrefix(strings.TrimSpace(s.text), `"`) && strings.Count(s.text, `"`) < 2*len(s.cells) &&
		(!isNumber(s.cells[0]) || !isFraction(s.cells[0]))
	if quotedLabel && len(r.cells) > 0 && len(r.cells) == len(s.cells)-1 {
		return slices.Concat([]string{""}, r.cells)
	}
	return r.cells
}

// findRowsWithGaps moves the first row up to one that has too few numbers to look like data.
func (l *layout) findRowsWithGaps() {
	for i, r := range l.titles {
		if r.isEmpty() || l.header != nil && r.line <= l.header.line {
			continue
		}
		if l.isRowWithGaps(r) {
			l.first, l.titles = r, l.titles[:i]
			return
		}
	}
}

func (l *layout) isRowWithGaps(r *record) bool {
	_, hi := r.filled()
	fits := len(r.cells) >= l.hi && hi <= l.hi
	var text, values, words int
	for i, cell := range r.cells {
		switch {
		case cell == "":
		case l.holdsText(i):
			text++
		case isWord(cell):
			words++
		default:
			values++
		}
	}
	if text > 0 && l.header != nil {
		return fits || values > 0
	}
	if words > 0 {
		// Beside a missing value, a spreadsheet's error is no title.
		return fits && words == r.count(spreadsheetError.MatchString) && !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.HasPrefix(cell, "##") })
	}
	return fits && (values > 0 || text == 0)
}

// holdsText reports whether a column is not expected to hold numbers.
func (l *layout) holdsText(i int) bool {
	cell := l.sample.cell(i)
	return l.labelled && i == l.lo || isWord(cell) || l.Columns != nil && cell == "" && i >= l.lo && i < l.hi
}
