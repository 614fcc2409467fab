package plan

import (
	"fmt"
	"slices"

	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// Sweep is the tasks of one job, numbered from 0 to Len. Inherited each values change slowest, then
// the job's own in the order written. Its methods are safe for concurrent use.
type Sweep struct {
	Job       *jobs.Job
	Folder    string // for its results; absolute
	Len       int
	After     []int  // the sweeps that must have finished whole: needs and gathers
	From      []Link // the sweeps that it follows task by task
	LateNames bool   // some outputs' names are known only later, so publishing must check for collisions
	Follows   bool   // it has a glob that is followed
	Kind      string // the same for jobs whose tasks take alike times

	plan    *Plan
	axes    []*axis  // its own
	columns []column // own and inherited, by name
	links   []string // the globbed files that are symbolic links
	buffers []plannedBuffer
	digest  [16]byte

	snapshots []*expr.Template
	changed   []string // the vars that steps set
}

// Link ties each task of a sweep to one of an earlier sweep.
type Link struct {
	Sweep  int
	Parent []int32 // by task
}

// plannedBuffer is what the plan knows of a buffer for all tasks.
type plannedBuffer struct {
	upstream *Sweep // for from
	source   int    // the buffer there
	link     int    // in From, unless it is a gather
	wanted   bool

	holders   []int // the buffers that the name may hold after the last step
	lateWrite bool  // the name that it is saved under needs a shape
	latePath  bool  // so does the name that it is read from
	manner    string
	variesBy  []int // columns; see readHash
}

// column is one each name.
type column struct {
	axis     *axis
	position func(task int) int
}

func (s *Sweep) column(name string) int {
	return slices.IndexFunc(s.columns, func(c column) bool { return c.axis.Name == name })
}

// Name returns a task's name, such as scale[frame=frames/f1.npy,gain=0.5].
func (s *Sweep) Name(i int) string {
	if len(s.columns) == 0 {
		return s.Job.Name
	}
	name := append(make([]byte, 0, 128), s.Job.Name...)
	separator := byte('[')
	for _, c := range s.columns {
		name = append(append(append(name, separator), c.axis.Name...), '=')
		name, separator = c.axis.appendLabel(name, c.position(i), s.Job.Files()), ','
	}
	return string(append(name, ']'))
}

// Each returns a task's each values, sorted by name.
func (s *Sweep) Each(i int) []jobs.Binding {
	return s.appendEach(make([]jobs.Binding, 0, len(s.columns)), i)
}

func (s *Sweep) appendEach(each []jobs.Binding, i int) []jobs.Binding {
	for _, c := range s.columns {
		each = append(each, jobs.Binding{Name: c.axis.Name, Value: c.axis.value(c.position(i), s.Job.Files())})
	}
	return each
}

var errTooManyTasks = fmt.Errorf("it has more tasks than the limit of %d; split it, or do more in each task", jobs.MaxTasks)

// multiply gives each row of the joined upstream tasks one task for every combination of the job's own axes.
func (s *Sweep) multiply() error {
	combinations := 1
	for _, a := range slices.Backward(s.axes) {
		stride := combinations
		s.columns = append(s.columns, column{a, func(task int) int { return task / stride % a.length }})
		if combinations *= a.length; combinations > jobs.MaxTasks {
			return errTooManyTasks
		}
	}
	if s.Len *= combinations; s.Len > jobs.MaxTasks {
		return errTooManyTasks
	}
	for i := range s.buffers {
		if up := s.buffers[i].upstream; up != nil && up.Len == 0 {
			s.Len = 0 // there is nothing to gather yet
		}
	}
	s.reorder(func(task int) int { return task / combinations })
	return nil
}

// reorder rebuilds the links for s.Len tasks, given which of the tasks so far each one stems from.
func (s *Sweep) reorder(origin func(task int) int) {
	for l, link := range s.From {
		s.From[l].Parent = make([]int32, s.Len)
		for task := range s.Len {
			s.From[l].Parent[task] = link.Parent[origin(task)]
		}
	}
}

// join pairs the tasks so far with those of an earlier sweep that agree on the each names in common.
func (s *Sweep) join(sweep int) error {
	up, link := s.plan.Sweeps[sweep], len(s.From)
	var mine, theirs []column
	var names []string
	for _, c := range up.columns {
		name := c.axis.Name
		if i := s.column(name); i >= 0 {
			mine, theirs, names = append(mine, s.columns[i]), append(theirs, c), append(names, name)
		} else if what := s.Job.Meaning(name); what != "" {
			return fmt.Errorf("the each value %q is inherited from job %q, but is also %s here; rename one", name, up.Job.Name, what)
		} else {
			s.columns = append(s.columns, column{c.axis, func(task int) int { return c.position(int(s.From[link].Parent[task])) }})
		}
	}
	if len(s.columns) > jobs.MaxAxes {
		return fmt.Errorf("it inherits more each values than the limit of %d", jobs.MaxAxes)
	}
	var key []byte
	keyOf := func(columns []column, task int) []byte {
		key = key[:0]
		for _, c := range columns {
			key = append(c.axis.appendLabel(key, c.position(task), s.Job.Files()), ',')
		}
		return key
	}
	// Upstream tasks with one key form a chain. Entries are a task plus 1, so that 0 ends it.
	first, next := map[string]int32{}, make([]int32, up.Len)
	for task := up.Len - 1; task >= 0; task-- {
		key := keyOf(theirs, task)
		next[task] = first[string(key)]
		first[string(key)] = int32(task + 1)
	}
	var origins, parents []int32
	for task := range s.Len {
		for match := first[string(keyOf(mine, task))]; match != 0; match = next[match-1] {
			if len(parents) == jobs.MaxTasks {
				return errTooManyTasks
			}
			origins, parents = append(origins, int32(task)), append(parents, match-1)
		}
	}
	if len(parents) == 0 && s.Len > 0 && up.Len > 0 && !slices.ContainsFunc(slices.Concat(mine, theirs), column.followed) {
		return fmt.Errorf("no task of job %q agrees with the other from jobs on the each values %q; "+
			"give them the same values, or different names to get every pair", up.Job.Name, names)
	}
	s.Len = len(parents)
	s.reorder(func(task int) int { return int(origins[task]) })
	s.From = append(s.From, Link{sweep, parents})
	return nil
}

func (c column) followed() bool { return c.axis.follow }
