package worker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
	"clbatch/internal/fileid"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// buffer is one array of one task on the device.
type buffer struct {
	name   string // that it was declared under
	header array.Header
	size   int64
	mode   jobs.ImageMode

	mem    cl.Mem
	offset int64
	exact  cl.Mem // a sub-buffer of just the array
	block  *block // unless it lies in the slab
	host   []byte // if it does

	guarded bool
	pattern int
	guard   []byte // as last downloaded

	image imageCopy
}

func declareBuffers(t *task) {
	buffers := make([]buffer, len(t.Buffers))
	t.made = make([]*buffer, len(buffers))
	for i, spec := range t.job.Buffers {
		h := t.Buffers[i].Header
		buffers[i] = buffer{name: spec.Name, header: h, size: h.Bytes(), mode: spec.Image, pattern: i}
		t.made[i] = &buffers[i]
	}
	t.held = append([]*buffer(nil), t.made...)
}

// load gives each buffer its place and its first contents. Every byte is set, so that no task sees
// what another left in pooled memory.
func (l *lane) load(t *task) error {
	declareBuffers(t)
	for i, b := range t.made {
		if err := l.loadBuffer(t, i, b); err != nil {
			return fmt.Errorf("buffer %q: %w", b.name, err)
		}
	}
	return nil
}

func (l *lane) loadBuffer(t *task, i int, b *buffer) error {
	from, mayWrite := &t.Buffers[i], t.binding.mayWrite[i]
	resident, err := l.findResident(t, from, mayWrite)
	if err != nil {
		return err
	}
	if resident != nil && !mayWrite {
		b.block, b.mem = resident, resident.mem
		return nil
	}
	if resident == nil && !from.Wanted {
		packed, err := l.pack(b)
		if err != nil {
			return err
		}
		if packed {
			return l.initialise(t, i, b)
		}
	}
	if b.block, err = l.memory.buffer(b.size + guardSize); err != nil {
		return err
	}
	b.mem, t.borrowed = b.block.mem, append(t.borrowed, b.block)
	if mayWrite {
		err := l.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Write(b.mem, b.size, l.pattern(b.pattern), o) })
		if err != nil {
			return err
		}
		b.guarded = true
	}
	if resident == nil {
		return l.initialise(t, i, b)
	}
	return l.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Copy(resident.mem, b.mem, 0, 0, b.size, o) })
}

// findResident gives the block that holds an input which is, or should be, kept on the device.
func (l *lane) findResident(t *task, from *jobs.TaskBuffer, mayWrite bool) (*block, error) {
	size := from.Header.Bytes()
	if len(from.Inputs) == 0 || size == 0 || !from.Shared && !from.Inputs[0].Produced {
		return nil, nil
	}
	if mayWrite && !l.memory.canSpare(2*size) {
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
		load = func(into *block) error { return l.readInputs(t, from, &buffer{mem: into.mem}) }
	}
	resident, err := l.memory.resident(keyOf(from), size+guardSize, load)
	if resident != nil {
		t.borrowed = append(t.borrowed, resident)
	}
	return resident, err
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
	spec := &t.job.Buffers[i]
	if from := &t.Buffers[i]; len(from.Inputs) > 0 {
		return l.readInputs(t, from, b)
	}
	if len(spec.Values) > 0 {
		data, err := encodeValues(t.scope, spec, b.header)
		if err != nil {
			return err
		}
		return l.send(t, b.header, false, func(p []byte, off int64) error { copy(p, data[off:]); return nil }, b, 0)
	}
	element, err := encodeElement(t.scope, spec.Fill, b.header)
	if err != nil {
		return fmt.Errorf("fill: %w", err)
	}
	if b.host == nil {
		return l.fill(b, element, 0, b.size)
	}
	for n := copy(b.host, element); n < len(b.host); {
		n += copy(b.host[n:], b.host[:n])
	}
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

// send puts an array into b, from byte base on.
func (l *lane) send(t *task, h array.Header, parallel bool, read func([]byte, int64) error, b *buffer, base int64) error {
	if b.host == nil {
		return l.upload(t, h, parallel, read, b.mem, base)
	}
	return read(b.host[base:base+h.Bytes()], 0)
}

func (l *lane) readInputs(t *task, from *jobs.TaskBuffer, b *buffer) error {
	t.result.Uploads++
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
			return l.send(t, r.Header, r.Parallel, r.Read, b, int64(i)*part)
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
	if b.host == nil {
		return readAll()
	}
	return t.timed(wire.Read, readAll)
}

// withInput opens an input, and sees that it is the planned file both before and after use.
func withInput(in jobs.Input, use func(fileid.File) error) error {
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

func unchanged(in jobs.Input, now fileid.ID, err error) error {
	if errors.Is(err, fs.ErrNotExist) || (err == nil && now != in.ID) {
		return fmt.Errorf("%s %w", in.Path, errChanged)
	}
	return err
}
