package worker

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"golang.org/x/sync/errgroup"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/internal/fileid"
	common "clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// buffer is one array of one task on the device.
type buffer struct {
	task     *task
	name     string // that it was declared under
	header   array.Header
	size     int64
	mode     jobs.ImageMode
	mayWrite bool // by the steps, as far as their signatures tell
	leaves   bool // it is written or compared after the last step

	place    place
	view     cl.Mem // a sub-buffer of just the array
	resident bool   // other tasks use it too
	reused   bool   // the next task of the batch has its place
	image    imageCopy

	// Its first contents come from source, or are filled in, or else have been uploaded to its place.
	source       *block
	sourceOffset int64
	filled       bool
	fill         uint64

	packed     bool // it has room in the slab
	slabOffset int64
	host       []byte // that room, or a mapping

	sums   sums
	damage damage
}

func (b *buffer) mem() cl.Mem { return b.place.block.mem }

// reuse says which buffers of a batch can have one block.
type reuse struct {
	buffer int
	size   int64
}

func declareBuffers(t *task) {
	buffers := make([]buffer, len(t.Buffers))
	t.made = make([]*buffer, len(buffers))
	for i, spec := range t.job.Buffers {
		h := t.Buffers[i].Header
		buffers[i] = buffer{task: t, name: spec.Name, header: h, size: h.Bytes(), mode: spec.Image, mayWrite: t.binding.mayWrite[i]}
		t.made[i] = &buffers[i]
	}
	t.held = append([]*buffer(nil), t.made...)
}

// load gives each buffer its place, and brings its first contents to the device or into the slab.
func (l *lane) load(t *task) error {
	declareBuffers(t)
	scale := l.guardScale(t.Buffers)
	for i, b := range t.made {
		b.place = l.layOut(b.size, scale, i)
		if err := l.loadBuffer(t, i, b); err != nil {
			return fmt.Errorf("buffer %q: %w", b.name, err)
		}
	}
	return nil
}

func (l *lane) loadBuffer(t *task, i int, b *buffer) error {
	resident, err := l.findResident(t, &t.Buffers[i], b)
	if err != nil {
		return err
	}
	if resident != nil && !b.mayWrite {
		b.resident = true
		b.place = resident.array
		b.sums.expected = resident.sum
		return nil
	}
	if err := l.slab.pack(l.device, b); err != nil {
		return err
	}
	if err := l.findBlock(t, i, b); err != nil {
		return err
	}
	if resident == nil {
		return l.initialise(t, i, b)
	}
	b.source, b.sourceOffset = resident, resident.array.offset
	b.sums.expected = resident.sum
	return nil
}

// findBlock lets the small buffers of a batch follow one another in one block, between the same guards.
func (l *lane) findBlock(t *task, i int, b *buffer) (err error) {
	const step = 16 << 10
	like := reuse{i, b.place.total()}
	b.reused = b.packed && len(l.batch) > 1 && !t.Buffers[i].Wanted
	if b.reused {
		like.size = roundUp(like.size, step)
		b.place.block = l.reused[like]
	}
	if b.place.block != nil {
		return nil
	}
	if b.place.block, err = l.memory.buffer(like.size); err != nil {
		return err
	}
	t.borrowed = append(t.borrowed, b.place.block)
	if b.reused {
		l.reused[like] = b.place.block
	}
	return nil
}

// findResident gives the block that holds an input which is, or should be, kept on the device.
func (l *lane) findResident(t *task, from *jobs.TaskBuffer, b *buffer) (*block, error) {
	if len(from.Inputs) == 0 || b.size == 0 || !from.Shared && !from.Inputs[0].Produced {
		return nil, nil
	}
	if b.mayWrite && !l.memory.canSpare(2*b.size) {
		return nil, nil
	}
	for _, in := range from.Inputs {
		id, err := fileid.Stat(in.Path)
		if err := unchanged(in, id, err); err != nil {
			return nil, err
		}
	}
	var load func(*block) error
	if from.Shared {
		load = func(into *block) error { return l.loadResident(t, from, b.place, into) }
	}
	resident, err := l.memory.resident(keyOf(from), b.place.total(), load)
	if resident != nil {
		t.borrowed = append(t.borrowed, resident)
	}
	return resident, err
}

func (l *lane) loadResident(t *task, from *jobs.TaskBuffer, array place, into *block) error {
	array.block = into
	b := &buffer{place: array}
	if err := l.readInputs(t, from, b); err != nil {
		return err
	}
	into.array, into.sum = array, b.sums.expected
	l.checker.paint(array)
	return l.checker.run()
}

// keyOf names an array by the files that it comes from and how they are read.
func keyOf(from *jobs.TaskBuffer) residentKey {
	h, read := from.Header, from.Read
	text := fmt.Appendln(nil, h.Type, h.Shape, h.Pad, read.Offset, read.Slice, read.Member)
	if read.Table.Given() {
		text = fmt.Appendf(text, "%#v\n", read.Table)
	}
	if read.Cast != 0 {
		text = fmt.Appendln(text, "cast from", read.Type)
	}
	for _, in := range from.Inputs {
		if in.Produced {
			// Its maker keyed it before publishing, which changes this alone. The planner has
			// checked that nothing else has touched it.
			in.ID.Ctime = 0
		}
		text = fmt.Appendln(text, in.Path, in.ID)
	}
	return sha256.Sum256(text)
}

