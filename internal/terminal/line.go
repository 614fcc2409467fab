package terminal

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Colours, as their codes in an escape sequence.
const (
	plain  = "0"
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// line is one coloured row of a terminal. What does not fit is cut off, with an ellipsis.
type line struct {
	strings.Builder
	room int // columns left
}

func (l *line) add(colour, text string) {
	text = oneLine(text)
	if text == "" || l.room <= 0 {
		return
	}
	l.WriteString("\x1b[" + colour + "m" + shorten(text, l.room) + "\x1b[0m")
	l.room -= columns(text)
}

func shorten(text string, room int) string {
	if columns(text) > room {
		return head(text, room-1) + "…"
	}
	return text
}

func columnsOf(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

func columns(text string) (n int) {
	for _, r := range text {
		n += columnsOf(r)
	}
	return n
}

// head is as much of the text's start as fits.
func head(text string, room int) string {
	for i, r := range text {
		room -= columnsOf(r)
		if room < 0 {
			return text[:i]
		}
	}
	return text
}

// cell pads a name, or shortens it in the middle: ids and submissions often differ only at the end.
func cell(name string, room int) string {
	name = oneLine(name)
	if columns(name) > room {
		tail := name[len(head(name, columns(name)-room/2+1)):]
		name = head(name, room-1-columns(tail)) + "…" + tail
	}
	return name + strings.Repeat(" ", max(room-columns(name), 0))
}
