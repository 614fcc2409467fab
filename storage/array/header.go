// Package array reads and writes the file formats that hold a buffer.
//
// Whatever the file looks like, callers see the bytes as a device holds them: C order and
// little-endian. They pass in pieces, so that memory does not grow with the file.
package array

import "math"

// Type is the type of one element.
type Type uint8

// The element types. The zero Type means "not given".
const (
	I8 Type = iota + 1
	U8
	I16
	U16
	I32
	U32
	I64
	U64
	F16
	F32
	F64
	Struct // an element of a structured array; see Header.Record
)

var types = [...]struct {
	name string
	size int
}{
	I8: {"i8", 1}, U8: {"u8", 1}, I16: {"i16", 2}, U16: {"u16", 2}, I32: {"i32", 4}, U32: {"u32", 4},
	I64: {"i64", 8}, U64: {"u64", 8}, F16: {"f16", 2}, F32: {"f32", 4}, F64: {"f64", 8}, Struct: {"struct", 0},
}

func (t Type) String() string { return types[t].name }

// Size is the size of an element in bytes, or 0 for Struct.
func (t Type) Size() int { return types[t].size }

// IsFloat reports whether t is f16, f32 or f64.
func (t Type) IsFloat() bool { return t >= F16 && t <= F64 }

// IsSigned reports whether t is a signed integer type.
func (t Type) IsSigned() bool { return t == I8 || t == I16 || t == I32 || t == I64 }

// Header describes an array.
type Header struct {
	Type   Type
	Shape  []int64 // empty for a single value
	Record *Record // set when Type is Struct
	Pad    bool    // the last axis is 3 in Shape and in files, and 4 on the device
}

// Record is the layout of a structured element.
type Record struct {
	Size   int
	Fields []Field // the plain members in order of offset; nested ones are named "outer.inner"
	Descr  string  // the NumPy description, little-endian, for writing it back
}

// Field is Count adjacent values of one type inside a Record.
type Field struct {
	Name   string
	Offset int
	Type   Type
	Count  int
}

// ElemSize is the size of one element in bytes.
func (h Header) ElemSize() int {
	if h.Type == Struct {
		return h.Record.Size
	}
	return h.Type.Size()
}

// fields lists the values in one element.
func (h Header) fields() []Field {
	if h.Type == Struct {
		return h.Record.Fields
	}
	return []Field{{Type: h.Type, Count: 1}}
}

func (h Header) valuesPerElement() (n int64) {
	for _, f := range h.fields() {
		n += int64(f.Count)
	}
	return n
}

// Len is the number of elements, padding left out.
func (h Header) Len() int64 {
	n := int64(1)
	for _, axis := range h.Shape {
		n *= axis
	}
	return n
}

// Bytes is the size on the device, padding included.
func (h Header) Bytes() int64 {
	n := h.Len()
	if h.Pad {
		n = n / 3 * 4
	}
	return n * int64(h.ElemSize())
}

// ByteOffset is where flat element i lies on the device.
func (h Header) ByteOffset(i int64) int64 {
	if h.Pad {
		i = i/3*4 + i%3
	}
	return i * int64(h.ElemSize())
}

// Unit is the number of bytes that the offset and length of every piece must be a multiple of.
func (h Header) Unit() int {
	if h.Pad {
		return 4 * h.ElemSize()
	}
	return h.ElemSize()
}

// ReadOptions say how to read a file. The zero value takes it as it is.
type ReadOptions struct {
	Type   Type    // of the file: needed for raw and text, checked for the rest
	Shape  []int64 // of the file, before Slice: gives raw files a shape, checked for the rest
	Offset int64   // bytes to pass over in a raw file
	Placed bool    // Offset was given, even if as 0, so other data may follow the array
	Member string  // of an .npz, or a series of a TIFF
	Cast   Type
	Pad    bool

	Slice   []Range // one for each leading axis
	Reshape []int64 // after Slice; one length may be -1
	Cut     *Cut    // after Reshape

	Format    string // an extension without its dot, which counts in place of the file's own
	BigEndian bool   // of a raw file
	Indices   bool   // of a palette picture, in place of its colours
	Files     Files  // nil means OSFiles; it is never set in options that travel

	path string // set by Open, for files that refer to themselves by name

	Table    TableKeys
	Written  bool // clbatch wrote the table, so nothing about it is guessed
	Expected bool // the table is to be compared with a buffer of Type and Shape; see Expecting
}

// Range is the rows of one axis from Lo up to Hi, which is left out.
type Range struct{ Lo, Hi int64 }

// Len is the number of rows.
func (r Range) Len() int64 { return r.Hi - r.Lo }

// All stands in a slice for the whole of an axis, whatever its length.
var All = Range{0, math.MaxInt64}

// Cut takes some rows of one axis. Rows beyond the array's ends need an Edge.
type Cut struct {
	Axis int
	Range
	Edge Edge
	Fill []byte // for Constant: one element, after cast; nil means zeros
}

// Edge says what lies beyond an array's ends.
type Edge uint8

// The edges, as in scipy.ndimage. The comments show what comes before the rows a b c d.
const (
	NoEdge   Edge = iota
	Nearest       // a a a
	Wrap          // b c d
	Reflect       // c b a
	Mirror        // d c b
	Constant      // Cut.Fill
)

// Entry describes one of the arrays in a file.
type Entry struct {
	Member      string
	Header      Header
	Chunks      []int64
	Compression string
	Problem     string // why it cannot be read
}
