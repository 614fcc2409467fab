package array

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxRecordSize    = scratchSize
	maxRecordDepth   = 16
	maxRecordMembers = 1 << 14
	maxMemberName    = 1 << 10
)

var errRecordTooLarge = fmt.Errorf("its structured type is too large; the limits are %d bytes, %d members, %d levels and names of %d bytes",
	maxRecordSize, maxRecordMembers, maxRecordDepth, maxMemberName)

// dtype is a NumPy element type.
type dtype struct {
	plain   Type // or Struct
	size    int
	kind    byte     // NumPy's letter, for plain types
	big     bool     // a plain type that is big-endian
	members []member // of a Struct
	descr   string   // as NumPy would describe it were it little-endian; plain types without quotes
}

type member struct {
	Field
	big bool
}

// numpyCodes are NumPy's names for the element types.
var numpyCodes = [...]string{
	I8: "|i1", U8: "|u1", I16: "<i2", U16: "<u2", I32: "<i4", U32: "<u4", I64: "<i8", U64: "<u8", F16: "<f2", F32: "<f4", F64: "<f8",
}

func (d dtype) literal() string {
	if d.plain == Struct {
		return d.descr
	}
	return "'" + d.descr + "'"
}

// flatten lists the plain values of d, which is called name and starts at offset.
func (d dtype) flatten(list []member, name string, offset int) []member {
	if d.plain != Struct {
		return append(list, member{Field{name, offset, d.plain, d.size / d.plain.Size()}, d.big})
	}
	for _, m := range d.members {
		m.Name, m.Offset = name+"."+m.Name, offset+m.Offset
		list = append(list, m)
	}
	return list
}

func (s *pyScanner) dtype(depth int) dtype {
	if !s.sees("[") {
		d, err := plainDtype(unquote(s.quoted()))
		if err != nil {
			s.fail(err)
		}
		return d
	}
	if depth == maxRecordDepth {
		s.fail(errRecordTooLarge)
	}
	d := dtype{plain: Struct}
	var descrs []string
	s.items("[", "]", func() { descrs = append(descrs, s.member(&d, depth)) })
	s.members += len(d.members)
	if s.members > maxRecordDepth*maxRecordMembers {
		s.fail(errRecordTooLarge)
	}
	d.descr = "[" + strings.Join(descrs, ", ") + "]"
	return d
}

// member adds one (name, type) or (name, type, shape) to a structured type, and returns its description.
func (s *pyScanner) member(record *dtype, depth int) string {
	s.need("(")
	var name, label string
	if s.sees("(") { // (title, name)
		var parts []string
		s.items("(", ")", func() { parts = append(parts, s.quoted()); name = unquote(parts[len(parts)-1]) })
		label = "(" + strings.Join(parts, ", ") + ")"
	} else {
		label = s.quoted()
		name = unquote(label)
	}
	s.need(",")
	d := s.dtype(depth + 1)
	var shape []int64
	if s.takes(",") && s.sees("(") {
		shape = s.shape()
	}
	s.need(")")
	if s.err != nil {
		return ""
	}
	if err := record.add(name, d, shape); err != nil {
		s.fail(err)
	}
	descr := []byte("(" + label + ", " + d.literal())
	if len(shape) > 0 {
		descr = appendTuple(append(descr, ", "...), shape)
	}
	return string(descr) + ")"
}

func (d *dtype) add(name string, inner dtype, shape []int64) error {
	h := Header{Type: U8, Shape: shape}
	if h.Check() != nil || h.Len() > maxRecordSize || d.size+int(h.Len())*inner.size > maxRecordSize ||
		len(d.members)+int(h.Len())*len(inner.members) >= maxRecordMembers {
		return errRecordTooLarge
	}
	count, before := int(h.Len()), len(d.members)
	switch {
	case inner.kind == 'V' && name == "": // padding
	case inner.plain != Struct || len(shape) == 0:
		whole := inner
		whole.size *= count
		d.members = whole.flatten(d.members, name, d.size)
	case len(name) > maxMemberName:
		return errRecordTooLarge
	case len(inner.members) > 0:
		for i := range count {
			d.members = inner.flatten(d.members, fmt.Sprintf("%s[%d]", name, i), d.size+i*inner.size)
		}
	}
	d.size += count * inner.size
	if slices.ContainsFunc(d.members[before:], func(m member) bool { return len(m.Name) > maxMemberName }) {
		return errRecordTooLarge
	}
	return nil
}

// plainDtype parses a code such as "<f4". Strings and raw bytes are arrays of their code units.
func plainDtype(code string) (dtype, error) {
	if i := slices.Index(numpyCodes[:], code); i > 0 {
		return dtype{plain: Type(i), size: Type(i).Size(), kind: code[1], descr: code}, nil
	}
	body := strings.TrimLeft(code, "<>|=")
	if strings.HasPrefix(body, "O") {
		return dtype{}, errors.New("it holds Python objects, which are never read; save an array of numbers")
	}
	if body == "" {
		return dtype{}, unsupportedDtype(code)
	}
	size, err := strconv.Atoi(body[1:])
	if err != nil || size < 0 || size > maxRecordSize {
		return dtype{}, unsupportedDtype(code)
	}
	d := dtype{size: size, kind: body[0], big: code[0] == '>', descr: strings.Replace(code, ">", "<", 1)}
	switch {
	case body == "b1", d.kind == 'S', d.kind == 'V':
		d.plain = U8
	case d.kind == 'U':
		d.plain, d.size = U32, 4*size
	case body == "c8":
		d.plain = F32
	case body == "c16":
		d.plain = F64
	default:
		i := slices.IndexFunc(numpyCodes[:], func(c string) bool { return c != "" && c[1:] == body })
		if i < 0 {
			return dtype{}, unsupportedDtype(code)
		}
		d.plain = Type(i)
	}
	return d, nil
}

func unsupportedDtype(code string) error {
	return fmt.Errorf("its NumPy type %s has no counterpart on a device; convert it with astype", excerpt(code))
}

// header describes an array of d.
func (d dtype) header(shape []int64) (Header, error) {
	h := Header{Type: d.plain, Shape: shape}
	switch d.kind {
	case 'S', 'U', 'V':
		return h, unsupportedDtype(d.descr)
	case 'c':
		h.Shape = append(slices.Clip(shape), 2)
	}
	if d.plain == Struct {
		h.Record = &Record{Size: d.size, Descr: d.descr}
		for _, m := range d.members {
			h.Record.Fields = append(h.Record.Fields, m.Field)
		}
	}
	return h, nil
}

// bigEndianFields lists the values whose bytes must be reversed, within one element of d's Header.
func (d dtype) bigEndianFields() (fields []Field) {
	if d.big {
		return []Field{{Type: d.plain, Count: 1}}
	}
	for _, m := range d.members {
		if m.big {
			fields = append(fields, m.Field)
		}
	}
	return fields
}

func appendTuple(b []byte, shape []int64) []byte {
	b = appendAxes(append(b, '('), shape)
	if len(shape) == 1 {
		b = append(b, ',')
	}
	return append(b, ')')
}
