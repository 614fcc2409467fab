package array

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	// otherSpellings rewrites a decimal comma, a typeset minus and Fortran's exponent.
	otherSpellings = strings.NewReplacer(",", ".", "−", "-", "D", "e", "d", "e")
	// groupedNumber matches a number with thousands separators of any kind.
	groupedNumber = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}([,.'’_\x{a0}\x{202f}]\d{3})+([.,]\d+)?$`)
	// brokenNumber matches a cell that was meant as data: a number gone wrong, or a mark for a missing one.
	brokenNumber = regexp.MustCompile(`(?i)^([-+−(<>$€£]*\.?\p{Nd}.*|.*\s[-+]?\d+[.,]\d+|[-?]|#.*|n/?a|null|none|missing|true|false)$`)
	spacedNumber = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}( \d{3})*([.,]\d+)?$`)
)

// parseFloat returns an infinity, and an error, for a number that is out of range.
func parseFloat(cell string, bits int) (float64, error) {
	if strings.Contains(cell, "_") {
		return 0, strconv.ErrSyntax
	}
	v, err := strconv.ParseFloat(cell, bits)
	switch {
	case !errors.Is(err, strconv.ErrSyntax):
		return v, err
	case strings.EqualFold(cell, "-nan"): // as C prints it
		return math.NaN(), nil
	}
	return strconv.ParseFloat(otherSpellings.Replace(cell), bits)
}

// isNumber is also true of numbers that parseCell refuses with a better message than "not a number".
func isNumber(cell string) bool {
	_, err := parseFloat(cell, 64)
	return !errors.Is(err, strconv.ErrSyntax) || groupedNumber.MatchString(cell)
}

// commaMayGroup reports whether the comma of a number could be a thousands separator, as in 1,234.
func commaMayGroup(cell string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(cell, "+-−"), ",")
	return len(fraction) == 3 && isDigits(fraction) && isDigits(whole) && len(whole) <= 3 && whole[0] != '0'
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// parseCell stores the value of cell at the start of dst.
func parseCell(dst []byte, t Type, cell string) error {
	dst = dst[:t.Size()]
	if !t.IsFloat() {
		if v, err := strconv.ParseInt(cell, 10, 64); err == nil && convertFrom(dst, t, []int64{v}) < 0 {
			return nil
		}
	}
	bits := 64
	if t == F32 {
		bits = 32
	}
	v, err := parseFloat(cell, bits)
	switch {
	case errors.Is(err, strconv.ErrSyntax) && groupedNumber.MatchString(cell):
		return fmt.Errorf("%s has thousands separators; save the table without them", excerpt(cell))
	case errors.Is(err, strconv.ErrSyntax):
		return fmt.Errorf("%s is not a number; write nan for a missing value, or start a remark with #", excerpt(cell))
	case err == nil && !t.IsFloat() && math.Abs(v) >= 1<<53 && math.Abs(v) <= 1<<64:
		if storeLargeInteger(dst, t, cell) {
			return nil
		}
	case err == nil && convertFrom(dst, t, []float64{v}) < 0:
		return nil
	}
	return fmt.Errorf("%s does not fit the type %s", excerpt(cell), t)
}

// storeLargeInteger handles the integers that a float64 would round.
func storeLargeInteger(dst []byte, t Type, cell string) bool {
	const maxDigits = 100
	if len(cell) > maxDigits {
		return false
	}
	exact, ok := new(big.Rat).SetString(otherSpellings.Replace(cell))
	if !ok || !exact.IsInt() {
		return false
	}
	n := exact.Num()
	return n.IsInt64() && convertFrom(dst, t, []int64{n.Int64()}) < 0 || n.IsUint64() && convertFrom(dst, t, []uint64{n.Uint64()}) < 0
}
