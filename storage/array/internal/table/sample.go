package table

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxTitleLines = 10_000
	enoughRows    = 200 // to tell which separator a table with text has
)

// findSample finds a row that is surely data, from that line on, and with it the separator.
func (l *layout) findSample(from int64) error {
	if err := l.findPlainRow(from); err != nil {
		return err
	}
	// Where text is expected, a lone number may be a total or a year.
	if l.sample == nil || l.Columns != nil && len(l.sample.cells) == 1 {
		l.findCommonRow(from)
	}
	switch {
	case l.sample != nil:
		return nil
	case l.scanner.err() != nil:
		return l.scanner.err()
	case len(l.scanner.ahead) >= maxTitleLines:
		return errorAt(from, 0, "none of the first %d lines is a row of numbers", maxTitleLines)
	}
	return errorAt(from, 0, "no line from here on is a row of numbers; only columns of numbers can be read")
}

// findPlainRow looks for the first line that some separator splits into nothing but numbers.
func (l *layout) findPlainRow(from int64) error {
	var r record
	for i := int(from - 1); i < maxTitleLines; {
		line, ok := l.scanner.peek(i)
		if !ok {
			break
		}
		span := 1
		for _, separator := range separators {
			if separator != blanks && strings.IndexByte(line, separator) < 0 {
				continue
			}
			l.scanner.recordAt(&r, i, separator)
			if strings.Contains(r.text, "\x00") {
				return errorAt(r.line, 0, "the line has a zero byte; save the table as UTF-8 text")
			}
			if r.isPlain() && (separator == blanks || strings.IndexByte(r.text, separator) >= 0) {
				r.cells = slices.Clone(r.cells)
				l.separator, l.sample = separator, &r
				return nil
			}
			span = max(span, r.span)
		}
		i += span
	}
	return nil
}

func (r *record) isPlain() bool {
	_, hi := r.filled()
	return hi > 0 && !r.flawed && !slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" && !isNumber(cell) })
}

// A tally counts the rows that have one width under one separator.
type tally struct {
	header        int // 1 if a row of words comes first
	rows, numbers int
	best          *record // the first with the most numbers
	most          int
}

func (t *tally) add(r *record) {
	numbers := r.count(isNumber)
	if numbers == 0 && !slices.ContainsFunc(r.cells, isBroken) {
		if t.rows == 0 {
			t.header = 1
		}
		return
	}
	t.rows++
	t.numbers += numbers
	if t.best == nil || numbers > t.most {
		t.best, t.most = r, numbers
	}
}

func (t *tally) beats(other *tally) bool {
	return t.rows > 0 && cmp.Or(
		cmp.Compare(min(t.numbers, 1), min(other.numbers, 1)),
		cmp.Compare(t.rows+t.header, other.rows+other.header),
		cmp.Compare(t.numbers, other.numbers)) > 0
}

// findCommonRow is for tables in which every row has text or a missing value. It takes the separator
// and the width that most rows agree on.
func (l *layout) findCommonRow(from int64) {
	var best tally
	for _, separator := range separators {
		byWidth := map[int]*tally{}
		for r := range l.scanner.head(separator, from, maxTitleLines+1) {
			if r.isEmpty() || r.flawed || len(r.cells) == 1 && separator != blanks {
				continue
			}
			t := cmp.Or(byWidth[len(r.cells)], new(tally))
			byWidth[len(r.cells)] = t
			t.add(r)
			if t.beats(&best) {
				best = *t
				l.separator, l.sample = separator, t.best
			}
			if t.rows == enoughRows {
				break
			}
		}
	}
}
