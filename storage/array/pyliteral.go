package array

import (
	"fmt"
	"strconv"
	"strings"
)

// pyScanner reads the Python literals that make up an .npy header. The first error sticks, and
// ends the input.
type pyScanner struct {
	rest    string
	err     error
	members int // of all structured types so far, to bound the work
}

func (s *pyScanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.rest = ""
}

func (s *pyScanner) failWanting(what string) {
	s.fail(fmt.Errorf("its header is damaged: expected %s at %s", what, excerpt(s.rest)))
}

// sees reports whether token comes next.
func (s *pyScanner) sees(token string) bool {
	for s.rest != "" && s.rest[0] <= ' ' {
		s.rest = s.rest[1:]
	}
	return strings.HasPrefix(s.rest, token)
}

// takes passes over token if it comes next.
func (s *pyScanner) takes(token string) bool {
	if !s.sees(token) {
		return false
	}
	s.rest = s.rest[len(token):]
	return true
}

func (s *pyScanner) need(token string) {
	if !s.takes(token) {
		s.failWanting(token)
	}
}

// items calls item for each entry of a dictionary, list or tuple.
func (s *pyScanner) items(opening, closing string, item func()) {
	s.need(opening)
	for s.err == nil && !s.takes(closing) {
		item()
		if !s.takes(",") {
			s.need(closing)
			return
		}
	}
}

// quoted returns a string as it is written, with its quotes and escapes.
func (s *pyScanner) quoted() string {
	s.takes("u") // Python 2
	if s.sees("'") || s.sees(`"`) {
		for i := 1; i < len(s.rest); i++ {
			switch s.rest[i] {
			case '\\':
				i++
			case s.rest[0]:
				literal := s.rest[:i+1]
				s.rest = s.rest[i+1:]
				return literal
			}
		}
	}
	s.failWanting("a string")
	return "''"
}

func unquote(literal string) string { return literal[1 : len(literal)-1] }

func (s *pyScanner) boolean() bool {
	if s.takes("True") {
		return true
	}
	s.need("False")
	return false
}

func (s *pyScanner) shape() []int64 {
	shape := make([]int64, 0, 4)
	s.items("(", ")", func() {
		after := strings.TrimLeft(s.rest, "0123456789")
		axis, err := strconv.ParseInt(s.rest[:len(s.rest)-len(after)], 10, 64)
		switch {
		case err != nil:
			s.failWanting("the length of an axis")
		case len(shape) == maxAxes:
			s.fail(errTooManyAxes)
		default:
			s.rest = strings.TrimPrefix(after, "L") // Python 2
			shape = append(shape, axis)
		}
	})
	return shape
}
