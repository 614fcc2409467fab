package array

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const maxTitleLines = 10_000

// table is the layout of a text file, as its first row of numbers shows it.
type table struct {
	file            io.ReaderAt
	size            int64
	elem            Type
	separator       byte
	firstLine       int64
	indent, columns int
}

// openText parses the whole file, since only that gives the number of rows. Reading parses it again.
func openText(file io.ReaderAt, size int64, o ReadOptions) (stored, error) {
	t := &table{file: file, size: size, elem: o.Type}
	if err := t.findFirstRow(); err != nil {
		return stored{}, err
	}
	if err := t.settleLoneComma(o.Shape); err != nil {
		return stored{}, err
	}
	if err := cmp.Or(t.checkSpacedThousands(o.Shape), t.checkTitles()); err != nil {
		return stored{}, err
	}
	var count int64
	for rows := t.rows(); ; count++ {
		if _, err := rows.next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return stored{}, err
		}
	}
	h := Header{Type: t.elem, Shape: []int64{count}}
	if t.columns > 1 {
		h.Shape = append(h.Shape, int64(t.columns))
	}
	return streamed(h, t.rows().next), nil
}

// findFirstRow looks for a line that some separator splits into nothing but numbers.
func (t *table) findFirstRow() error {
	var r row
	lines := scanLines(t.file, t.size)
	for lines.next() {
		if lines.number > maxTitleLines {
			return fmt.Errorf("none of its first %d lines is a row of numbers only", maxTitleLines)
		}
		if strings.Contains(lines.text, "\x00") {
			return fmt.Errorf("line %d has a zero byte; save the table as UTF-8 text", lines.number)
		}
		for _, separator := range []byte{';', '|', '\t', ',', blanks} {
			if separator != blanks && strings.IndexByte(lines.text, separator) < 0 {
				continue
			}
			r.split(lines.text, separator)
			if len(r.cells) > 0 && !slices.ContainsFunc(r.cells, func(c string) bool { return c != "" && !isNumber(c) }) {
				t.separator, t.firstLine, t.indent, t.columns = separator, lines.number, r.indent, len(r.cells)
				return nil
			}
		}
	}
	if err := lines.err(); err != nil {
		return err
	}
	return errors.New("no line is a row of numbers only; remove any column of names, dates or units, and any thousands separators")
}

// settleLoneComma decides whether lines such as 1,5 hold two integers or one number with a decimal comma.
func (t *table) settleLoneComma(shape []int64) error {
	if t.separator != ',' || t.columns != 2 || t.indent != 0 {
		return nil
	}
	var rows int64
	var example string
	var header row
	leadingZero := false
	lines := scanLines(t.file, t.size)
	for lines.next() {
		line := strings.TrimSpace(lines.text)
		if line == "" {
			continue
		}
		if lines.number < t.firstLine {
			header.split(line, ',')
			continue
		}
		whole, fraction, hasComma := strings.Cut(strings.TrimLeft(line, "+-−"), ",")
		digits, _, _ := strings.Cut(strings.ToLower(fraction), "e")
		if hasComma && line != "," && (!isDigits(whole) || !isDigits(digits) || strings.Contains(line, ".")) {
			return nil
		}
		if rows++; rows == 1 {
			example = line
		}
		leadingZero = leadingZero || len(digits) > 1 && digits[0] == '0'
	}
	switch {
	case lines.err() != nil:
		return lines.err()
	case len(shape) > 0 && sameButForOnes(shape, []int64{rows}):
		t.separator, t.columns = ';', 1
		return nil
	case len(shape) > 0, !leadingZero && (len(header.cells) == 2 || !t.elem.IsFloat()):
		return nil
	}
	return fmt.Errorf("line %d: the comma in %s may part two columns or be a decimal comma; say which with shape = [%d, 2] or shape = [%[3]d]",
		t.firstLine, excerpt(example), rows)
}

// checkSpacedThousands refuses lines such as 1 500, where a leading zero, or a header that does not
// match the columns, suggests that each is one number.
func (t *table) checkSpacedThousands(shape []int64) error {
	if t.separator != blanks || t.columns == 1 || len(shape) > 0 {
		return nil
	}
	var example string
	suspect := false
	lines := scanLines(t.file, t.size)
	for lines.next() {
		switch line := strings.TrimSpace(lines.text); {
		case line == "":
		case lines.number < t.firstLine:
			suspect = len(strings.Fields(line)) != t.columns
		case !spacedNumber.MatchString(line):
			return nil
		default:
			example, suspect = cmp.Or(example, line), suspect || strings.Contains(line, " 0")
		}
	}
	if !suspect {
		return lines.err()
	}
	return fmt.Errorf("line %d: the space in %s may part columns or thousands; save the table with no thousands separators, or give its shape",
		t.firstLine, excerpt(example))
}

