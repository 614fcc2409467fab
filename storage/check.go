package storage

import (
	"slices"

	"clbatch/internal/task"
	"clbatch/storage/array"
)

// Query asks whether one task has to run. Check fills in Reason.
type Query struct {
	Task   string
	Key    task.Key
	Each   []byte // a JSON object, for the manifest
	Reason Reason
	// ReadsAsIn is asked, once, about a result from an earlier array.Revision.
	ReadsAsIn func(revision int) bool

	place uint32
	was   entry
	from  origin
	rec   record
	line  []byte
}

// Check answers queries, and lists the tasks that need not run in the manifest. It takes several,
// since many cores that ask one by one only queue for the lock.
func (f *Folder) Check(queries ...*Query) {
	f.mu.Lock()
	for _, q := range queries {
		var ok bool
		if q.place, ok = f.tasks.find(q.Task); ok {
			q.was = f.tasks.entries[q.place]
		}
		if q.was.packed != "" {
			q.from = f.tasks.origins[q.was.origin]
		}
	}
	f.mu.Unlock()

	// The slow parts need no lock.
	for _, q := range queries {
		q.rec = unpack(q.was.packed)
		q.Reason = f.judge(q)
		if q.Reason == Current && q.was.line == 0 {
			q.line = appendLine(make([]byte, 0, 512), q.Task, q.Each, q.from, &q.rec)
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	var revised []uint32
	for _, q := range queries {
		f.settle(q)
		if q.Reason == Current && q.was.revision < array.Revision {
			f.tasks.entries[q.place].revision = array.Revision
			revised = append(revised, q.was.row)
		}
	}
	f.store.journal.reviseResults(f.ref.id, revised)
}

// settle brings the manifest into line with an answer. The caller holds f.mu.
func (f *Folder) settle(q *Query) {
	if q.Reason == Current && f.tasks.entries[q.place].line == 0 {
		if q.line == nil || f.tasks.entries[q.place].packed != q.was.packed { // forgotten or replaced meanwhile
			q.Reason = OutputChanged
		} else if _, free := f.tasks.claim(q.place, q.rec.outputs); free {
			f.list(q.place, q.line)
		} else {
			q.Reason = OutputChanged
		}
	}
	if q.Reason != Current && f.doubt(q.Task) {
		_ = f.withdraw() // if it fails, the pipeline tries again before it replaces any output
		f.store.pipeline.tend(f)
	}
}

func (f *Folder) judge(q *Query) Reason {
	e, rec, key := q.was, &q.rec, q.Key
	switch {
	case e.packed == "":
		return New
	case f.force && e.line == 0:
		return Forced
	case rec.key.Job != key.Job:
		return JobChanged
	case rec.key.Inputs != key.Inputs:
		return InputChanged
	case !f.untouched(rec.outputs):
		return OutputChanged
	case e.revision < array.Revision && !q.ReadsAsIn(int(e.revision)):
		return ReadDifferently
	}
	return Current
}

func (f *Folder) untouched(outputs []published) bool {
	return !slices.ContainsFunc(outputs, func(out published) bool {
		id, err := f.store.disk.Stat(f.path(out.name))
		return err != nil || id != out.id
	})
}
