package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
)

var (
	errOverflow = errors.New("overflow: integers go from -2^63 to 2^64-1")
	errZero     = errors.New("division by zero")
)

func integer(negative bool, magnitude uint64) (Value, error) {
	if negative && magnitude > 1<<63 {
		return Value{}, errOverflow
	}
	return Value{negative: negative && magnitude != 0, bits: magnitude}, nil
}

func truncate(f float64) (Value, error) {
	if !(f >= -(1<<63) && f < 1<<64) {
		return Value{}, fmt.Errorf("%s is out of range for an integer", Float(f))
	}
	return integer(f < 0, uint64(math.Abs(f)))
}

func finite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

// checked refuses an inf or nan that was computed from ordinary numbers.
func checked(result, x, y float64) (Value, error) {
	switch {
	case finite(result) || !finite(x) || !finite(y):
		return Float(result), nil
	case math.IsNaN(result):
		return Value{}, errors.New("the result is not a number")
	}
	return Value{}, errors.New("overflow: the result is infinite")
}

// The functions below take numbers only.

func negate(a Value) (Value, error) {
	if a.kind == floatKind {
		return Float(-a.float()), nil
	}
	return integer(!a.negative, a.bits)
}

func add(a, b Value) (Value, error) {
	switch {
	case a.kind == floatKind || b.kind == floatKind:
		return checked(a.float()+b.float(), a.float(), b.float())
	case a.negative == b.negative:
		sum, carry := bits.Add64(a.bits, b.bits, 0)
		if carry != 0 {
			return Value{}, errOverflow
		}
		return integer(a.negative, sum)
	case a.bits >= b.bits:
		return integer(a.negative, a.bits-b.bits)
	}
	return integer(b.negative, b.bits-a.bits)
}

func subtract(a, b Value) (Value, error) {
	if b.kind == floatKind || a.kind == floatKind {
		return add(a, Float(-b.float()))
	}
	b.negative = !b.negative // may be out of range, though the difference is not
	return add(a, b)
}

func multiply(a, b Value) (Value, error) {
	if a.kind == floatKind || b.kind == floatKind {
		return checked(a.float()*b.float(), a.float(), b.float())
	}
	high, low := bits.Mul64(a.bits, b.bits)
	if high != 0 {
		return Value{}, errOverflow
	}
	return integer(a.negative != b.negative, low)
}

func divide(a, b Value) (Value, error) {
	switch {
	case b.float() == 0:
		return Value{}, errZero
	case a.kind == floatKind || b.kind == floatKind:
		return checked(a.float()/b.float(), a.float(), b.float())
	case a.bits%b.bits != 0:
		return Value{}, fmt.Errorf("%s / %s leaves a remainder; use div(a, b) to round down, ceil_div(a, b) to round up, or float(a) / b", a, b)
	}
	return integer(a.negative != b.negative, a.bits/b.bits)
}

// modulo takes the sign of b, so that a == div(a, b) * b + a % b.
func modulo(a, b Value) (Value, error) {
	if b.float() == 0 {
		return Value{}, errZero
	}
	if a.kind == floatKind || b.kind == floatKind {
		rest := math.Mod(a.float(), b.float())
		if rest != 0 && (rest < 0) != (b.float() < 0) {
			rest += b.float()
		}
		return Float(rest), nil
	}
	rest := a.bits % b.bits
	if rest != 0 && a.negative != b.negative {
		rest = b.bits - rest
	}
	return integer(b.negative, rest)
}

// quotient divides, and rounds up or down to an integer.
func quotient(a, b Value, up bool) (Value, error) {
	if b.float() == 0 {
		return Value{}, errZero
	}
	if a.kind == floatKind || b.kind == floatKind {
		if up {
			return truncate(math.Ceil(a.float() / b.float()))
		}
		return truncate(math.Floor(a.float() / b.float()))
	}
	negative, magnitude := a.negative != b.negative, a.bits/b.bits
	if a.bits%b.bits != 0 && up != negative {
		magnitude++
	}
	return integer(negative, magnitude)
}

func power(base, exponent Value) (Value, error) {
	if base.kind == floatKind || exponent.kind == floatKind || exponent.negative {
		return checked(math.Pow(base.float(), exponent.float()), base.float(), exponent.float())
	}
	result := Int(1)
	var err error
	for n := exponent.bits; n > 0 && err == nil; n >>= 1 {
		if n&1 != 0 {
			result, err = multiply(result, base)
		}
		if n > 1 && err == nil {
			base, err = multiply(base, base)
		}
	}
	return result, err
}

// compare orders two numbers exactly, even a large integer and a float. Neither may be nan.
func compare(a, b Value) int {
	if a.kind == floatKind || b.kind == floatKind {
		if order := cmp.Compare(a.float(), b.float()); order != 0 || a.kind == b.kind {
			return order
		}
		if a.kind == floatKind {
			return -compare(b, a)
		}
		var err error
		b, err = truncate(b.float())
		if err != nil {
			return -1 // b is 2^64
		}
	}
	switch {
	case a.negative && b.negative:
		return cmp.Compare(b.bits, a.bits)
	case a.negative:
		return -1
	case b.negative:
		return 1
	}
	return cmp.Compare(a.bits, b.bits)
}
