package worker

import (
	"container/list"
	"math/bits"
	"sync"

	"clbatch/internal/cl"
)

// memory pools the device's buffers and images, and keeps arrays resident for later tasks. When the
// limit is near, what has gone unused longest is freed.
type memory struct {
	device     *device
	limit      int64
	spareLimit int64

	mu        sync.Mutex
	total     int64
	spare     int64
	unused    list.List // of *block, least recently used first
	empty     map[form][]*block
	residents map[residentKey]*block
}

const (
	maxUnusedBlocks = 4096
	maxViews        = 64 // of an unused block
)

// form is what makes two blocks interchangeable.
type form struct {
	size  int64
	image cl.ImageShape // zero for a buffer
}

// block is one allocation.
type block struct {
	form
	mem   cl.Mem
	users int
	place *list.Element       // in unused
	views map[[2]int64]cl.Mem // sub-buffers, by offset and size
	busy  cl.Event            // of a command that must end before it is written

	// A resident holds an array that tasks only read.
	key    residentKey
	loaded chan struct{}
	array  place
	sum    uint64
}

type residentKey [32]byte

func newMemory(d *device, limit int64) *memory {
	m := &memory{device: d, limit: limit, spareLimit: limit, empty: map[form][]*block{}, residents: map[residentKey]*block{}}
	if d.isCPU() {
		m.spareLimit = min(limit, 1<<30) // it is the host's memory
	}
	return m
}

// buffer gives a block of at least size bytes, which holds whatever was left in it.
func (m *memory) buffer(size int64) (*block, error) {
	m.mu.Lock()
	b, err := m.take(m.bufferForm(size))
	m.mu.Unlock()
	if err == nil {
		b.await()
	}
	return b, err
}

// await waits until a block that has just been taken may be written. If the command has failed, so
// will the next.
func (b *block) await() {
	if b.busy != 0 {
		_ = b.busy.Wait()
		b.busy.Release()
		b.busy = 0
	}
}

// after makes whoever takes the block next wait for a command.
func (m *memory) after(b *block, e cl.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b.busy.Release()
	b.busy = e
}

// view gives a sub-buffer of just the array, which is what a kernel is passed.
func (m *memory) view(p place) (cl.Mem, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := p.block
	part := [2]int64{p.offset, max(p.size, 1)} // OpenCL has no empty buffers
	if made := b.views[part]; made != 0 {
		return made, nil
	}
	made, err := b.mem.Part(part[0], part[1])
	if err != nil {
		return 0, err
	}
	if b.views == nil {
		b.views = map[[2]int64]cl.Mem{}
	}
	b.views[part] = made
	return made, nil
}

func (b *block) releaseViews() {
	for _, view := range b.views {
		view.Release()
	}
	clear(b.views)
}

// hold adds a user to a block that has one.
func (m *memory) hold(b *block) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.use(b)
}

// spareBuffer is buffer for memory that the scheduler has not reserved. It returns nil rather than
// crowd out a task.
func (m *memory) spareBuffer(size int64) *block {
	if !m.canSpare(size) {
		return nil
	}
	b, _ := m.buffer(size)
	return b
}

func (m *memory) hasRoom(size int64) bool { return m.total-m.spare+size <= m.limit/2 }

// canSpare reports whether size bytes beyond what tasks have reserved would do no harm.
func (m *memory) canSpare(size int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hasRoom(size)
}

func (m *memory) image(shape cl.ImageShape, size int64) (*block, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.take(form{size, shape})
}

// bufferForm rounds up by at most an eighth, so that files of nearly one size share blocks.
func (m *memory) bufferForm(size int64) form {
	step := int64(1) << max(bits.Len64(uint64(size))-4, 12)
	rounded := (size + step - 1) / step * step
	if rounded > m.device.info.MaxBuffer || !m.hasRoom(rounded) {
		return form{size: size}
	}
	return form{size: rounded}
}

func (m *memory) take(f form) (*block, error) {
	if blocks := m.empty[f]; len(blocks) > 0 {
		b := blocks[len(blocks)-1]
		m.use(b)
		return b, nil
	}
	for m.unused.Len() > 0 && m.total+f.size > m.limit {
		m.freeOldest()
	}
	b := &block{form: f, users: 1}
	var err error
	if f.image.Kind != 0 {
		b.mem, err = m.device.context.NewImage(f.image)
	} else {
		b.mem, err = m.device.context.NewBuffer(f.size)
	}
	if err != nil {
		return nil, err
	}
	m.total += f.size
	return b, nil
}

func (m *memory) use(b *block) {
	if b.users++; b.users > 1 {
		return
	}
	m.unused.Remove(b.place)
	m.spare -= b.size
	if b.loaded != nil {
		return
	}
	blocks := m.empty[b.form]
	for i := len(blocks) - 1; ; i-- {
		if blocks[i] == b {
			blocks = append(blocks[:i], blocks[i+1:]...)
			break
		}
	}
	if m.empty[b.form] = blocks; len(blocks) == 0 {
		delete(m.empty, b.form)
	}
}

func (m *memory) freeOldest() {
	b := m.unused.Front().Value.(*block)
	m.use(b)
	m.evict(b)
	m.total -= b.size
	b.releaseViews()
	b.busy.Release()
	b.mem.Release()
}

func (m *memory) evict(b *block) {
	if m.residents[b.key] == b {
		delete(m.residents, b.key)
	}
}

// put gives back a block on which no command is pending.
func (m *memory) put(b *block) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b.users--; b.users > 0 {
		return
	}
	if m.residents[b.key] != b {
		b.loaded = nil
		m.empty[b.form] = append(m.empty[b.form], b)
	}
	if len(b.views) > maxViews {
		b.releaseViews()
	}
	b.place = m.unused.PushBack(b)
	m.spare += b.size
	for m.unused.Len() > maxUnusedBlocks || m.spare > m.spareLimit {
		m.freeOldest()
	}
}

// drop frees all that no task is using.
func (m *memory) drop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.unused.Len() > 0 {
		m.freeOldest()
	}
}

// resident gives the block that holds key's array. If there is none, load fills a new one while
// other callers wait; with a nil load the answer is then nil.
func (m *memory) resident(key residentKey, size int64, load func(*block) error) (*block, error) {
	for {
		m.mu.Lock()
		b := m.residents[key]
		if b == nil {
			break
		}
		m.use(b)
		loaded := b.loaded
		m.mu.Unlock()
		<-loaded
		if m.holds(b) {
			return b, nil
		}
		m.put(b) // its load failed; ours will show why
	}
	if load == nil {
		m.mu.Unlock()
		return nil, nil
	}
	b, err := m.take(m.bufferForm(size))
	if err != nil {
		m.mu.Unlock()
		return nil, err
	}
	loaded := make(chan struct{})
	defer close(loaded)
	b.key, b.loaded, m.residents[key] = key, loaded, b
	m.mu.Unlock()
	b.await()
	if err := load(b); err != nil {
		m.mu.Lock()
		m.evict(b)
		m.mu.Unlock()
		m.put(b)
		return nil, err
	}
	return b, nil
}

func (m *memory) holds(b *block) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.residents[b.key] == b
}

// keep makes an array that its task has finished writing resident.
func (m *memory) keep(key residentKey, array place, sum uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := array.block
	if b.loaded == nil && m.residents[key] == nil {
		b.array, b.sum = array, sum
		b.key, b.loaded, m.residents[key] = key, make(chan struct{}), b
		close(b.loaded)
	}
}
