package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// An operation is an operator or a function. One that takes a single value ignores its second.
type operation func(a, b Value) (Value, error)

type operator struct {
	precedence int
	apply      operation // nil for && and ||, which may leave their right side alone
}

var operators = map[string]operator{
	"||": {1, nil},
	"&&": {2, nil},
	"==": {3, func(a, b Value) (Value, error) { same, err := equal(a, b); return Bool(same), err }},
	"!=": {3, func(a, b Value) (Value, error) { same, err := equal(a, b); return Bool(!same), err }},
	"<":  {4, ordered(func(order int) bool { return order < 0 })},
	"<=": {4, ordered(func(order int) bool { return order <= 0 })},
	">":  {4, ordered(func(order int) bool { return order > 0 })},
	">=": {4, ordered(func(order int) bool { return order >= 0 })},
	"+":  {5, numeric(add)},
	"-":  {5, numeric(subtract)},
	"*":  {6, numeric(multiply)},
	"/":  {6, numeric(divide)},
	"%":  {6, numeric(modulo)},
}

var prefixes = map[string]operation{
	"-": numeric(func(a, _ Value) (Value, error) { return negate(a) }),
	"+": numeric(func(a, _ Value) (Value, error) { return a, nil }),
	"!": numeric(func(a, _ Value) (Value, error) { return Bool(a.float() == 0), nil }),
}

const twoOrMore = -1

var functions = map[string]struct {
	arity int
	apply operation
}{
	"min":      {twoOrMore, extreme(-1)},
	"max":      {twoOrMore, extreme(1)},
	"abs":      {1, numeric(absolute)},
	"div":      {2, numeric(func(a, b Value) (Value, error) { return quotient(a, b, false) })},
	"ceil_div": {2, numeric(func(a, b Value) (Value, error) { return quotient(a, b, true) })},
	"round_up": {2, numeric(roundUp)},
	"floor":    {1, rounding(math.Floor)},
	"ceil":     {1, rounding(math.Ceil)},
	"pow":      {2, numeric(power)},
	"sqrt":     {1, floating(math.Sqrt)},
	"exp":      {1, floating(math.Exp)},
	"log":      {1, floating(math.Log)},
	"sin":      {1, floating(math.Sin)},
	"cos":      {1, floating(math.Cos)},
	"int":      {1, converting(rounding(math.Trunc))},
	"float":    {1, converting(floating(func(f float64) float64 { return f }))},
	"pad":      {2, pad},
}

func numeric(apply operation) operation {
	return func(a, b Value) (Value, error) {
		switch {
		case !a.isNumber():
			return Value{}, a.notNumber()
		case !b.isNumber():
			return Value{}, b.notNumber()
		}
		return apply(a, b)
	}
}

func (v Value) isNaN() bool { return v.kind == floatKind && math.IsNaN(v.float()) }

func ordered(holds func(order int) bool) operation {
	return numeric(func(a, b Value) (Value, error) {
		return Bool(!a.isNaN() && !b.isNaN() && holds(compare(a, b))), nil
	})
}

func equal(a, b Value) (bool, error) {
	switch {
	case a.isNumber() && b.isNumber():
		return !a.isNaN() && !b.isNaN() && compare(a, b) == 0, nil
	case a.kind == textKind && b.kind == textKind:
		return a.text == b.text, nil
	case a.kind == listKind && b.kind == listKind:
		var failed error
		same := slices.EqualFunc(a.Items(), b.Items(), func(x, y Value) bool {
			same, err := equal(x, y)
			failed = cmp.Or(failed, err)
			return same
		})
		return same, failed
	case a.isNumber():
		return false, b.notNumber()
	}
	return false, a.notNumber()
}

// extreme picks the lesser or the greater. It is a float if either is.
func extreme(side int) operation {
	return numeric(func(a, b Value) (Value, error) {
		mixed := a.kind != b.kind
		if !a.isNaN() && (b.isNaN() || compare(b, a) == side) {
			a = b
		}
		if mixed {
			return Float(a.float()), nil
		}
		return a, nil
	})
}

func absolute(a, _ Value) (Value, error) {
	if a.kind == floatKind {
		return Float(math.Abs(a.float())), nil
	}
	return Uint(a.bits), nil
}

func roundUp(a, b Value) (Value, error) {
	if b.float() <= 0 {
		return Value{}, fmt.Errorf("round_up needs a multiple above 0, not %s", b)
	}
	count, err := quotient(a, b, true)
	if err != nil {
		return count, err
	}
	return multiply(count, b)
}

func rounding(round func(float64) float64) operation {
	return numeric(func(a, _ Value) (Value, error) {
		if a.kind == intKind {
			return a, nil
		}
		return truncate(round(a.float()))
	})
}

func floating(f func(float64) float64) operation {
	return numeric(func(a, _ Value) (Value, error) { return checked(f(a.float()), a.float(), 0) })
}

// converting lets an operation take a number written as text, such as a file's stem.
func converting(apply operation) operation {
	return func(a, b Value) (Value, error) {
		if a.kind != textKind {
			return apply(a, b)
		}
		if n, err := strconv.ParseInt(a.text, 10, 64); err == nil {
			return apply(Int(n), b)
		}
		if n, err := strconv.ParseUint(a.text, 10, 64); err == nil {
			return apply(Uint(n), b)
		}
		f, err := strconv.ParseFloat(a.text, 64)
		if err != nil {
			return Value{}, fmt.Errorf("%q is not a number", a.text)
		}
		return apply(Float(f), b)
	}
}

func pad(a, b Value) (Value, error) {
	const widest = 64
	negative, magnitude, err := a.Whole()
	if err != nil {
		return Value{}, err
	}
	width, err := b.Int64()
	if err != nil || width < 0 || width > widest {
		return Value{}, errors.New("pad takes a width from 0 to " + strconv.Itoa(widest))
	}
	sign, digits := "", strconv.FormatUint(magnitude, 10)
	if negative {
		sign = "-"
	}
	return Text(sign + strings.Repeat("0", max(0, int(width)-len(sign)-len(digits))) + digits), nil
}
