package array

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"

	"github.com/x448/float16"
)

type integer interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64
}

type number interface{ integer | float32 | float64 }

// view sees bytes as numbers. The supported processors are little-endian and allow any alignment.
func view[T number](p []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(p))), len(p)/int(unsafe.Sizeof(T(0))))
}

// convert casts the elements of src into dst. It returns the index of the first value that the new
// type does not hold, or -1.
func convert(dst []byte, to Type, src []byte, from Type) int {
	switch from {
	case I8:
		return convertFrom(dst, to, view[int8](src))
	case U8:
		return convertFrom(dst, to, src)
	case I16:
		return convertFrom(dst, to, view[int16](src))
	case U16:
		return convertFrom(dst, to, view[uint16](src))
	case I32:
		return convertFrom(dst, to, view[int32](src))
	case U32:
		return convertFrom(dst, to, view[uint32](src))
	case I64:
		return convertFrom(dst, to, view[int64](src))
	case U64:
		return convertFrom(dst, to, view[uint64](src))
	case F16:
		return convertFromHalves(dst, to, view[uint16](src))
	case F32:
		return convertFrom(dst, to, view[float32](src))
	default:
		return convertFrom(dst, to, view[float64](src))
	}
}

func convertFromHalves(dst []byte, to Type, src []uint16) int {
	var wide [256]float32
	for start := 0; start < len(src); start += len(wide) {
		part := src[start:min(start+len(wide), len(src))]
		for i, bits := range part {
			wide[i] = float16.Frombits(bits).Float32()
		}
		if bad := convertFrom(dst[start*to.Size():], to, wide[:len(part)]); bad >= 0 {
			return start + bad
		}
	}
	return -1
}

func convertFrom[S number](dst []byte, to Type, src []S) int {
	switch to {
	case I8:
		return toIntegers(view[int8](dst), src, 1<<7)
	case U8:
		return toIntegers(dst, src, 1<<8)
	case I16:
		return toIntegers(view[int16](dst), src, 1<<15)
	case U16:
		return toIntegers(view[uint16](dst), src, 1<<16)
	case I32:
		return toIntegers(view[int32](dst), src, 1<<31)
	case U32:
		return toIntegers(view[uint32](dst), src, 1<<32)
	case I64:
		return toIntegers(view[int64](dst), src, 1<<63)
	case U64:
		return toIntegers(view[uint64](dst), src, 1<<64)
	case F16:
		return toHalves(view[uint16](dst), src)
	case F32:
		return toFloats(view[float32](dst), src)
	default:
		return toFloats(view[float64](dst), src)
	}
}

// toIntegers needs end, the first value past D's range, because arm64 saturates: there 2^63 becomes
// the largest int64, which converts back to 2^63.
func toIntegers[D integer, S number](dst []D, src []S, end float64) int {
	isFloat := S(1)/2 != 0
	for i, v := range src {
		d := D(v)
		if S(d) != v || (d < 0) != (v < 0) || isFloat && float64(v) >= end {
			return i
		}
		dst[i] = d
	}
	return -1
}

func toFloats[D float32 | float64, S number](dst []D, src []S) int {
	for i, v := range src {
		d := D(v)
		if d*0 != 0 && v*0 == 0 { // only infinities and NaN do not multiply to 0; this is faster than math.IsInf
			return i
		}
		dst[i] = d
	}
	return -1
}

func toHalves[S number](dst []uint16, src []S) int {
	for i, v := range src {
		h := nearestHalf(float64(v))
		if h.IsInf(0) && !math.IsInf(float64(v), 0) {
			return i
		}
		dst[i] = h.Bits()
	}
	return -1
}

// nearestHalf goes through float32 by rounding to odd, since rounding to nearest twice can be off by one.
func nearestHalf(v float64) float16.Float16 {
	f := float32(v)
	if float64(f) != v && !math.IsNaN(v) {
		bits := math.Float32bits(f)
		if math.Abs(float64(f)) > math.Abs(v) {
			bits--
		}
		f = math.Float32frombits(bits | 1)
	}
	return float16.Fromfloat32(f)
}

// bytesOf sees numbers as bytes.
func bytesOf[T number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// appendValue prints the element at the start of p so that it reads back exactly. A float always looks like one.
func appendValue(b []byte, t Type, p []byte) []byte {
	var wide [8]byte
	p = p[:t.Size()]
	switch {
	case t.IsSigned():
		convert(wide[:], I64, p, t)
		return strconv.AppendInt(b, view[int64](wide[:])[0], 10)
	case !t.IsFloat():
		convert(wide[:], U64, p, t)
		return strconv.AppendUint(b, view[uint64](wide[:])[0], 10)
	}
	convert(wide[:], F64, p, t)
	v := view[float64](wide[:])[0]
	switch {
	case math.IsNaN(v):
		return append(b, "nan"...)
	case math.IsInf(v, 1):
		return append(b, "inf"...)
	case math.IsInf(v, -1):
		return append(b, "-inf"...)
	}
	start := len(b)
	b = strconv.AppendFloat(b, v, 'g', -1, max(32, 8*t.Size()))
	if !bytes.ContainsAny(b[start:], ".e") {
		b = append(b, ".0"...)
	}
	return b
}
