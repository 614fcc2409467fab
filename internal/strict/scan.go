package strict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// literal is a string value as it stands in the file, quotes included.
type literal struct {
	key, raw string
	line     int
}

// scan does two things that the TOML library does not: it refuses nesting that would take the
// library too long, and it notes where string values stand.
func scan(text string) ([]literal, error) {
	var found []literal
	var key string
	line, depth, dots, keyStart := 1, 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '#':
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case '"', '\'':
			raw := text[i : i+quotedLength(text[i:])]
			if key != "" {
				found = append(found, literal{key, raw, line})
			}
			key, line, i = "", line+strings.Count(raw, "\n"), i+len(raw)-1
		case '=':
			key, keyStart, dots = strings.Trim(text[keyStart:i], " \t\"'"), i+1, 0
		case '.':
			key, keyStart, dots = "", i+1, dots+1
		case '[', '{':
			key, keyStart, depth = "", i+1, depth+1
		case ']', '}':
			depth--
		case '\n':
			line++
			fallthrough
		case ',':
			key, keyStart, dots = "", i+1, 0
		}
		if depth > MaxDepth || dots >= MaxDepth {
			return nil, fmt.Errorf("%d: nested over the limit of %d levels", line, MaxDepth)
		}
	}
	return found, nil
}

// quotedLength measures the string that starts text.
func quotedLength(text string) int {
	quote := text[:1]
	if strings.HasPrefix(text, quote+quote+quote) {
		quote = text[:3]
	}
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote[0] == '"':
			i++
		case strings.HasPrefix(text[i:], quote):
			end := i + len(quote)
			for len(quote) == 3 && end < len(text) && text[end] == quote[0] {
				end++ // the text itself may end with quotes
			}
			return end
		}
	}
	return len(text)
}

// Lines gives, for each line of the string at key, the line of the file on which it starts.
// Equal strings are told apart by asking for them in the order of the file.
func (t *Table) Lines(key string) []int {
	for i, l := range t.doc.literals {
		if l.key != key {
			continue
		}
		var decoded map[string]string
		if _, err := toml.Decode("v = "+l.raw, &decoded); err == nil && decoded["v"] == t.String(key) {
			t.doc.literals = t.doc.literals[i+1:]
			return l.lines()
		}
	}
	return nil
}

func (l literal) lines() []int {
	lines, line := []int{l.line}, l.line
	if opening, _, ok := strings.Cut(l.raw, "\n"); ok && len(strings.TrimSuffix(opening, "\r")) == 3 {
		lines = nil // TOML drops a line break after the opening quotes
	}
	for i := 0; i < len(l.raw); i++ {
		rest := l.raw[i+1:]
		switch {
		case l.raw[i] == '\n':
			line++
			lines = append(lines, line)
		case l.raw[i] != '\\' || l.raw[0] != '"':
		case rest[0] == 'n':
			lines = append(lines, line)
		case slices.Contains([]byte(" \t\r\n"), rest[0]): // the backslash joins lines
			blank := rest[:len(rest)-len(strings.TrimLeft(rest, " \t\r\n"))]
			line, i = line+strings.Count(blank, "\n"), i+len(blank)
		default:
			i++
		}
	}
	return lines
}
