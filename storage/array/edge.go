package array

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"clbatch/storage/array/internal/chunk"
)

func (c *Cut) check(h Header) error {
	if c.Axis < 0 || c.Axis >= len(h.Shape) {
		return fmt.Errorf("%s has no axis %d to cut", h, c.Axis)
	}
	length := h.Shape[c.Axis]
	beyond := c.Lo < 0 || c.Hi > length
	switch {
	case c.Lo > c.Hi, c.Lo < -maxBytes/2, c.Hi > maxBytes/2, beyond && c.Edge == NoEdge:
		return fmt.Errorf("the rows %d to %d are not a range within axis %d of %s", c.Lo, c.Hi, c.Axis, h)
	case c.Edge > Constant, len(c.Fill) != 0 && len(c.Fill) != h.ElemSize():
		return errors.New("the edge is of no known kind, or its value is not one element")
	case beyond && length == 0 && c.Edge != Constant:
		return fmt.Errorf("axis %d of %s has no rows to repeat at its edge", c.Axis, h)
	}
	return nil
}

// period is the number of rows after which an edge repeats, or 0 if it is one row throughout.
func (e Edge) period(length int64) int64 {
	switch e {
	case Wrap:
		return length
	case Reflect:
		return 2 * length
	case Mirror:
		return 2*length - 2
	}
	return 0
}

// source gives the row of the array that stands at any row.
func (e Edge) source(row, length int64) int64 {
	period := e.period(length)
	if period == 0 {
		return min(max(row, 0), length-1)
	}
	row = (row%period + period) % period
	switch {
	case row < length:
		return row
	case e == Reflect:
		return period - 1 - row
	}
	return period - row
}

// sources gives the smallest range of the array that holds the sources of some rows.
func (e Edge) sources(rows Range, length int64) Range {
	first, last := e.source(rows.Lo, length), e.source(rows.Hi-1, length)
	hull := Range{min(first, last), max(first, last) + 1}
	period := e.period(length)
	includes := func(row int64) bool { return period > 0 && ((row-rows.Lo)%period+period)%period < rows.Len() }
	if includes(0) || e == Reflect && includes(-1) {
		hull.Lo = 0
	}
	if includes(length-1) || e == Reflect && includes(length) {
		hull.Hi = length
	}
	return hull
}

// A segment is the rows of a cut that are before, within or after the array.
type segment struct {
	rows    Range
	sources Range // empty for a constant
	within  bool
	data    flat // the sources
}

func (c *Cut) segments(length int64) (all []segment) {
	for i, rows := range [...]Range{{c.Lo, min(c.Hi, 0)}, {max(c.Lo, 0), min(c.Hi, length)}, {max(c.Lo, length), c.Hi}} {
		switch {
		case rows.Len() <= 0:
		case i == 1:
			all = append(all, segment{rows: rows, sources: rows, within: true})
		case c.Edge == Constant || length == 0:
			all = append(all, segment{rows: rows})
		default:
			all = append(all, segment{rows: rows, sources: c.Edge.sources(rows, length)})
		}
	}
	return all
}

// Sources lists the rows that the cut reads from an axis of that length, in order, and none twice.
func (c *Cut) Sources(length int64) (rows []Range) {
	segments := c.segments(length)
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.sources.Lo, b.sources.Lo) })
	for _, s := range segments {
		switch n := len(rows); {
		case s.sources.Len() == 0:
		case n > 0 && s.sources.Lo <= rows[n-1].Hi:
			rows[n-1].Hi = max(rows[n-1].Hi, s.sources.Hi)
		default:
			rows = append(rows, s.sources)
		}
	}
	return rows
}

// edged is a cut that goes beyond the array. It is a series of blocks, one for each index of the axes before the cut's.
type edged struct {
	cut      *Cut
	length   int64 // of the axis
	rowBytes int64
	segments []segment
}

