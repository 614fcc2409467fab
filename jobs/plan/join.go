package plan

import (
	"fmt"
	"slices"
	"strings"

	"clbatch/jobs"
)

// join pairs the tasks so far with those of an earlier sweep that agree on the each names in common.
func (s *Sweep) join(sweep int) error {
	up, link := s.plan.Sweeps[sweep], len(s.From)
	var mine, theirs []column
	var names []string
	for _, c := range up.columns {
		name := c.axis.Name
		if i := s.column(name); i >= 0 {
			mine, theirs, names = append(mine, s.columns[i]), append(theirs, c), append(names, name)
			s.columns[i].followed = s.columns[i].followed || c.followed
		} else if what := s.Job.Meaning(name); what != "" {
			return fmt.Errorf("the each value %q is inherited from job %q, but is also %s here; rename one", name, up.Job.Name, what)
		} else {
			s.columns = append(s.columns, column{c.axis, func(task int) int { return c.position(int(s.From[link].Parent[task])) }, c.followed})
		}
	}
	if len(s.columns) > jobs.MaxAxes {
		return fmt.Errorf("it inherits more each values than the limit of %d", jobs.MaxAxes)
	}
	myKey, theirKey := s.joinKey(mine), s.joinKey(theirs)
	// Upstream tasks with one key form a chain. Entries are a task plus 1, so that 0 ends it.
	first, next := map[string]int32{}, make([]int32, up.Len)
	for task := up.Len - 1; task >= 0; task-- {
		key := theirKey(task)
		next[task] = first[string(key)]
		first[string(key)] = int32(task + 1)
	}
	var origins, parents []int32
	for task := range s.Len {
		for match := first[string(myKey(task))]; match != 0; match = next[match-1] {
			if len(parents) == jobs.MaxTasks {
				return errTooManyTasks
			}
			origins, parents = append(origins, int32(task)), append(parents, match-1)
		}
	}
	if len(parents) == 0 && s.Len > 0 && up.Len > 0 && !slices.ContainsFunc(slices.Concat(mine, theirs), func(c column) bool { return c.followed }) {
		return fmt.Errorf("no task of job %q agrees with the other from jobs on the each values %q; "+
			"give them the same values, or different names to get every pair", up.Job.Name, names)
	}
	s.Len = len(parents)
	s.reorder(func(task int) int { return int(origins[task]) })
	s.From = append(s.From, Link{Sweep: sweep, Parent: parents})
	return nil
}

// joinKey returns a function that gives equal keys to tasks that are partners. A key holds until the next call.
func (s *Sweep) joinKey(columns []column) func(task int) []byte {
	labels := make([][]string, len(columns))
	for i, c := range columns {
		labels[i] = joinLabels(c.axis.Axis)
	}
	var key []byte
	return func(task int) []byte {
		key = key[:0]
		for i, c := range columns {
			if labels[i] != nil {
				key = append(key, labels[i][c.position(task)]...)
			} else {
				key = c.axis.appendLabel(key, c.position(task), s.Job.Files())
			}
			key = append(key, ',')
		}
		return key
	}
}

// joinLabels gives a list's labels with 2.0 spelled as 2, unless the list holds both.
func joinLabels(a *jobs.Axis) []string {
	labels := slices.Clone(a.Labels)
	taken := map[string]bool{}
	for _, label := range labels {
		taken[label] = true
	}
	for i, v := range a.Values {
		plain := v.WithIntegers().String()
		repeat, _ := strings.CutPrefix(labels[i], v.String()) // such as #2
		if plain != v.String() && !taken[plain+repeat] {
			labels[i] = plain + repeat
			taken[labels[i]] = true
		}
	}
	return labels
}

// checkPartners refuses an upstream task that the joins have left out.
func (s *Sweep) checkPartners() error {
	if len(s.From) < 2 || s.Job.SkipsUnmatched() {
		return nil
	}
	for _, link := range s.From {
		up := s.plan.Sweeps[link.Sweep]
		joined := make([]bool, up.Len)
		for _, parent := range link.Parent {
			joined[parent] = true
		}
		if task := slices.Index(joined, false); task >= 0 && !s.awaitsPartners(up) {
			return fmt.Errorf(`%s has no partner among the tasks of the other from jobs; `+
				`give them the same each values, or say unmatched = "skip" to leave such tasks out`, up.Name(task))
		}
	}
	return nil
}

// awaitsPartners reports whether a file that is yet to come could give a partner to a task of up.
func (s *Sweep) awaitsPartners(up *Sweep) bool {
	return slices.ContainsFunc(s.From, func(link Link) bool {
		other := s.plan.Sweeps[link.Sweep]
		return other != up && (other.Len == 0 || slices.ContainsFunc(other.columns, func(c column) bool {
			return c.followed && s.joinsOn(c.axis.Name)
		}))
	})
}

// joinsOn reports whether several from jobs have the each name.
func (s *Sweep) joinsOn(name string) bool {
	count := 0
	for _, link := range s.From {
		if s.plan.Sweeps[link.Sweep].column(name) >= 0 {
			count++
		}
	}
	return count > 1
}
