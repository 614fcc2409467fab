package table

import (
	"slices"
	"strconv"
	"strings"
)

const maxListed = 12 // columns in a message

func (l *layout) pickColumns() error {
	if l.Columns == nil {
		for i := l.lo; i < l.hi; i++ {
			l.picked = append(l.picked, i)
		}
		if l.labelled {
			l.picked = l.picked[1:]
		}
		return nil
	}
	line, names := l.findNames()
	for _, c := range l.Columns {
		i := c.Index
		if c.Name != "" {
			matches := matching(names, c.Name)
			if len(matches) != 1 {
				return l.nameError(line, names, c.Name, matches)
			}
			i = matches[0]
		}
		if last := len(l.sample.cells) - 1; i < 0 || i > last {
			return errorAt(l.sample.line, last, "the row ends here, but columns has %d; they count from 0 to %d", i, last)
		}
		l.picked = append(l.picked, i)
	}
	return nil
}

// findNames gives the line above the table that has most of the names asked for. It may be a remark,
// as NumPy's savetxt makes it.
func (l *layout) findNames() (line int64, names []string) {
	if l.header != nil {
		line, names = l.header.line, l.aligned(l.header)
	}
	for _, title := range slices.Backward(l.titles) {
		r := *title
		if len(r.cells) == 0 {
			l.scanner.split(&r, strings.TrimLeft(r.remark, "# "), l.titleSeparator())
		}
		cells := l.aligned(&r)
		_, hi := r.filled()
		if len(cells) >= l.hi && hi <= l.hi && (names == nil || l.countFound(cells) > l.countFound(names)) {
			line, names = r.line, slices.Clone(cells)
		}
	}
	return line, names
}

func (l *layout) countFound(names []string) (n int) {
	for _, c := range l.Columns {
		if c.Name != "" && matching(names, c.Name) != nil {
			n++
		}
	}
	return n
}

// matching lets the letter case decide only between names that differ in nothing else.
func matching(names []string, wanted string) []int {
	var exact, folded []int
	for i, name := range names {
		if name == wanted {
			exact = append(exact, i)
		} else if strings.EqualFold(name, wanted) {
			folded = append(folded, i)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

func (l *layout) nameError(line int64, names []string, wanted string, matches []int) error {
	switch {
	case names == nil:
		return errorAt(l.first.line, l.lo, "columns has %q, but no line above this one has a name for each column; "+
			"pick them by number, from 0, or say header = true if this line has the names", wanted)
	case matches != nil:
		return errorAt(line, matches[1], "a second column is called %q; pick one by number: %d or %d", wanted, matches[0], matches[1])
	}
	var quoted []string
	for _, name := range names {
		if name != "" {
			quoted = append(quoted, Excerpt(name))
		}
	}
	return errorAt(line, l.lo, "no column is called %q; the names are %s", wanted, list(quoted))
}

// describe names a column, for a message that has given its place.
func (l *layout) describe(i int) string {
	if l.header != nil {
		if names := l.aligned(l.header); i < len(names) && names[i] != "" {
			return "the column " + Excerpt(names[i])
		}
	}
	return "the column"
}

// suggestColumns lists those of the picked columns that have no word in r, as the key would.
func (l *layout) suggestColumns(r *record) string {
	var names, items []string
	if l.header != nil && l.hi <= 1000 { // matching each name with all would take long
		names = l.aligned(l.header)
	}
	for _, i := range l.picked {
		switch {
		case isWord(r.cell(i)):
		case i < len(names) && names[i] != "" && len(matching(names, names[i])) == 1:
			items = append(items, strconv.Quote(names[i]))
		default:
			items = append(items, strconv.Itoa(i))
		}
	}
	if items == nil {
		return "columns"
	}
	return "columns = [" + list(items) + "]"
}

func list(items []string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], "…")
	}
	return strings.Join(items, ", ")
}
