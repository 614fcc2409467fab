package worker

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"clbatch/internal/cl"
)

//go:embed checker.cl
var checkerSource string

// These agree with checker.cl.
const (
	operationsPerLaunch = 8
	tileSize            = 1024 * wordSize
)

const (
	maxCheckerGroups = 512
	maxAnswers       = 1 << 15
)

type operationKind int64

// All but the first two give the checksum of the bytes.
const (
	paintGuard   operationKind = iota
	inspectGuard               // gives its damage
	fillArray
	loadArray  // from the other block
	storeArray // to the other block
	sumArray
)

// operation is work on the bytes of a block from lo up to hi.
type operation struct {
	kind        operationKind
	place       place
	lo, hi      int64
	other       *block
	otherOffset int64
	value       uint64  // what is filled in, or a guard's pattern
	answer      *uint64 // set by collect; may be nil
}

// checker runs the worker's own kernel on a lane's stream. A launch costs more than most operations,
// so they wait for flush, and share it.
type checker struct {
	device  *device
	stream  *stream
	kernel  cl.Kernel
	answers cl.Mem // one for each work-group of each operation
	host    *cl.Pinned

	waiting  []operation
	launched []launched
	used     int // answers
	count    int // the kernel's argument
	blocks   [2 * operationsPerLaunch]*block
	scratch  []byte
}

type launched struct {
	kind          operationKind
	answer        *uint64
	first, groups int
}

func (d *device) checkerGroup() int64 {
	if d.isCPU() {
		return 1
	}
	return 1 << (bits.Len64(uint64(min(d.info.MaxGroup, 256))) - 1)
}

func (d *device) checkerRecipe() recipe {
	return recipe{text: checkerSource, options: fmt.Sprint("-cl-std=CL1.2 -DGROUP=", d.checkerGroup())}
}

func newChecker(d *device, s *stream, program cl.Program) (c *checker, err error) {
	c = &checker{device: d, stream: s}
	defer func() {
		if err != nil {
			c.release()
		}
	}()
	if c.kernel, err = program.NewKernel("operate"); err != nil {
		return c, err
	}
	if c.answers, err = d.context.NewBuffer(8 * maxAnswers); err != nil {
		return c, err
	}
	if c.host, err = d.pin(8 * maxAnswers); err != nil {
		return c, err
	}
	for n := range operationsPerLaunch {
		if err := c.setOperation(n, operation{}, 0); err != nil {
			return c, err
		}
	}
	for i := range c.blocks {
		if err := c.kernel.SetMem(blockParam(i), 0); err != nil {
			return c, err
		}
	}
	return c, c.kernel.SetMem(0, c.answers)
}

func (c *checker) release() {
	c.kernel.Release()
	c.answers.Release()
	if c.host != nil {
		c.host.Release()
	}
}

func (c *checker) add(o operation) {
	if o.answer != nil {
		*o.answer = 0
	}
	if o.lo < o.hi {
		c.waiting = append(c.waiting, o)
	}
}

// onArray adds an operation on a whole array.
func (c *checker) onArray(o operation) {
	o.lo, o.hi = o.place.offset, o.place.offset+o.place.size
	c.add(o)
}

// paint writes an array's guards.
func (c *checker) paint(p place) { c.onGuards(paintGuard, p, nil, nil) }

// inspect looks at an array's guards.
func (c *checker) inspect(p place, found *damage) {
	c.onGuards(inspectGuard, p, &found.before, &found.after)
}

func (c *checker) onGuards(kind operationKind, p place, before, after *uint64) {
	end := p.offset + p.size
	c.add(operation{kind: kind, place: p, lo: 0, hi: p.offset, value: p.pattern, answer: before})
	c.add(operation{kind: kind, place: p, lo: end, hi: end + p.after, value: p.pattern, answer: after})
}

