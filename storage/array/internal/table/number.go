package table

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	// otherSpellings rewrites a decimal comma, a typeset minus and Fortran's exponent.
	otherSpellings = strings.NewReplacer(",", ".", "−", "-", "D", "e", "d", "e")
	// printedInfinity and printedNaN match what the C libraries print, the older ones of Windows too.
	printedInfinity = regexp.MustCompile(`^[-+]?1[.,]#INF\d*([eE][-+]\d+)?$`)
	printedNaN      = regexp.MustCompile(`^[-+]?(1[.,]#(IND|QNAN|SNAN)\d*([eE][-+]\d+)?|(?i:nan(\(\w*\))?))$`)
	// groupedNumber matches a number with thousands separators of any kind.
	groupedNumber = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}([,.'’_\x{a0}\x{202f}]\d{3})+([.,]\d+)?$`)
	// brokenNumber matches a cell that was meant as data: a number gone wrong, or a mark for a missing one.
	brokenNumber = regexp.MustCompile(`(?i)^([-+−(<>$€£]*\.?\p{Nd}.*|.*\s[-+]?\d+[.,]\d+|[-?]|n/?a|null|none|missing|true|false)$`)
	// spreadsheetError matches the start of a cell such as #DIV/0!, #¿NOMBRE? or #N/D, or one too narrow
	// for its number. Most end in ! or ?; "not available" has one of two forms, or is a word.
	spreadsheetError = regexp.MustCompile(`^#([¡¿]?\p{Lu}[\p{Lu}0_./]*[!?]|N/A|\p{Lu}/\p{Lu} *($|[^\pL ])|` +
		`(NV|YOK|HIÁNYZIK|NEDOSTUPNÝ|NENÍ_K_DISPOZICI|GETTING_DATA)($|\PL)|#+\s*($|[,;\t]))`)
)

// ParseFloat reads a cell. It returns an infinity, and an error, for a number that is out of range.
func ParseFloat(cell string, bits int) (float64, error) {
	if strings.Contains(cell, "_") {
		return 0, strconv.ErrSyntax
	}
	v, err := strconv.ParseFloat(cell, bits)
	switch {
	case !errors.Is(err, strconv.ErrSyntax):
		return v, err
	case !strings.ContainsAny(cell, "#nN"):
		return strconv.ParseFloat(otherSpellings.Replace(cell), bits)
	case printedNaN.MatchString(cell):
		return math.NaN(), nil
	case printedInfinity.MatchString(cell) && cell[0] == '-':
		return math.Inf(-1), nil
	case printedInfinity.MatchString(cell):
		return math.Inf(1), nil
	}
	return strconv.ParseFloat(otherSpellings.Replace(cell), bits)
}

// ParseInteger reads a whole number that a float64 would round, however it is spelled.
func ParseInteger(cell string) (*big.Int, bool) {
	const maxDigits = 100
	if len(cell) > maxDigits {
		return nil, false
	}
	exact, ok := new(big.Rat).SetString(otherSpellings.Replace(cell))
	if !ok || !exact.IsInt() {
		return nil, false
	}
	return exact.Num(), true
}

// isNumber is also true of numbers that are refused with a better message than "not a number".
func isNumber(cell string) bool {
	if cell == "" {
		return false
	}
	_, err := ParseFloat(cell, 64)
	return !errors.Is(err, strconv.ErrSyntax) || groupedNumber.MatchString(cell)
}

func isMissing(cell string) bool {
	return cell == "" || cell == "NA" || cell == "N/A" || cell == "#N/A"
}

// isWord is true of any cell that gives no value.
func isWord(cell string) bool { return !isMissing(cell) && !isNumber(cell) }

func isBroken(cell string) bool {
	return brokenNumber.MatchString(cell) || spreadsheetError.MatchString(cell)
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// isFraction reports whether a number is written as only a float would be. That includes 1.0.
func isFraction(cell string) bool {
	return strings.ContainsAny(cell, ".,") || strings.LastIndexByte(cell, '-') > 0
}

// commaMayGroup reports whether the comma of a number could be a thousands separator, as in 1,234.
func commaMayGroup(cell string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(cell, "+-−"), ",")
	return len(fraction) == 3 && isDigits(fraction) && isDigits(whole) && len(whole) <= 3 && whole[0] != '0'
}