func (r *Reader) openEdged(s stored, v selection) (flat, error) {
	axis, elem := v.cut.Axis, v.header.ElemSize()
	blocks := product(v.shape[:axis])
	e := &edged{cut: v.cut, length: v.shape[axis], rowBytes: product(v.shape[axis+1:]) * int64(elem)}
	e.segments = v.cut.segments(e.length)
	spool := func(source flat, rows Range) flat {
		kept := newSpooled(source, blocks*rows.Len()*e.rowBytes, elem)
		r.hold(kept.close)
		return flat{data: kept, parallel: true}
	}
	open := func(rows Range) (flat, error) { return r.openRows(s, v, rows) }
	if s.region == nil && !s.parallel && v.cut.Edge != Constant { // one pass has to serve all the segments
		sources := v.cut.Sources(e.length)
		hull := Range{sources[0].Lo, sources[len(sources)-1].Hi}
		all, err := open(hull)
		if err != nil {
			return flat{}, err
		}
		all = spool(all, hull)
		open = func(rows Range) (flat, error) {
			return crop(all, []int64{blocks, hull.Len()}, e.rowBytes, []Range{{0, blocks}, {rows.Lo - hull.Lo, rows.Hi - hull.Lo}}), nil
		}
	}
	result := flat{data: e, parallel: true}
	for i, part := range e.segments {
		if part.sources.Len() == 0 {
			continue
		}
		data, err := open(part.sources)
		if err != nil {
			return flat{}, err
		}
		if !part.within && s.region != nil { // rows are read backwards, and again and again
			data = spool(data, part.sources)
		}
		e.segments[i].data = data
		result.parallel = result.parallel && data.parallel
	}
	return result, nil
}

func (e *edged) ReadAt(p []byte, off int64) (int, error) {
	// The rows within the array come first, as they use the rest of p on their way.
	for _, within := range [...]bool{true, false} {
		for _, s := range e.segments {
			read := e.readBeyond
			if within {
				read = e.readWithin
			}
			if s.within != within {
				continue
			}
			if err := read(s, p, off); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// before counts the bytes of a segment that come before an offset of the cut.
func (e *edged) before(s segment, off int64) int64 {
	block, start, size := e.cut.Len()*e.rowBytes, (s.rows.Lo-e.cut.Lo)*e.rowBytes, s.rows.Len()*e.rowBytes
	return off/block*size + min(max(off%block-start, 0), size)
}

// offset gives the place in the cut of a segment's byte.
func (e *edged) offset(s segment, at int64) int64 {
	size := s.rows.Len() * e.rowBytes
	return (at/size*e.cut.Len()+s.rows.Lo-e.cut.Lo)*e.rowBytes + at%size
}

// readWithin reads the segment's share of p in one call, and then moves its blocks apart.
func (e *edged) readWithin(s segment, p []byte, off int64) error {
	first, end := e.before(s, off), e.before(s, off+int64(len(p)))
	if first == end {
		return nil
	}
	packed := p[e.offset(s, first)-off:][:end-first]
	if err := s.data.read(packed, first); err != nil {
		return err
	}
	size := s.rows.Len() * e.rowBytes
	for at := (end - 1) / size * size; at > first; at -= size {
		copy(p[e.offset(s, at)-off:], packed[at-first:end-first])
		end = at
	}
	return nil
}

func (e *edged) readBeyond(s segment, p []byte, off int64) error {
	first, end := e.before(s, off), e.before(s, off+int64(len(p)))
	if first == end {
		return nil
	}
	size, sourceSize := s.rows.Len()*e.rowBytes, s.sources.Len()*e.rowBytes
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	rows := rowWindow{source: s.data, room: scratch[:windowSize/e.rowBytes*e.rowBytes],
		limits: Range{first / size * sourceSize, ((end-1)/size + 1) * sourceSize}}
	for at := first; at < end; {
		part := p[e.offset(s, at)-off:][:min(e.rowBytes-at%e.rowBytes, end-at)]
		if sourceSize == 0 {
			chunk.Fill(part, e.cut.Fill)
		} else {
			row := e.cut.Edge.source(s.rows.Lo+at%size/e.rowBytes, e.length)
			if err := rows.read(part, at/size*sourceSize+(row-s.sources.Lo)*e.rowBytes+at%e.rowBytes); err != nil {
				return err
			}
		}
		at += int64(len(part))
	}
	return nil
}

// rowWindow serves reads of short rows, forwards or backwards, from few long ones.
type rowWindow struct {
	source flat
	limits Range  // of the bytes that may be wanted
	room   []byte // for whole rows
	held   Range
}

func (w *rowWindow) read(p []byte, at int64) error {
	size := int64(len(w.room))
	if size == 0 || len(p) >= longRun {
		return w.source.read(p, at)
	}
	if at < w.held.Lo || at >= w.held.Hi {
		start := at / size * size
		w.held = Range{max(start, w.limits.Lo), min(start+size, w.limits.Hi)}
		if err := w.source.read(w.room[:w.held.Len()], w.held.Lo); err != nil {
			return err
		}
	}
	copy(p, w.room[at-w.held.Lo:])
	return nil
}