// flush enqueues the operations that are waiting. After an error, none is.
func (c *checker) flush(t timer) error {
	defer func() { c.waiting = c.waiting[:0] }()
	for operations := range slices.Chunk(c.waiting, operationsPerLaunch) {
		if err := c.launch(operations, t); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) launch(operations []operation, t timer) error {
	var tiles int64
	for _, o := range operations {
		tiles = max(tiles, (o.hi-o.lo+tileSize-1)/tileSize)
	}
	groups := int(min(tiles, 4*c.device.info.ComputeUnits, maxCheckerGroups))
	if c.used+groups*len(operations) > maxAnswers {
		if err := c.collect(); err != nil {
			return err
		}
	}
	for n, o := range operations {
		if err := c.setOperation(n, o, c.used); err != nil {
			return err
		}
		if o.answer != nil {
			c.launched = append(c.launched, launched{o.kind, o.answer, c.used, groups})
		}
		c.used += groups
	}
	if err := c.setCount(len(operations)); err != nil {
		return err
	}
	group := c.device.checkerGroup()
	geometry := cl.Range{Global: []int64{int64(groups) * group}, Local: []int64{group}}
	return c.stream.serial(t, func(q cl.Queue, o cl.Order) error { return q.Launch(c.kernel, geometry, o) })
}

func blockParam(i int) int { return 2 + i/2*3 + i%2 }

func (c *checker) setOperation(n int, o operation, firstAnswer int) error {
	c.scratch = c.scratch[:0]
	for _, field := range [8]int64{int64(o.kind), o.lo, o.hi, o.place.offset, o.otherOffset, int64(o.value), int64(firstAnswer)} {
		c.scratch = binary.LittleEndian.AppendUint64(c.scratch, uint64(field))
	}
	if err := c.kernel.SetBytes(blockParam(2*n)+2, c.scratch); err != nil {
		return err
	}
	if err := c.setBlock(2*n, o.place.block); err != nil {
		return err
	}
	return c.setBlock(2*n+1, o.other)
}

// setCount also lets go of the blocks of earlier launches, which may have been freed.
func (c *checker) setCount(count int) error {
	for i := 2 * count; i < len(c.blocks); i++ {
		if err := c.setBlock(i, nil); err != nil {
			return err
		}
	}
	if c.count == count {
		return nil
	}
	c.count = count
	return c.kernel.SetBytes(1, binary.LittleEndian.AppendUint32(nil, uint32(count)))
}

func (c *checker) setBlock(i int, b *block) error {
	if c.blocks[i] == b {
		return nil
	}
	c.blocks[i] = b
	if b == nil {
		return c.kernel.SetMem(blockParam(i), 0)
	}
	return c.kernel.SetMem(blockParam(i), b.mem)
}

// fetch enqueues the download of the answers so far.
func (c *checker) fetch() error {
	if len(c.launched) == 0 {
		return nil
	}
	room := c.host.Bytes[:8*c.used]
	return c.stream.serial(nil, func(q cl.Queue, o cl.Order) error { return q.Read(c.answers, 0, room, o) })
}

// await waits for all of the stream's commands, and gives out the answers that were fetched.
func (c *checker) await() error {
	defer c.forget()
	if err := c.stream.drain(); err != nil {
		return err
	}
	for _, l := range c.launched {
		var total uint64
		for share := range slices.Chunk(c.host.Bytes[8*l.first:][:8*l.groups], 8) {
			if answer := binary.LittleEndian.Uint64(share); l.kind == inspectGuard {
				total = worseDamage(total, answer)
			} else {
				total += answer
			}
		}
		*l.answer = total
	}
	return nil
}

// collect is fetch and await.
func (c *checker) collect() error {
	if err := c.fetch(); err != nil {
		return err
	}
	return c.await()
}

// run is flush and collect.
func (c *checker) run() error {
	if err := c.flush(nil); err != nil {
		return err
	}
	return c.collect()
}

// forget drops the answers that are still to come.
func (c *checker) forget() {
	clear(c.launched)
	c.launched = c.launched[:0]
	c.used = 0
}
