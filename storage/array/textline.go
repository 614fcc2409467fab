package array

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineBytes = 64 << 20

// lineScanner gives the lines of a text file without their comments.
type lineScanner struct {
	scanner *bufio.Scanner
	number  int64
	text    string
}

func scanLines(file io.ReaderAt, size int64) *lineScanner {
	text := transform.NewReader(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, 64<<10))), unicode.BOMOverride(transform.Nop))
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxLineBytes)
	searched := 0 // so that a long line is not searched again each time more of it arrives
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexAny(data[searched:], "\r\n"); i >= 0 {
			end = searched + i
		}
		if len(data) == 0 || !atEOF && (end == len(data) || end == len(data)-1 && data[end] == '\r') {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			return end + 2, data[:end], nil
		}
		return min(end+1, len(data)), data[:end], nil
	})
	return &lineScanner{scanner: scanner}
}

// spreadsheetError matches cells such as #N/A and #DIV/0!, which are holes and not comments.
var spreadsheetError = regexp.MustCompile(`^#(N/A|NV\b|[A-Z/0]+[!?]|#+\s*($|[,;\t]))`)

func (l *lineScanner) next() bool {
	if !l.scanner.Scan() {
		return false
	}
	l.number++
	l.text = strings.TrimSuffix(l.scanner.Text(), "\x1a") // the end mark of DOS
	if i := strings.IndexByte(l.text, '#'); i >= 0 && (strings.Trim(l.text, "# ") == "" || !spreadsheetError.MatchString(l.text[i:])) {
		l.text = l.text[:i]
	}
	return true
}

func (l *lineScanner) err() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %d MiB", l.number+1, maxLineBytes>>20)
	}
	return l.scanner.Err()
}

// blanks is the separator that stands for any run of white space.
const blanks = ' '

// A row is the cells of a line, from its first filled one to its last.
type row struct {
	indent int // empty cells before them
	cells  []string
}

// split reads a line into r, reusing its memory. Cells lose their quotes and outer spaces.
func (r *row) split(line string, separator byte) {
	r.indent, r.cells = 0, r.cells[:0]
	add := func(cell string) {
		cell = strings.TrimSpace(cell)
		if len(cell) >= 2 && cell[0] == '"' && cell[len(cell)-1] == '"' {
			cell = strings.TrimSpace(cell[1 : len(cell)-1])
		}
		if cell == "" && len(r.cells) == 0 {
			r.indent++
		} else {
			r.cells = append(r.cells, cell)
		}
	}
	start, quoted := 0, false
	for i := range len(line) + 1 {
		switch {
		case i < len(line) && line[i] == '"':
			quoted = !quoted
		case i == len(line) || !quoted && (line[i] == separator || separator == blanks && line[i] == '\t'):
			if separator != blanks || i > start {
				add(line[start:i])
			}
			start = i + 1
		}
	}
	for len(r.cells) > 0 && r.cells[len(r.cells)-1] == "" {
		r.cells = r.cells[:len(r.cells)-1]
	}
}
