package worker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	common "clbatch/internal/task"
)

// A kernel can write anywhere in the device's memory, and in pinned memory too. So an array has a
// checksum whenever no kernel of its own task is running: from the host's reading it until the
// task's first step, and from the last step until it has been written to its file. In between, the
// task has the device to itself, and what is then found in its guards is its own doing.

// audit is the checks of one batch on the device.
type audit struct {
	checker *checker
	slab    *block
	strict  bool // shared inputs too are checked beforehand, so that a change to one shows who made it

	guarded []*buffer      // whose guards are to be inspected
	painted map[*block]int // where guarded has the buffer that a block now holds
	shared  []*buffer      // one for each resident that is in use
	opened  []*buffer
}

// sums are a buffer's checksums.
type sums struct {
	expected uint64 // of what it should hold before the next step
	before   uint64
	after    uint64
}

func (a *audit) reset(strict bool) {
	clear(a.painted)
	*a = audit{checker: a.checker, painted: a.painted, strict: strict}
}

// open gives a task's buffers their guards and first contents. Every byte is set, so that no task
// sees what another left in pooled memory.
func (a *audit) open(t *task) {
	for _, b := range t.made {
		isNew := a.guard(b)
		first := operation{kind: sumArray, place: b.place, answer: &b.sums.before}
		switch {
		case b.resident && !isNew:
			continue
		case b.resident:
			a.shared = append(a.shared, b)
			if !a.strict {
				continue
			}
		case b.source != nil:
			first.kind, first.other, first.otherOffset = loadArray, b.source, b.sourceOffset
		case b.filled:
			first.kind, first.value = fillArray, b.fill
		}
		a.checker.onArray(first)
		a.opened = append(a.opened, b)
	}
}

// guard sees to a buffer's guards, unless an earlier task of the batch had just that place.
func (a *audit) guard(b *buffer) (isNew bool) {
	if i, ok := a.painted[b.place.block]; ok {
		last := a.guarded[i]
		if last.place == b.place {
			return false
		}
		a.checker.inspect(last.place, &last.damage)
	}
	a.painted[b.place.block] = len(a.guarded)
	a.guarded = append(a.guarded, b)
	if !b.resident || a.strict {
		a.checker.paint(b.place)
	}
	return true
}

// close takes the checksums of a task's outputs, and of what its kernels should only have read.
func (a *audit) close(t *task) {
	for _, b := range t.made {
		last := operation{kind: sumArray, place: b.place, answer: &b.sums.after}
		switch {
		case b.resident:
			continue
		case b.leaves && b.packed:
			last.kind, last.other, last.otherOffset = storeArray, a.slab, b.slabOffset
		case !b.leaves && b.mayWrite:
			continue
		}
		a.checker.onArray(last)
	}
}

// suspend is close for a task that will go on after others have had the device.
func (a *audit) suspend(t *task) {
	for _, b := range t.made {
		if !b.resident {
			a.checker.onArray(operation{kind: sumArray, place: b.place, answer: &b.sums.after})
		}
	}
}

// resume follows suspend, once the batch has been judged.
func (a *audit) resume(t *task) {
	for _, b := range t.made {
		if !b.resident {
			b.source, b.filled = nil, false
			b.sums.expected = b.sums.after
		}
	}
	a.reset(a.strict)
	a.open(t)
}

// finish checks, once for the whole batch, the guards and the shared inputs.
func (a *audit) finish() {
	for i, b := range a.guarded {
		if a.painted[b.place.block] == i {
			a.checker.inspect(b.place, &b.damage)
		}
	}
	for _, b := range a.shared {
		a.checker.onArray(operation{kind: sumArray, place: b.place, answer: &b.sums.after})
	}
}

// stray is a write where none should be.
type stray struct {
	error
	cause common.Cause // Crashed, or Spoiled if the writer is some other task
	own   bool         // no task that had the device earlier can have made it
}

// judge looks at the answers, once they have been collected.
func (a *audit) judge() *stray {
	for _, b := range a.opened {
		if !b.filled && b.sums.before != b.sums.expected {
			return spoiled(b)
		}
	}
	if b := worstDamaged(a.guarded); b != nil {
		return &stray{b.task.describe(b.damage.describe(b)), common.Crashed, !b.resident || a.strict}
	}
	for _, b := range slices.Concat(a.opened, a.shared) {
		was := b.sums.before
		if b.resident {
			was = b.sums.expected
		}
		if !b.mayWrite && b.sums.after != was {
			err := fmt.Errorf("a kernel changed buffer %q (%v), which every kernel takes as const; "+
				"if it is meant to, remove const from the parameter, and else look for an index far outside another buffer", b.name, b.header)
			return &stray{b.task.describe(err), common.Crashed, !b.resident || a.strict}
		}
	}
	return nil
}

// worstDamaged picks the buffer that an index most likely ran out of: one write can cross the guards
// of several.
func worstDamaged(buffers []*buffer) *buffer {
	rank := func(holds bool) int {
		if holds {
			return 1
		}
		return 0
	}
	if !slices.ContainsFunc(buffers, func(b *buffer) bool { return b.damage.nearness() > 0 }) {
		return nil
	}
	return slices.MaxFunc(buffers, func(a, b *buffer) int {
		return cmp.Or(cmp.Compare(a.damage.nearness(), b.damage.nearness()),
			rank(a.mayWrite)-rank(b.mayWrite), cmp.Compare(a.damage.after, b.damage.after))
	})
}

func spoiled(b *buffer) *stray {
	err := fmt.Errorf("buffer %q changed while none of its task's kernels was running; "+
		"a kernel writes far outside its own buffers, or the device's memory is faulty", b.name)
	return &stray{error: b.task.describe(err), cause: common.Spoiled}
}

func asStray(err error) *stray {
	found, _ := errors.AsType[*stray](err)
	return found
}
