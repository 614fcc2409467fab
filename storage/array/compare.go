package array

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"sync"
)

// ErrDiffers is what a comparison fails with if the shapes or the values differ.
var ErrDiffers = errors.New("differ")

// Expecting gives the options for a table that a buffer described by got is to be compared with.
func Expecting(got Header, keys TableKeys) ReadOptions {
	return ReadOptions{Type: got.Type, Shape: got.Shape, Table: keys, Expected: true}
}

// OpenExpected opens the file that a buffer described by got is to be compared with.
// Formats that state no type or shape take them from got. files may be nil.
func OpenExpected(file io.ReaderAt, size int64, name string, got Header, files Files) (*Reader, error) {
	f, err := findFormat(name, false)
	if err != nil {
		return nil, err
	}
	got.Pad = false
	if files == nil {
		files = OSFiles{}
	}
	d := Dataset{name: name, format: f}
	switch {
	case f.is(tabular):
		return Open(file, size, name, Expecting(got, TableKeys{}))
	case f.is(headless):
		d.stored, err = rawArray(file, size, ReadOptions{}, got)
	default:
		d.stored, err = f.open(file, size, ReadOptions{Type: got.Type, Shape: got.Shape, path: name, Files: files})
	}
	if err != nil {
		return nil, named(name, err)
	}
	if f.is(dropsOnes) {
		d.stored = d.stored.withOnes(got.Shape)
	}
	return d.onlyReader(ReadOptions{})
}

// isFlattened reports whether a table lists an array's values in one column, in one row, or with a
// row for each index of its leading axes.
func isFlattened(table, h Header) bool {
	if table.Len() != h.Len() {
		return false
	}
	if len(table.Shape) != 2 {
		return true
	}
	for i := range h.Shape {
		if (Header{Shape: h.Shape[i:]}).Len() == table.Shape[1] {
			return true
		}
	}
	return false
}

// Compare returns a Sink whose Close fails unless every value is within atol + rtol*|want| of want's.
// NaN equals NaN. Closing the Sink also closes want.
func Compare(want *Reader, name string, got Header, rtol, atol float64) (Sink, error) {
	if err := got.Check(); err != nil {
		return nil, named(name, err)
	}
	if !(rtol >= 0 && atol >= 0) {
		return nil, fmt.Errorf("%s: rtol and atol must be 0 or more", name)
	}
	if !slices.Equal(want.Header.Shape, got.Shape) {
		return nil, fmt.Errorf("%s: the shapes %w: got %s, want %s", name, ErrDiffers, got, want.Header)
	}
	sameCount := func(a, b Field) bool { return a.Count == b.Count }
	if !slices.EqualFunc(want.Header.fields(), got.fields(), sameCount) {
		return nil, fmt.Errorf("%s: the elements of %s and of the expected %s have different members", name, got, want.Header)
	}
	c := &comparer{want: want, got: got, rtol: rtol, atol: atol}
	return &sink{encoder: c, name: name, header: got, release: want.Close}, nil
}

type comparer struct {
	want       *Reader
	got        Header
	rtol, atol float64

	mu    sync.Mutex
	found mismatches
}

// mismatches counts the values that differ, and keeps the one that is furthest past its tolerance.
type mismatches struct {
	count     int64
	excess    float64
	index     int64
	member    string
	got, want []byte
}

func (m *mismatches) isBeatenBy(excess float64, index int64) bool {
	return m.count == 0 || excess > m.excess || excess == m.excess && index < m.index
}

func (c *comparer) Parallel() bool { return c.want.Parallel }

func (c *comparer) Write(p []byte, off int64) error {
	gotSize, wantSize := c.got.ElemSize(), c.want.Header.ElemSize()
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	index := off / int64(gotSize)
	for got := range slices.Chunk(p, scratchSize/wantSize*gotSize) {
		n := len(got) / gotSize
		want := scratch[:n*wantSize]
		if err := c.want.elements.read(want, index*int64(wantSize)); err != nil {
			return err
		}
		c.merge(c.compareElements(got, want, index))
		index += int64(n)
	}
	return nil
}