// checkTitles makes sure that no line above the first row of numbers is a row of data with a bad cell.
func (t *table) checkTitles() error {
	var r row
	var headerStart, headerEnd int
	separator := t.separator
	if t.columns == 1 && separator == blanks {
		separator = '\n' // the whole line is the cell
	}
	lines := scanLines(t.file, t.size)
	for lines.next() && lines.number < t.firstLine {
		if t.isLoneHole(lines.text) {
			return holeError(lines.number, 0)
		}
		if r.split(lines.text, separator); len(r.cells) > 0 {
			headerStart, headerEnd = r.indent, r.indent+len(r.cells)
		}
		var numbers, broken int
		var word string
		for _, cell := range r.cells {
			switch {
			case isNumber(cell):
				numbers++
				continue
			case brokenNumber.MatchString(cell):
				broken++
			}
			if word == "" {
				word = cell
			}
		}
		if len(r.cells) == t.columns && (numbers > 0 || broken == t.columns) || 2*numbers > len(r.cells) {
			return fmt.Errorf("line %d looks like data, but %s is not a number; if the line is a title or header, start it with #",
				lines.number, excerpt(word))
		}
	}
	// Empty cells at the ends of a row are a margin, unless the header names them.
	if t.separator != blanks && headerEnd-headerStart > t.columns && headerEnd <= 1+strings.Count(lines.text, string(t.separator)) {
		if headerStart < t.indent {
			return holeError(t.firstLine, headerStart)
		}
		return holeError(t.firstLine, t.indent+t.columns)
	}
	return lines.err()
}

// isLoneHole spots the way that CSV writers tell an empty cell from an empty row when there is one column.
func (t *table) isLoneHole(line string) bool { return t.columns == 1 && line == `""` }

// rowScanner parses the rows of a table, one at a time.
type rowScanner struct {
	*table
	lines  *lineScanner
	row    row
	values []byte

	point, comma  sighting // the first number with each decimal mark
	commaIsProven bool     // one number has a comma that cannot be a thousands separator
}

type sighting struct {
	line int64
	cell string
}

func (t *table) rows() *rowScanner { return &rowScanner{table: t, lines: scanLines(t.file, t.size)} }

// next returns the values of the next row, or io.EOF.
func (s *rowScanner) next() ([]byte, error) {
	for s.lines.next() {
		if s.lines.number < s.firstLine {
			continue
		}
		if s.isLoneHole(s.lines.text) {
			return nil, holeError(s.lines.number, 0)
		}
		if s.row.split(s.lines.text, s.separator); len(s.row.cells) > 0 {
			err := s.parseRow()
			return s.values, err
		}
	}
	if err := s.lines.err(); err != nil {
		return nil, err
	}
	if s.comma.line != 0 && !s.commaIsProven {
		return nil, fmt.Errorf("line %d: the comma in %s may be a decimal comma or a thousands separator; save the table with decimal points and no thousands separators",
			s.comma.line, excerpt(s.comma.cell))
	}
	return nil, io.EOF
}

func (s *rowScanner) parseRow() error {
	line, size := s.lines.number, s.elem.Size()
	switch {
	case s.row.indent > s.indent:
		return holeError(line, s.indent)
	case s.row.indent < s.indent:
		return holeError(s.firstLine, s.row.indent)
	}
	s.values = slices.Grow(s.values[:0], len(s.row.cells)*size)[:len(s.row.cells)*size]
	for i, cell := range s.row.cells {
		if cell == "" {
			return holeError(line, s.indent+i)
		}
		err := parseCell(s.values[i*size:], s.elem, cell)
		if err == nil {
			err = s.noteDecimalMark(sighting{line, cell})
		}
		if err != nil {
			return fmt.Errorf("line %d, column %d: %w", line, s.indent+i+1, err)
		}
	}
	if len(s.row.cells) != s.columns {
		return fmt.Errorf("line %d has %d values, but line %d has %d; make every row as long, or start a line that is not data with #",
			line, len(s.row.cells), s.firstLine, s.columns)
	}
	return nil
}

func holeError(line int64, column int) error {
	return fmt.Errorf("line %d, column %d is empty; write nan for a missing value", line, column+1)
}

// noteDecimalMark refuses a table with both marks, since one of them must then group thousands.
func (s *rowScanner) noteDecimalMark(here sighting) error {
	mark, other := &s.point, s.comma
	switch {
	case strings.Contains(here.cell, ","):
		mark, other = &s.comma, s.point
		s.commaIsProven = s.commaIsProven || !commaMayGroup(here.cell)
	case !strings.Contains(here.cell, "."):
		return nil
	}
	if other.line != 0 {
		return fmt.Errorf("%s and %s on line %d mix commas and points; use one decimal mark and no thousands separators",
			excerpt(here.cell), excerpt(other.cell), other.line)
	}
	if mark.line == 0 {
		*mark = here
	}
	return nil
}
