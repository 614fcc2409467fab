package jobs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/x448/float16"

	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

// Encode writes v at the start of dst as one little-endian element. It refuses a fraction or an
// out-of-range value for an integer, and a finite value that a float type could hold only as inf.
func Encode(dst []byte, t array.Type, v expr.Value) error {
	encode := integerBits
	if t.IsFloat() {
		encode = floatBits
	}
	bits, err := encode(t, v)
	if err != nil {
		return err
	}
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], bits)
	copy(dst[:t.Size()], bytes[:])
	return nil
}

// Encode evaluates e, and writes it as the function Encode does.
func (s *Scope) Encode(dst []byte, t array.Type, e *expr.Expr) error {
	value, err := s.Eval(e)
	if err != nil {
		return err
	}
	return Encode(dst, t, value)
}

func integerBits(t array.Type, v expr.Value) (uint64, error) {
	if t.Size() == 0 {
		return 0, errors.New("a number cannot be an element of a structured array")
	}
	negative, magnitude, err := v.Whole()
	if err != nil {
		return 0, err
	}
	below, above := uint64(0), uint64(math.MaxUint64)>>(64-8*t.Size())
	if t.IsSigned() {
		below, above = above/2+1, above/2
	}
	switch {
	case negative && magnitude <= below:
		return -magnitude, nil
	case !negative && magnitude <= above:
		return magnitude, nil
	}
	return 0, fmt.Errorf("%s is out of range for %s, which holds %d to %d", v, t, int64(-below), above)
}

func floatBits(t array.Type, v expr.Value) (uint64, error) {
	f, err := v.Float64()
	if err != nil || t == array.F64 {
		return math.Float64bits(f), err
	}
	single := float32(f)
	bits := uint64(math.Float32bits(single))
	if t == array.F16 {
		// Rounding to an odd f32 first keeps the second rounding from seeing a tie that is not there.
		if float64(single) != f && bits&1 == 0 && !math.IsNaN(f) {
			single = math.Nextafter32(single, float32(math.Copysign(math.Inf(1), f-float64(single))))
		}
		half := float16.Fromfloat32(single)
		single, bits = half.Float32(), uint64(half.Bits())
	}
	if math.IsInf(float64(single), 0) && !math.IsInf(f, 0) {
		return 0, fmt.Errorf("%s is out of range for %s", v, t)
	}
	return bits, nil
}

// Decode reads one little-endian element from the start of src.
func Decode(src []byte, t array.Type) expr.Value {
	var bytes [8]byte
	copy(bytes[:], src[:t.Size()])
	bits := binary.LittleEndian.Uint64(bytes[:])
	switch {
	case t == array.F16:
		return expr.Float(float64(float16.Frombits(uint16(bits)).Float32()))
	case t == array.F32:
		return expr.Float(float64(math.Float32frombits(uint32(bits))))
	case t == array.F64:
		return expr.Float(math.Float64frombits(bits))
	case t.IsSigned():
		unused := 64 - 8*t.Size()
		return expr.Int(int64(bits<<unused) >> unused)
	}
	return expr.Uint(bits)
}
