package expr

import (
	"encoding/binary"
	"errors"

	"clbatch/internal/jsonstring"
)

var errDamaged = errors.New("damaged value")

// AppendKey appends a form of v that no other value shares, for hashing and sending.
func (v Value) AppendKey(dst []byte) []byte {
	tag := byte(v.kind) << 1
	if v.negative {
		tag |= 1
	}
	dst = binary.AppendUvarint(append(dst, tag), v.bits)
	switch v.kind {
	case textKind:
		dst = append(binary.AppendUvarint(dst, uint64(len(v.text))), v.text...)
	case listKind, tableKind:
		dst = binary.AppendUvarint(dst, uint64(len(v.group.items)))
		for i, item := range v.group.items {
			if v.kind == tableKind {
				dst = Text(v.group.keys[i]).AppendKey(dst)
			}
			dst = item.AppendKey(dst)
		}
	}
	return dst
}

// GobEncode implements gob.GobEncoder.
func (v Value) GobEncode() ([]byte, error) {
	return v.AppendKey(make([]byte, 0, 16+len(v.text))), nil
}

// GobDecode implements gob.GobDecoder.
func (v *Value) GobDecode(data []byte) error {
	d := decoder{rest: data}
	*v = d.value(0)
	if d.failed {
		return errDamaged
	}
	return nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) value(depth int) Value {
	tag := d.number()
	v := Value{kind: kind(tag >> 1), negative: tag&1 != 0, bits: d.number()}
	if v.isNumber() {
		return v
	}
	length := d.number()
	if v.kind > tableKind || length > uint64(len(d.rest)) || v.bits > length || depth > MaxDepth {
		d.failed = true
		return Value{}
	}
	if v.kind == textKind {
		v.text, d.rest = string(d.rest[:length]), d.rest[length:]
		return v
	}
	v.group = &group{}
	for ; length > 0 && !d.failed; length-- {
		if v.kind == tableKind {
			v.group.keys = append(v.group.keys, d.value(depth+1).text)
		}
		v.group.items = append(v.group.items, d.value(depth+1))
	}
	return v
}

// AppendJSON appends v as JSON, which has no inf or nan: those become strings.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.isNumber() && finite(v.float()):
		return v.Append(dst)
	case v.group == nil:
		return jsonstring.Append(dst, v.String())
	}
	brackets := v.brackets()
	dst = append(dst, brackets[0])
	for i, item := range v.group.items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.kind == tableKind {
			dst = append(jsonstring.Append(dst, v.group.keys[i]), ':')
		}
		dst = item.AppendJSON(dst)
	}
	return append(dst, brackets[1])
}

// GobEncode implements gob.GobEncoder. An expression travels as its text.
func (e *Expr) GobEncode() ([]byte, error) { return []byte(e.text), nil }

// GobDecode implements gob.GobDecoder.
func (e *Expr) GobDecode(data []byte) error {
	parsed, err := Parse(string(data))
	if err == nil {
		*e = *parsed
	}
	return err
}

// GobEncode implements gob.GobEncoder. A template travels as its text.
func (t *Template) GobEncode() ([]byte, error) { return []byte(t.text), nil }

// GobDecode implements gob.GobDecoder.
func (t *Template) GobDecode(data []byte) error {
	parsed, err := ParseTemplate(string(data))
	if err == nil {
		*t = *parsed
	}
	return err
}
