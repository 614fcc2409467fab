package table

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// This file deals with the commas and spaces that may be separators, or marks within one number.

var groupedBy = map[byte]*regexp.Regexp{
	blanks: regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}( \d{3})*([.,]\d+)?$`),
	',':    regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}(,\d{3})*(\.\d+)?$`),
}

// picksPastFirst is true if the user has said that there are several columns.
func (l *layout) picksPastFirst() bool {
	return len(l.Columns) > 1 || len(l.Columns) == 1 && l.Columns[0].Index > 0
}

// settleLoneComma decides whether lines such as 1,5 hold two integers or one number with a decimal comma.
func (l *layout) settleLoneComma() error {
	if lo, hi := l.sample.filled(); l.separator != ',' || lo != 0 || hi != 2 || l.picksPastFirst() {
		return nil
	}
	var rows int64
	twoNames, leadingZero := false, false
	again := l.rescan()
	for r := range again.rows(',', 1) {
		line := strings.TrimSpace(r.text)
		switch {
		case r.isEmpty():
			continue
		case len(r.cells) == 1 && isMissing(r.cells[0]):
			rows++
			continue
		case r.line < l.sample.line:
			lo, hi := r.filled()
			twoNames = hi-lo == 2 || hi == 2 && len(r.cells) == 2
			continue
		}
		whole, fraction, hasComma := strings.Cut(strings.TrimLeft(line, "+-−"), ",")
		digits, _, _ := strings.Cut(strings.ToLower(fraction), "e")
		if hasComma && (!isDigits(whole) || !isDigits(digits) || strings.Contains(line, ".")) {
			return nil
		}
		rows++
		leadingZero = leadingZero || len(digits) > 1 && digits[0] == '0'
	}
	longAxes := slices.DeleteFunc(slices.Clone(l.Shape), func(axis int64) bool { return axis == 1 })
	switch {
	case again.err() != nil:
		return again.err()
	case slices.Equal(longAxes, []int64{rows}), len(l.Shape) > 0 && len(longAxes) == 0 && rows == 1:
		l.separator = ';'
		l.sample.cells = []string{strings.TrimSpace(l.sample.text)}
		return nil
	case len(l.Shape) > 0, !leadingZero && (twoNames || !l.Float), l.Header == WithHeader && isCounting(l.sample.cells):
		return nil
	}
	return errorAt(l.sample.line, 0, "the comma in %s may part two columns or be a decimal comma; say which with shape = [%d, 2] or shape = [%[2]d]",
		Excerpt(strings.TrimSpace(l.sample.text)), rows)
}

// checkThousands refuses a table whose every line is like 1 500 or 1,500, where a group such as 000, or
// a header that does not match the columns, suggests that each is one number.
func (l *layout) checkThousands() error {
	grouped := groupedBy[l.separator]
	if grouped == nil || len(l.sample.cells) == 1 || len(l.Shape) > 0 || l.picksPastFirst() || !grouped.MatchString(strings.TrimSpace(l.sample.text)) {
		return nil
	}
	suspect := false
	again := l.rescan()
	for r := range again.rows(l.separator, 1) {
		switch line := strings.TrimSpace(r.text); {
		case r.isEmpty():
		case r.line < l.sample.line && l.separator == blanks:
			suspect = len(r.cells) != len(l.sample.cells) && len(strings.Fields(line)) != len(l.sample.cells)
		case r.line < l.sample.line:
			suspect = len(r.cells) == 1
		case !grouped.MatchString(line):
			return nil
		default:
			suspect = suspect || strings.Contains(line, " 0")
		}
	}
	if !suspect {
		return again.err()
	}
	mark := "space"
	if l.separator == ',' {
		mark = "comma"
	}
	return errorAt(l.sample.line, 0, "the %s in %s may part columns or thousands; save the table with no thousands separators, or give its shape",
		mark, Excerpt(strings.TrimSpace(l.sample.text)))
}

// decimalMarks follows which marks a table's numbers have.
type decimalMarks struct {
	point, comma  sighting // the first number with each
	commaIsProven bool     // one number has a comma that cannot be a thousands separator
}

type sighting struct {
	line   int64
	column int
	cell   string
}

// note refuses a table with both marks, since one of them must then group thousands.
func (m *decimalMarks) note(here sighting) error {
	mark, other := &m.point, m.comma
	switch {
	case strings.Contains(here.cell, ","):
		mark, other = &m.comma, m.point
		m.commaIsProven = m.commaIsProven || !commaMayGroup(here.cell)
	case !strings.Contains(here.cell, "."):
		return nil
	}
	if other.line != 0 {
		return errorAt(here.line, here.column, "%s and %s on line %d mix commas and points; use one decimal mark and no thousands separators",
			Excerpt(here.cell), Excerpt(other.cell), other.line)
	}
	*mark = cmp.Or(*mark, here)
	return nil
}

// check is for the end of the table.
func (m *decimalMarks) check() error {
	if m.comma.line == 0 || m.commaIsProven {
		return nil
	}
	return errorAt(m.comma.line, m.comma.column,
		"the comma in %s may be a decimal comma or a thousands separator; save the table with decimal points and no thousands separators", Excerpt(m.comma.cell))
}
