package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes bounds a line, and all the lines that are looked at to find a table's layout.
const MaxLineBytes = 64 << 20

// lines gives the lines of a text file, and keeps those that were only peeked at.
type lines struct {
	source *bufio.Scanner
	ahead  []string
	held   int   // bytes in ahead
	taken  int64 // lines before those
}

func newLines(file io.ReaderAt, size int64) lines {
	buffered := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, 64<<10)))
	source := bufio.NewScanner(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)))
	source.Buffer(nil, MaxLineBytes)
	searched := 0 // so that a long line is not searched again each time more of it arrives
	source.Split(func(data []byte, atEOF bool) (int, []byte, error) {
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
	return lines{source: source}
}

// peek gives the line that is i after the next one, unless the file or the room for lines ends first.
func (l *lines) peek(i int) (string, bool) {
	for i >= len(l.ahead) {
		if l.held > MaxLineBytes || l.source.Err() != nil || !l.source.Scan() {
			return "", false
		}
		line := strings.TrimSuffix(l.source.Text(), "\x1a") // the end mark of DOS
		l.ahead = append(l.ahead, line)
		l.held += len(line)
	}
	return l.ahead[i], true
}

// take moves past n lines that have been peeked at.
func (l *lines) take(n int) {
	for _, line := range l.ahead[:n] {
		l.held -= len(line)
	}
	l.taken += int64(n)
	if n == len(l.ahead) {
		l.ahead = l.ahead[:0]
	} else {
		l.ahead = l.ahead[n:]
	}
}

func (l *lines) err() error {
	if errors.Is(l.source.Err(), bufio.ErrTooLong) {
		return errorAt(l.taken+int64(len(l.ahead))+1, 0, "the line is longer than the limit of %d MiB", MaxLineBytes>>20)
	}
	return l.source.Err()
}
