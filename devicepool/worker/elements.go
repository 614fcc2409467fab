package worker

import (
	"bytes"
	"errors"
	"fmt"

	"clbatch/internal/cl"
	"clbatch/jobs"
	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

// element reads one element, as it is after the steps so far.
func (r *runner) element(index int, i int64) (expr.Value, error) {
	b := r.held[index]
	if b.header.Type == array.Struct {
		return expr.Value{}, fmt.Errorf("buffer %q holds structs, which an expression cannot read", b.name)
	}
	room, err := r.scratchBytes(b.header.ElemSize())
	if err == nil {
		err = r.asBuffer(b, false)
	}
	if err == nil {
		err = r.stream.serial(nil, func(q cl.Queue, o cl.Order) error {
			return q.Read(b.mem(), b.place.offset+byteOffset(b.header, i), room, o)
		})
	}
	if err == nil {
		err = r.stream.drain()
	}
	if err != nil {
		return expr.Value{}, err
	}
	return jobs.Decode(room, b.header.Type), nil
}

// byteRange checks a range of elements and gives its place on the device. A nil count means the rest.
func (t *task) byteRange(name, key string, first, count *expr.Expr) (offset, size int64, err error) {
	h := t.named(name).header
	start, err := t.intOr(key, first, 0)
	if err != nil {
		return 0, 0, err
	}
	n, err := t.intOr("count", count, max(h.Len()-start, 0))
	switch {
	case err != nil:
		return 0, 0, err
	case start < 0 || n < 0 || start > h.Len() || n > h.Len()-start:
		return 0, 0, fmt.Errorf("%d elements from %s %d do not lie within buffer %q, which has %d", n, key, start, name, h.Len())
	case h.Pad && (start%3 != 0 || n%3 != 0):
		return 0, 0, fmt.Errorf("buffer %q is padded, so %s and count must be multiples of 3", name, key)
	}
	return byteOffset(h, start), byteOffset(h, n), nil
}

func (t *task) planFill(s *jobs.Fill) (element []byte, offset, size int64, err error) {
	if element, err = encodeElement(t.scope, s.Value, t.named(s.Buffer).header); err != nil {
		return nil, 0, 0, fmt.Errorf("value: %w", err)
	}
	offset, size, err = t.byteRange(s.Buffer, "start", s.Start, s.Count)
	return element, offset, size, err
}

func (r *runner) fillStep(s *jobs.Fill) error {
	element, offset, size, err := r.planFill(s)
	if err != nil {
		return err
	}
	b := r.named(s.Buffer)
	if err := r.asBuffer(b, true); err != nil {
		return err
	}
	return r.fill(b, element, offset, size)
}

func (l *lane) fill(b *buffer, element []byte, offset, size int64) error {
	const wide = 16 // drivers fill pattern by pattern
	if size == 0 {
		return nil
	}
	offset += b.place.offset
	if offset%wide == 0 && size%wide == 0 {
		element = bytes.Repeat(element, wide/len(element))
	}
	return l.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Fill(b.mem(), element, offset, size, o) })
}

func (t *task) planCopy(s *jobs.Copy) (fromOffset, toOffset, size int64, err error) {
	from, to := t.named(s.From).header, t.named(s.To).header
	if from.Pad != to.Pad {
		return 0, 0, 0, fmt.Errorf("a copy needs pad = true on both %q and %q, or on neither", s.From, s.To)
	}
	if from.Type != to.Type || (from.Type == array.Struct && from.Record.Descr != to.Record.Descr) {
		return 0, 0, 0, fmt.Errorf("a copy needs one element type, but %q is %v and %q is %v", s.From, from, s.To, to)
	}
	if fromOffset, size, err = t.byteRange(s.From, "start", s.Start, s.Count); err != nil {
		return 0, 0, 0, err
	}
	toOffset, room, err := t.byteRange(s.To, "to_start", s.ToStart, nil)
	if err == nil && size > room {
		err = fmt.Errorf("the copy of %d bytes does not fit the %d that buffer %q has from to_start on; give a count", size, room, s.To)
	}
	return fromOffset, toOffset, size, err
}

func (r *runner) copyStep(s *jobs.Copy) error {
	fromOffset, toOffset, size, err := r.planCopy(s)
	if err != nil || size == 0 {
		return err
	}
	from, to := r.named(s.From), r.named(s.To)
	if err := errors.Join(r.asBuffer(from, false), r.asBuffer(to, true)); err != nil {
		return err
	}
	move := func(from, to cl.Mem, fromOffset, toOffset int64) error {
		return r.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Copy(from, to, fromOffset, toOffset, size, o) })
	}
	fromOffset, toOffset = fromOffset+from.place.offset, toOffset+to.place.offset
	if from != to || max(fromOffset, toOffset)-min(fromOffset, toOffset) >= size {
		return move(from.mem(), to.mem(), fromOffset, toOffset)
	}
	// OpenCL refuses a copy onto itself, so it goes by way of a second block.
	if r.detour == nil || r.detour.size < size {
		if r.detour, err = r.memory.buffer(from.size); err != nil {
			return err
		}
		r.borrowed = append(r.borrowed, r.detour)
	}
	if err := move(from.mem(), r.detour.mem, fromOffset, 0); err != nil {
		return err
	}
	return move(r.detour.mem, to.mem(), 0, toOffset)
}
