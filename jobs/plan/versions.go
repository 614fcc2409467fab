package plan

import (
	"hash/maphash"
	"slices"
	"sync"

	"clbatch/internal/task"
	"clbatch/jobs/expr"
)

// versions notices a file of which one plan's tasks have seen two versions.
type versions struct {
	mu       sync.Mutex
	first    map[uint64]uint64 // from the hash of a path to that of the ID that it first had
	replaced string
}

func (v *versions) see(input task.Input) {
	path, id := maphash.String(seed, input.Path), maphash.Comparable(seed, input.ID)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.first == nil {
		v.first = map[uint64]uint64{}
	}
	if first, seen := v.first[path]; !seen {
		v.first[path] = id
	} else if first != id {
		v.replaced = input.Path
	}
}

// Replaced names a file that tasks share and that changed between two of them, if there is one.
func (p *Plan) Replaced() string {
	p.versions.mu.Lock()
	defer p.versions.mu.Unlock()
	return p.versions.replaced
}

// mayShareFile reports whether several tasks can get one path from a buffer's read.
func (s *Sweep) mayShareFile(read *expr.Template) bool {
	if read == nil || s.Len < 2 {
		return false
	}
	// Only a path that follows from globs alone is taken to be a task's own.
	reached := s.Job.Reach(read.Uses())
	return slices.ContainsFunc(s.columns, func(c column) bool {
		return c.axis.length > 1 && (!reached[c.axis.Name] || c.axis.glob == nil)
	})
}
