package plan

import (
	"hash/maphash"
	"slices"

	"clbatch/jobs/expr"
)

// EachRead calls visit once for each file that the sweep's tasks name in read or expect. It passes
// over a path that cannot be worked out yet, and stops at one that the job may not read, or at
// an error from visit.
func (s *Sweep) EachRead(visit func(path string) error) error {
	seen := map[uint64]bool{}
	return s.eachRead(func(path string, _, _ int) error {
		hash := maphash.String(seed, path)
		if seen[hash] {
			return nil
		}
		seen[hash] = true
		if err := s.Job.Files().Allow(path); err != nil {
			return s.Job.Errorf("%w", err)
		}
		return visit(path)
	})
}

// eachRead calls visit for each file and each range of tasks that names it.
func (s *Sweep) eachRead(visit func(path string, first, count int) error) error {
	for _, b := range s.Job.Buffers {
		for _, template := range []*expr.Template{b.Read, b.Expect} {
			differing := s.tasksThatDiffer(template)
			for task := range differing {
				name, err := s.resolver(s.newTask(task)).scope.Text(template)
				if err != nil {
					continue
				}
				if err := visit(s.Job.Files().Abs(name), task, s.Len/differing); err != nil {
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
