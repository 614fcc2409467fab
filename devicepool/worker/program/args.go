package program

import (
	"errors"
	"fmt"
	"slices"

	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// argValue is an argument that has been evaluated and checked against its parameter.
type argValue struct {
	buffer *memory.Buffer // for a pointer or an image; nil for a null pointer
	image  cl.ImageShape
	bytes  []byte // for one passed by value
	local  int64  // in bytes

	encoded jobs.Memo // bytes is up to date
}

// evaluate fills in v, reusing its bytes. It does not touch the device, except to read b[i].
func (l *Launch) evaluate(p *param, arg *boundArg, v *argValue, scope *jobs.Scope, held []*memory.Buffer) error {
	if arg.implicit && arg.buffer < 0 && (arg.Value == nil || !scope.Has(p.Name) || p.Kind != byValue) {
		return l.unbound(p, scope)
	}
	switch p.Kind {
	case byValue:
		if arg.buffer >= 0 {
			return fmt.Errorf("it takes a value, but %q is a buffer; an element is %[1]s[0]", l.binding.job.Buffers[arg.buffer].Name)
		}
		return scope.Once(&v.encoded, func() error {
			v.bytes = slices.Grow(v.bytes[:0], p.Of.Size)[:p.Of.Size]
			clear(v.bytes)
			return encodeArg(v.bytes, scope, &arg.Arg, &p.Of)
		})
	case localPointer:
		if arg.Local == nil {
			return errors.New("it points to local memory, so give it { local = count }")
		}
		count, err := scope.Int(arg.Local)
		if err == nil && (count < 1 || count > 1<<32) {
			err = fmt.Errorf("local = %d is not a possible count of elements", count)
		}
		v.local = count * int64(max(p.Of.Size, 1))
		return err
	case sampler:
		if arg.Sampler == nil {
			return errors.New(`it is a sampler, so give it { sampler = { address = "clamp_to_edge", filter = "nearest" } }`)
		}
		return nil
	case pointer, image:
		return l.evaluateMemory(p, arg, v, held)
	default:
		return errors.New("a job file cannot give a parameter of this type")
	}
}

func (l *Launch) unbound(p *param, scope *jobs.Scope) error {
	var names []string
	for _, b := range l.binding.job.Buffers {
		names = append(names, b.Name)
	}
	switch p.Kind {
	case pointer, image:
		return fmt.Errorf("it is unbound: give it in args, or name a buffer %q%s", p.Name, jobs.Nearest(p.Name, names))
	case localPointer:
		return fmt.Errorf("it is unbound: add %s = { local = count } to args", p.Name)
	case sampler:
		return fmt.Errorf("it is unbound: add %s = { sampler = {} } to args", p.Name)
	}
	return fmt.Errorf("it is unbound: give it in args, or name a variable %q%s", p.Name, jobs.Nearest(p.Name, scope.Names()))
}

func (l *Launch) evaluateMemory(p *param, arg *boundArg, v *argValue, held []*memory.Buffer) (err error) {
	if arg.Null {
		v.buffer = nil
		if p.Kind == image {
			return errors.New("OpenCL has no null image; give it a buffer, however small")
		}
		return nil
	}
	if arg.buffer < 0 {
		return errors.New("it takes a buffer's name, or { null = true }")
	}
	b := held[arg.buffer]
	if b == v.buffer {
		return nil // checked in an earlier round
	}
	if p.Kind == image {
		v.image, err = imageShape(b, p.Image)
	} else if !arg.Reinterpret {
		err = p.Of.accepts(b.Header)
	}
	if err != nil {
		return fmt.Errorf("buffer %q (%v) %w", l.binding.job.Buffers[arg.buffer].Name, b.Header, err)
	}
	v.buffer = b
	return nil
}

// accepts checks that a pointer to c would see an array's elements as what they are.
func (c *ctype) accepts(h array.Header) error {
	const otherwise = "or pass { buffer = …, reinterpret = true }"
	lastAxis := int64(0)
	if len(h.Shape) > 0 {
		lastAxis = h.Shape[len(h.Shape)-1]
	}
	switch {
	case c.Void:
		return nil
	case c.Size == 0:
		return errors.New("cannot be checked, as the size of what the parameter points to is unknown; pass { buffer = …, reinterpret = true }")
	case c.Scalar != 0 && h.Type != c.Scalar:
		return fmt.Errorf("holds %v, but the parameter takes %v; set its type or cast to %q, %s", h.Type, c.Scalar, c.Scalar, otherwise)
	case c.Width == 3 && lastAxis == 3 && !h.Pad:
		return errors.New("has a last axis of 3, but a 3-vector takes the room of 4; add pad = true to the buffer")
	case c.Scalar == 0 && h.Type == array.Struct:
		return c.matches(h.Record)
	case c.Scalar == 0 && h.Type != array.U8 && !c.has(h.Type):
		return fmt.Errorf("holds %v, but what the parameter points to has no member of that type; set its type or cast to a member's, %s", h.Type, otherwise)
	case h.Bytes()%int64(c.Size) != 0:
		return fmt.Errorf("has %d bytes, which is no whole number of the parameter's %d-byte elements", h.Bytes(), c.Size)
	}
	return nil
}

// has reports whether there is a number of type t, signed or not, anywhere in c.
func (c *ctype) has(t array.Type) bool {
	switch {
	case c.Scalar != 0:
		return c.Scalar.Size() == t.Size() && c.Scalar.IsFloat() == t.IsFloat()
	case c.Element != nil:
		return c.Element.has(t)
	}
	return slices.ContainsFunc(c.Members, func(m member) bool { return m.Of.has(t) })
}

// leaf is one number inside a struct.
type leaf struct {
	offset int
	of     array.Type
}

// matches checks that each field of a structured array lies on a member of its own type.
func (c *ctype) matches(record *array.Record) error {
	const fix = "; make the dtype with align=True and the struct's order and types"
	if record.Size != c.Size {
		return fmt.Errorf("has elements of %d bytes, but the device's struct takes %d%s", record.Size, c.Size, fix)
	}
	leaves := map[leaf]bool{}
	if !c.collect(leaves, 0) {
		return nil
	}
	for _, field := range record.Fields {
		for i := range field.Count {
			at := field.Offset + i*field.Type.Size()
			if !leaves[leaf{at, field.Type}] && leaves[leaf{offset: at}] {
				return fmt.Errorf("has field %q, of type %v, at byte %d, where the device's struct has another type%s", field.Name, field.Type, at, fix)
			}
		}
		// Names may differ, but one that both have must be in one place.
		if i := slices.IndexFunc(c.Members, func(m member) bool { return m.Name == field.Name }); i >= 0 && c.Members[i].Offset != field.Offset {
			return fmt.Errorf("has field %q at byte %d, but the device's struct has it at %d%s", field.Name, field.Offset, c.Members[i].Offset, fix)
		}
	}
	return nil
}

// collect notes each number in c, and with type 0 each byte that one covers. It reports whether it
// knows any. Fields on other bytes are padding that the file spells out.
func (c *ctype) collect(leaves map[leaf]bool, base int) bool {
	for i := range c.Width {
		at := base + i*c.Scalar.Size()
		leaves[leaf{at, c.Scalar}] = true
		for k := range c.Scalar.Size() {
			leaves[leaf{offset: at + k}] = true
		}
	}
	for at := 0; c.Element != nil && at < c.Size; at += c.Element.Size {
		c.Element.collect(leaves, base+at)
	}
	for _, m := range c.Members {
		m.Of.collect(leaves, base+m.Offset)
	}
	return len(leaves) > 0
}