func (l *lane) initialise(t *task, i int, b *buffer) error {
	spec, from := &t.job.Buffers[i], &t.Buffers[i]
	if b.packed && len(from.Inputs)+len(spec.Values) > 0 {
		b.source, b.sourceOffset = &l.slab.block, b.slabOffset
	}
	if len(from.Inputs) > 0 {
		return l.readInputs(t, from, b)
	}
	if len(spec.Values) > 0 {
		data, err := encodeValues(t.scope, spec, b.header)
		if err != nil {
			return err
		}
		var sum checksum
		err = l.send(t, b.header, false, func(p []byte, off int64) error { copy(p, data[off:]); return nil }, b, 0, &sum)
		b.sums.expected = sum.total()
		return err
	}
	element, err := encodeElement(t.scope, spec.Fill, b.header)
	if err != nil {
		return fmt.Errorf("fill: %w", err)
	}
	b.filled = true
	b.fill = binary.LittleEndian.Uint64(bytes.Repeat(element, 8/len(element)))
	return nil
}

func encodeValues(scope *jobs.Scope, spec *jobs.Buffer, h array.Header) ([]byte, error) {
	data := make([]byte, h.Bytes())
	for i, e := range spec.Values {
		if err := encodeNumber(data[byteOffset(h, int64(i)):], scope, e, h.Type); err != nil {
			return nil, fmt.Errorf("values[%d]: %w", i, err)
		}
	}
	return data, nil
}

// byteOffset is where flat element i lies on the device.
func byteOffset(h array.Header, i int64) int64 {
	if h.Pad {
		i = i/3*4 + i%3
	}
	return i * int64(h.ElemSize())
}

// send puts an array into b, from byte base on, and adds it to b's checksum.
func (l *lane) send(t *task, h array.Header, parallel bool, read func([]byte, int64) error, b *buffer, base int64, sum *checksum) error {
	summed := func(piece []byte, offset int64) error {
		return readSummed(piece, h.Unit(), func(part []byte, at int64) error {
			err := read(part, offset+at)
			sum.add(part, base+offset+at)
			return err
		})
	}
	if b.packed {
		return summed(b.host[base:base+h.Bytes()], 0)
	}
	return l.upload(t, h, parallel, summed, b.mem(), b.place.offset+base)
}

var unpinned = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// readSummed fills pinned memory, which a stray write can reach before its checksum is taken, by way
// of memory that none can. The parts are small enough to stay in the cache.
func readSummed(pinned []byte, unit int, read func(part []byte, at int64) error) error {
	const partSize = 256 << 10
	room := unpinned.Get().(*[pieceSize]byte)
	defer unpinned.Put(room)
	step := max(partSize/max(unit, 1), 1) * max(unit, 1)
	for at := 0; at < len(pinned); at += step {
		part := room[:min(step, len(pinned)-at)]
		if err := read(part, int64(at)); err != nil {
			return err
		}
		copy(pinned[at:], part)
	}
	return nil
}

func (l *lane) readInputs(t *task, from *jobs.TaskBuffer, b *buffer) error {
	t.result.Uploads++
	var sum checksum
	defer func() { b.sums.expected = sum.total() }()
	part := from.Header.Bytes() / int64(len(from.Inputs))
	readPart := func(i int) error {
		return withInput(from.Inputs[i], func(file fileid.File) error {
			r, done, err := openInput(file, from.Inputs[i], from)
			if err != nil {
				return err
			}
			defer done()
			defer r.Close()
			if r.Header.Bytes() != part {
				return fmt.Errorf("%s %w", file.Path, errChanged)
			}
			return l.send(t, r.Header, r.Parallel, r.Read, b, int64(i)*part, &sum)
		})
	}
	readAll := func() error {
		if len(from.Inputs) == 1 {
			return readPart(0)
		}
		var group errgroup.Group
		group.SetLimit(wire.Lanes)
		for i := range from.Inputs {
			group.Go(func() error { return readPart(i) })
		}
		return group.Wait()
	}
	if !b.packed {
		return readAll()
	}
	return t.timed(wire.Read, readAll)
}

// withInput opens an input, and sees that it is the planned file both before and after use.
func withInput(in common.Input, use func(fileid.File) error) error {
	if !in.Produced {
		in.ID.Outwait()
	}
	file, id, err := fileid.Open(in.Path)
	if err == nil {
		defer file.Close()
	}
	if err := unchanged(in, id, err); err != nil {
		return err
	}
	used := use(file)
	id, err = file.ID()
	if err := unchanged(in, id, err); err != nil {
		return err
	}
	return used
}

func unchanged(in common.Input, now fileid.ID, err error) error {
	if errors.Is(err, fs.ErrNotExist) || (err == nil && now != in.ID) {
		return fmt.Errorf("%s %w", in.Path, errChanged)
	}
	return err
}
