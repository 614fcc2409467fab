package jobs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// cFile is OpenCL C, split as the preprocessor sees it.
type cFile struct {
	name    string
	dir     string // searched first for its includes
	lines   []cLine
	numbers []int  // for inline code, the job file's line for each of its own
	guard   string // the macro of an include guard around all of it
	once    bool   // it has #pragma once
}

// cLine is one line, or several that a backslash or a comment joins.
type cLine struct {
	text      string // with its line breaks
	first     int    // counted from 0
	blank     bool
	directive string // the word after #
	rest      string // what follows that, without comments
}

var (
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	joint     = regexp.MustCompile(`^(\\|\?\?/)[ \t\f\v]*\n`)
	directive = regexp.MustCompile(`^(?:#|%:|\?\?=)[\s\v]*(\w*)(.*)`)
	guardTest = regexp.MustCompile(`^(?:ifndef |if !\s*defined[\s(]*)(\w+)[\s)]*$`)
)

func newCFile(name, dir, text string) (*cFile, error) {
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s holds zero bytes; save it as UTF-8 text", name)
	}
	// Files that were joined by hand have byte-order marks in the middle too.
	text = lineEnds.Replace(strings.ReplaceAll(text, "\ufeff", ""))
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	f := &cFile{name: name, dir: dir}
	for number := 0; text != ""; {
		length, code, ending := logicalLine(text)
		line := cLine{text: text[:length] + ending, first: number, blank: code == ""}
		if match := directive.FindStringSubmatch(code); match != nil {
			line.directive, line.rest = match[1], strings.TrimSpace(match[2])
		}
		if line.directive == "pragma" && line.rest == "once" {
			f.once, line = true, cLine{text: "\n", first: number, blank: true}
		}
		f.lines = append(f.lines, line)
		number += strings.Count(text[:length], "\n")
		text = text[length:]
	}
	f.guard = findGuard(f.lines)
	return f, nil
}

// logicalLine measures the first line of text, and returns its code without comments and joints.
// If the file ends first, ending is what keeps the line from running on into the next file.
func logicalLine(text string) (length int, code, ending string) {
	var kept []byte
	var quote byte
	inBlock, inLine, escaped := false, false, false
	var previous byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' || c == '?' {
			if skip := len(joint.FindString(text[i:])); skip > 0 {
				i += skip - 1
				continue
			}
		}
		switch {
		case inBlock:
			if previous == '*' && c == '/' {
				inBlock, c = false, 0
			}
		case c == '\n':
			return i + 1, strings.TrimSpace(string(kept)), ""
		case inLine:
		case quote != 0:
			if c == quote && !escaped {
				quote = 0
			}
			escaped, kept = c == '\\' && !escaped, append(kept, c)
		case previous == '/' && (c == '*' || c == '/'):
			inBlock, inLine, kept[len(kept)-1], c = c == '*', c == '/', ' ', 0
		default:
			if c == '"' || c == '\'' {
				quote = c
			}
			kept = append(kept, c)
		}
		previous = c
	}
	if ending = "\n"; inBlock {
		ending = "*/\n#error a comment is not closed\n"
	}
	return len(text), strings.TrimSpace(string(kept)), ending
}

func findGuard(lines []cLine) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l cLine) bool { return l.blank })
	if len(lines) < 3 || lines[1].directive != "define" {
		return ""
	}
	match := guardTest.FindStringSubmatch(lines[0].directive + " " + lines[0].rest)
	if defined, _ := splitMacro(lines[1].rest); match == nil || match[1] != defined {
		return ""
	}
	depth := 0
	for i, line := range lines {
		switch {
		case line.opens():
			depth++
		case line.directive == "endif":
			depth--
		}
		if depth == 1 && line.turns() || (depth == 0) != (i == len(lines)-1) {
			return ""
		}
	}
	return match[1]
}

func (l cLine) opens() bool { return strings.HasPrefix(l.directive, "if") }
func (l cLine) turns() bool { return l.directive == "else" || strings.HasPrefix(l.directive, "elif") }

func splitMacro(rest string) (name, value string) {
	if end := strings.IndexAny(rest, " \t(\"<"); end >= 0 {
		return rest[:end], strings.TrimSpace(rest[end:])
	}
	return rest, ""
}

// number gives the user's line number for a line counted from 0.
func (f *cFile) number(line int) int {
	if len(f.numbers) > 0 {
		return f.numbers[min(line, len(f.numbers)-1)]
	}
	return line + 1
}
