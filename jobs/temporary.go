package jobs

import (
	"slices"

	"clbatch/storage/array"
)

// Temporary is what a task is told of a buffer that later tasks take, and that is never published.
type Temporary struct {
	Header array.Header // after the last step

	// Token names the array if the worker should hold it on the device, until told to release it.
	Token uint64
	// DeviceOnly lets the worker leave Into unwritten if it does hold the array.
	DeviceOnly bool
}

// IsResult reports whether anything is done with what the buffer holds at the end.
func (b *Buffer) IsResult() bool { return b.IsKept() || b.Expect != nil || b.Temporary }

// HasTemporaries reports whether a later job takes a buffer that has no write.
func (j *Job) HasTemporaries() bool {
	return slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.Temporary })
}

// OnlyTemporaries reports whether the job's tasks are of use only to later ones.
func (j *Job) OnlyTemporaries() bool {
	lasts := slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.IsKept() || b.Expect != nil })
	EachStep(j.Steps, func(s *Step) { lasts = lasts || s.Snapshot != nil })
	return !lasts && j.HasTemporaries()
}

// IsDivided reports whether a task of the job runs as several.
func (j *Job) IsDivided() bool {
	return j.Parts != nil || slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.Across != nil })
}

// ForTemporaries strips a task of all results but its temporaries, since the others are up to date.
func (t *Task) ForTemporaries() {
	for i := range t.Buffers {
		b := &t.Buffers[i]
		b.Write, b.Wanted, b.Expect, b.Tabled = "", false, nil, false
	}
}

// markTemporaries finds the buffers that are temporary, and then refuses results that are lost or
// cannot be put together. Planning says what is wrong with a from.
func markTemporaries(list []*Job, named map[string]*Job) error {
	for _, j := range list {
		for _, b := range j.Buffers {
			if up := named[b.FromJob]; up != nil && !b.FromTable {
				if i, ok := up.BufferIndex(b.FromBuffer); ok && up.Buffers[i].Write == nil {
					up.Buffers[i].Temporary = true
				}
			}
		}
	}
	for _, j := range list {
		if err := j.checkResults(); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) checkResults() error {
	for _, b := range j.Buffers {
		switch {
		case b.Reduce != nil && !b.IsResult():
			return j.Errorf("buffer %q: reduce: the merged result would be lost; give the buffer a write or a table", b.Name)
		case (b.Rtol != nil || b.Atol != nil) && !b.IsResult():
			return j.Errorf("buffer %q: rtol and atol are for comparing a result, and like does not copy them; give them to the buffer that is written", b.Name)
		case j.Parts != nil && (b.IsKept() || b.Temporary) && !b.IsJoined():
			return j.Errorf("buffer %q: each part has it, so say how they become one: with split to join them, or with reduce to merge them", b.Name)
		}
	}
	if len(j.Steps) == 0 && j.Command == nil && !slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.IsResult() }) {
		return j.Errorf(`it does nothing: give it a "step", a "command", or a buffer with write, table or expect`)
	}
	if j.Parts != nil && j.Parts.hasVerify && !j.HasSeams() {
		return j.Errorf("parts: verify: there is no seam check without steps and a result that has split and no reduce; leave it out")
	}
	return j.tune.checkTolerances()
}