func (c *comparer) compareElements(got, want []byte, first int64) (m mismatches) {
	if c.got.Type != Struct && c.want.Header.Type != Struct {
		c.compareValues(&m, got, c.got.Type, want, c.want.Header.Type, func(i int) (int64, string) { return first + int64(i), "" })
		return m
	}
	gotFields, wantFields := c.got.fields(), c.want.Header.fields()
	for index := first; len(got) > 0; index++ {
		for k, g := range gotFields {
			w := wantFields[k]
			c.compareValues(&m, got[g.Offset:][:g.Count*g.Type.Size()], g.Type, want[w.Offset:], w.Type,
				func(int) (int64, string) { return index, g.Name })
		}
		got, want = got[c.got.ElemSize():], want[c.want.Header.ElemSize():]
	}
	return m
}

// compareValues compares all of got with the start of want. place says where the i-th value belongs.
func (c *comparer) compareValues(m *mismatches, got []byte, gt Type, want []byte, wt Type, place func(i int) (int64, string)) {
	var gs, ws [64]float64
	total := len(got) / gt.Size()
	for start := 0; start < total; start += len(gs) {
		n := min(len(gs), total-start)
		convert(bytesOf(gs[:]), F64, got[start*gt.Size():][:n*gt.Size()], gt)
		convert(bytesOf(ws[:]), F64, want[start*wt.Size():][:n*wt.Size()], wt)
		for k := range n {
			g, w := got[(start+k)*gt.Size():], want[(start+k)*wt.Size():]
			distance := math.Abs(gs[k] - ws[k])
			excess := math.Inf(1)
			switch {
			case math.IsNaN(distance) || math.IsInf(gs[k], 0) || math.IsInf(ws[k], 0):
				if gs[k] == ws[k] || math.IsNaN(gs[k]) && math.IsNaN(ws[k]) {
					continue
				}
			default:
				if mayBeRounded(gs[k], gt) || mayBeRounded(ws[k], wt) {
					distance = exactDistance(g, gt, gs[k], w, wt, ws[k])
				}
				excess = distance - (c.atol + c.rtol*math.Abs(ws[k]))
				if distance == 0 || excess <= 0 {
					continue
				}
			}
			if index, member := place(start + k); m.isBeatenBy(excess, index) {
				m.excess, m.index, m.member = excess, index, member
				m.got, m.want = appendValue(m.got[:0], gt, g), appendValue(m.want[:0], wt, w)
			}
			m.count++
		}
	}
}

// mayBeRounded reports whether v is an integer too large for float64 to be sure to hold it.
func mayBeRounded(v float64, t Type) bool { return math.Abs(v) >= 1<<53 && !t.IsFloat() }

// exactDistance subtracts before it rounds. Each value comes as its bytes and as the nearest float64.
func exactDistance(a []byte, at Type, af float64, b []byte, bt Type, bf float64) float64 {
	if at == bt && [8]byte(a) == [8]byte(b) {
		return 0
	}
	exact := func(p []byte, t Type, f float64) *big.Float {
		switch t {
		case I64:
			return new(big.Float).SetInt64(view[int64](p)[0])
		case U64:
			return new(big.Float).SetUint64(view[uint64](p)[0])
		}
		return big.NewFloat(f)
	}
	d, _ := new(big.Float).Sub(exact(a, at, af), exact(b, bt, bf)).Float64()
	return math.Abs(d)
}

func (c *comparer) merge(m mismatches) {
	if m.count == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	total := c.found.count + m.count
	if c.found.isBeatenBy(m.excess, m.index) {
		c.found = m
	}
	c.found.count = total
}

func (c *comparer) Close() error {
	m := c.found
	if m.count == 0 {
		return nil
	}
	return &Mismatch{Index: unravel(m.index, c.got.Shape), mismatches: m, of: c.got.Len() * c.got.valuesPerElement(), rtol: c.rtol, atol: c.atol}
}

// Mismatch is the error of a comparison that found values to differ.
type Mismatch struct {
	Index []int64 // of the worst

	mismatches
	of         int64
	rtol, atol float64
}

func (*Mismatch) Unwrap() error { return ErrDiffers }

func (m *Mismatch) Error() string {
	place := formatShape(m.Index)
	if m.member != "" {
		place += "." + m.member
	}
	return fmt.Sprintf("mismatch in %d of %d values (rtol = %g, atol = %g); the worst is at index %s: got %s, want %s",
		m.count, m.of, m.rtol, m.atol, place, m.got, m.want)
}
