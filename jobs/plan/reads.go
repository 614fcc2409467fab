package plan

import (
	"fmt"
	"hash/maphash"
	"slices"

	"clbatch/jobs/expr"
)

// EachRead calls visit once for each file that the sweep's tasks name in read or expect. It passes
// over a path that cannot be worked out yet, and stops at one that the job may not read, or at
// an error from visit.
func (s *Sweep) EachRead(visit func(path string) error) error {
	j, seen := s.Job, map[uint64]bool{}
	for _, b := range j.Buffers {
		for _, template := range []*expr.Template{b.Read, b.Expect} {
			for task := range s.tasksThatDiffer(template) {
				name, err := s.resolver(s.newTask(task)).scope.Text(template)
				hash := maphash.String(seed, name)
				if err != nil || seen[hash] {
					continue
				}
				seen[hash] = true
				path := j.Files().Abs(name)
				if err := j.Files().Allow(path); err != nil {
					return j.Errorf("%w", j.Blame(fmt.Sprintf("buffer %q", b.Name), err))
				}
				if err := visit(path); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// tasksThatDiffer is how many tasks, from the first, show every text that a template gives.
func (s *Sweep) tasksThatDiffer(template *expr.Template) int {
	if template == nil {
		return 0
	}
	reached := s.Job.Reach(template.Uses())
	if s.Job.NeedsShapes(template.Uses()) || slices.ContainsFunc(s.columns, func(c column) bool { return reached[c.axis.Name] }) {
		return s.Len
	}
	return min(s.Len, 1)
}
