// Package jsonstring turns any bytes into a JSON string and back, and loses none.
package jsonstring

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Append appends text in quotes. A byte that is not UTF-8 becomes a lone surrogate, \udc80 to
// \udcff, which is how Python holds it in a file's name.
func Append(dst []byte, text string) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); {
		c, size := rune(text[i]), 1
		if c >= utf8.RuneSelf {
			c, size = utf8.DecodeRuneInString(text[i:])
		}
		switch {
		case c == '"' || c == '\\':
			dst = append(append(dst, text[copied:i]...), '\\')
			copied = i
		case c == utf8.RuneError && size == 1:
			dst = fmt.Appendf(append(dst, text[copied:i]...), `\udc%02x`, text[i])
			copied = i + size
		case c < ' ' || c == '\u0085' || c == '\u2028' || c == '\u2029': // Python's splitlines breaks at these too
			dst = fmt.Appendf(append(dst, text[copied:i]...), `\u%04x`, c)
			copied = i + size
		}
		i += size
	}
	return append(append(dst, text[copied:]...), '"')
}

// escape matches one escape, so that the second backslash of a pair starts none.
var escape = regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\u....|\\.`)

// Parse undoes Append. It gives "" for what is no JSON string.
func Parse(quoted []byte) string {
	if !json.Valid(quoted) || quoted[0] != '"' {
		return ""
	}
	return escape.ReplaceAllStringFunc(string(quoted[1:len(quoted)-1]), func(code string) (text string) {
		if lone, err := strconv.ParseUint(strings.TrimPrefix(code, `\udc`), 16, 8); err == nil {
			return string([]byte{byte(lone)})
		}
		_ = json.Unmarshal([]byte(`"`+code+`"`), &text) // it is valid
		return text
	})
}
