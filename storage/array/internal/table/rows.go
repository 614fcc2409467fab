package table

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// rowReader takes the values of a table whose layout is known.
type rowReader struct {
	*layout
	result       Result
	marks        decimalMarks
	onlyIntegers bool // below the first row; followed only if that is counting

	// The rows of only separators since the last row of data. They count only if another follows.
	empty     int
	emptyLine int64
}

func (l *layout) readRows() (Result, error) {
	p := rowReader{layout: l, onlyIntegers: true}
	p.result = Result{Columns: int64(len(l.picked)), Warning: l.warning, Revised: l.labelled}
	for r := range l.scanner.rows(l.separator, l.first.line) {
		if err := p.readRow(r); err != nil {
			return Result{}, err
		}
	}
	if err := l.scanner.err(); err != nil {
		return Result{}, err
	}
	if err := p.marks.check(); err != nil {
		return Result{}, err
	}
	err := l.judgeCounting(&p.result, p.onlyIntegers)
	return p.result, err
}

func (p *rowReader) readRow(r *record) error {
	if r.isEmpty() {
		if p.empty == 0 {
			p.emptyLine = r.line
		}
		p.empty++
		return nil
	}
	if err := p.settleEmptyRows(); err != nil {
		return err
	}
	if r.flawed {
		return errorAt(r.line, len(r.cells)-1, "the cell starts with a quote, but does not end with one; close it, and double any quote within it")
	}
	for _, i := range p.picked {
		if i >= len(r.cells) {
			break
		}
		if err := p.readCell(r, i); err != nil {
			return err
		}
	}
	if p.counting && p.onlyIntegers {
		p.onlyIntegers = !slices.ContainsFunc(r.cells, func(cell string) bool { return isFraction(cell) || isWord(cell) })
	}
	p.noteTotal(r)
	p.result.Rows++
	return p.checkLength(r)
}

// totals are what spreadsheets and pandas call a row that sums up the others.
var totals = []string{"Total", "total", "TOTAL", "Totals", "Grand Total", "Sum", "sum", "SUM", "All", "Mean", "Average"}

// noteTotal warns of such a row, which passes for data where its label is not read.
func (p *rowReader) noteTotal(r *record) {
	if p.result.Rows > 0 && p.result.Warning == "" && slices.Contains(totals, r.cell(p.lo)) {
		p.result.Warning = fmt.Sprintf("line %d, column %d: the row %q is read as data; if it sums up the others, leave it out with slice",
			r.line, p.lo+1, r.cells[p.lo])
	}
}

func (p *rowReader) checkLength(r *record) error {
	need := p.hi
	if p.Columns != nil {
		need = max(need, slices.Max(p.picked)+1)
	}
	_, hi := r.filled()
	if len(r.cells) >= need && hi <= p.hi {
		return nil
	}
	advice := "write nan for each missing value"
	if p.header == nil && p.result.Rows <= 2 && p.Header == "" {
		advice += ", or say header = true if the first row names the columns"
	}
	return errorAt(r.line, min(len(r.cells), p.hi), "the row ends at column %d, but line %d at column %d; %s; a title or remark must start with #",
		max(hi, min(len(r.cells), need)), p.sample.line, need, advice)
}

func (p *rowReader) settleEmptyRows() error {
	count := p.empty
	p.empty = 0
	switch {
	case count == 0 || p.EmptyRows == SkipEmpty:
		return nil
	case p.EmptyRows == "":
		return errorAt(p.emptyLine, p.lo, `the row has only separators; say empty_rows = "nan" if its values are missing, or empty_rows = "skip" if it is a gap`)
	}
	for range count {
		for _, i := range p.picked {
			if err := p.storeMissing(p.emptyLine, i); err != nil {
				return err
			}
		}
		p.result.Rows++
	}
	return nil
}

func (p *rowReader) readCell(r *record, i int) error {
	cell := r.cells[i]
	if cell == "" && i == len(r.cells)-1 {
		cell = r.remark // it stands where a value should, as #ff0000 may
	}
	if isMissing(cell) {
		// The first revision took such a row for a title, or for a blank line.
		p.result.Revised = p.result.Revised || p.result.Rows == 0 || len(r.cells) == 1
		return p.storeMissing(r.line, i)
	}
	err := p.Store(cell)
	switch {
	case err == nil && strings.Contains(cell, "#"): // 1.#INF, which the first revision cut at the #
		p.result.Revised = true
		return nil
	case err == nil:
		return p.marks.note(sighting{r.line, i, cell})
	case errors.Is(err, strconv.ErrSyntax):
		return p.wordError(r, i, cell)
	}
	return errorAt(r.line, i, "%w", err)
}

func (p *rowReader) storeMissing(line int64, i int) error {
	if !p.Float {
		return errorAt(line, i, `%s has no value here, and an integer type has no NaN; fill it in, or read the table with type = "f64"`, p.describe(i))
	}
	return p.Store("nan")
}

// wordError says what to do about a cell that is not a number.
func (p *rowReader) wordError(r *record, i int, cell string) error {
	switch {
	case groupedNumber.MatchString(cell):
		return errorAt(r.line, i, "%s has thousands separators; save the table without them", Excerpt(cell))
	case spreadsheetError.MatchString(cell):
		return errorAt(r.line, i, "%s is a spreadsheet's error; fix it there, or write nan for a missing value", Excerpt(cell))
	case strings.Contains(cell[1:], "#") && isNumber(cell[:strings.IndexByte(cell, '#')]):
		return errorAt(r.line, i, "%s is not a number; write nan or inf if it stands for one, or put a space before the # of a remark", Excerpt(cell))
	case p.result.Rows == 0 && p.header == nil && isNumber(p.sample.cell(i)):
		return errorAt(r.line, i, "%s is not a number, but the line looks like data; write nan for a missing value, "+
			"say header = true if the line names the columns, or start it with # if it is a title", Excerpt(cell))
	case isNumber(p.sample.cell(i)):
		return errorAt(r.line, i, "%s is not a number; correct it, write nan for a missing value, or start a line that is not data with #; "+
			"if %s is not wanted, pick the others with %s", Excerpt(cell), p.describe(i), p.suggestColumns(r))
	}
	return errorAt(r.line, i, "%s holds text, dates or truth values, such as %s; pick those that hold numbers with %s",
		p.describe(i), Excerpt(cell), p.suggestColumns(r))
}
