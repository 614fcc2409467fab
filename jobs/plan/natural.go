package plan

import (
	"cmp"
	"strings"
)

// naturalOrder compares runs of digits by their value, so that f2 comes before f10.
func naturalOrder(a, b string) int {
	common := 0
	for common < len(a) && common < len(b) && a[common] == b[common] {
		common++
	}
	// Most names differ first in numbers of one width.
	if width := countDigits(a[common:]); width > 0 && width == countDigits(b[common:]) {
		return cmp.Compare(a[common], b[common])
	}
	for common > 0 && isDigit(a[common-1]) {
		common--
	}
	x, y := a[common:], b[common:]
	for x != "" && y != "" {
		order := cmp.Compare(x[0], y[0])
		if isDigit(x[0]) && isDigit(y[0]) {
			var m, n string
			m, x = cutNumber(x)
			n, y = cutNumber(y)
			order = cmp.Or(cmp.Compare(len(m), len(n)), strings.Compare(m, n))
		} else {
			x, y = x[1:], y[1:]
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(a, b))
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutNumber splits off the leading digits, without their leading zeros.
func cutNumber(s string) (digits, rest string) {
	start := 0
	for start < len(s) && s[start] == '0' {
		start++
	}
	end := start + countDigits(s[start:])
	return s[start:end], s[end:]
}

func countDigits(s string) (n int) {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}
