package plan

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// planOutputs notes which outputs are named late, and what each name holds when it is saved.
func (s *Sweep) planOutputs() {
	j := s.Job
	jobs.Walk(j.Steps, func(step *jobs.Step) {
		if step.Snapshot != nil {
			s.snapshots, s.LateNames = append(s.snapshots, step.Snapshot.To), true
		}
		for _, set := range step.Set {
			if !slices.Contains(s.changed, set.Name) {
				s.changed = append(s.changed, set.Name)
			}
		}
	})
	for i, set := range finalHolders(j) {
		b := &s.buffers[i]
		for holder := range j.Buffers {
			if set.Bit(holder) == 1 {
				b.holders = append(b.holders, holder)
			}
		}
		b.lateWrite = j.NeedsShapes(j.Buffers[i].Write.Uses())
		s.LateNames = s.LateNames || b.lateWrite
	}
}

// finalHolders gives, for each name, the set of buffers that it may hold after the last step.
func finalHolders(j *jobs.Job) []*big.Int {
	sets := make([]*big.Int, len(j.Buffers))
	for i := range sets {
		sets[i] = new(big.Int).SetBit(new(big.Int), i, 1)
	}
	pair := func(swap *jobs.Swap) (a, b int) {
		a, _ = j.BufferIndex(swap.A)
		b, _ = j.BufferIndex(swap.B)
		return a, b
	}
	for i, step := range j.Steps {
		if step.Swap != nil && step.If == nil {
			a, b := pair(step.Swap)
			sets[a], sets[b] = sets[b], sets[a]
			continue
		}
		// Swaps under an if or in a loop happen any number of times.
		for grew := true; grew; {
			grew = false
			jobs.Walk(j.Steps[i:i+1], func(inner *jobs.Step) {
				if inner.Swap == nil {
					return
				}
				if a, b := pair(inner.Swap); sets[a].Cmp(sets[b]) != 0 {
					both := new(big.Int).Or(sets[a], sets[b])
					sets[a], sets[b], grew = both, both, true
				}
			})
		}
	}
	return sets
}

// latePattern matches any name that an output which is named late could get. It is nil if there is none.
func (s *Sweep) latePattern() *regexp.Regexp {
	templates := slices.Clone(s.snapshots)
	for i, b := range s.buffers {
		if b.lateWrite {
			templates = append(templates, s.Job.Buffers[i].Write)
		}
	}
	var choices []string
	for _, t := range templates {
		plain := t.Plain()
		for i := range plain {
			plain[i] = regexp.QuoteMeta(plain[i])
		}
		choices = append(choices, strings.Join(plain, ".*"))
	}
	if pattern, err := regexp.Compile("^(" + strings.Join(choices, "|") + ")$"); err == nil && choices != nil {
		return pattern
	}
	return nil
}

// eachTask calls visit for a range of tasks, with a scope that knows no shapes and is good for that call only.
func (s *Sweep) eachTask(from, to int, visit func(task int, scope *jobs.Scope) error) error {
	scope := s.Job.ScopeBeforeInputs(nil)
	var each []jobs.Binding
	for task := from; task < to; task++ {
		each = s.appendEach(each[:0], task)
		scope.SetEach(each)
		if err := visit(task, scope); err != nil {
			return err
		}
	}
	return nil
}

// output is a file that a task is sure to write.
type output struct {
	task int
	name string
	what string // a buffer's name, or a step's place
}

// eachOutput visits the outputs whose names are known without any input. A name that cannot be worked
// out is passed over: that fails its own task, and no other.
func (s *Sweep) eachOutput(from, to int, visit func(output) error) error {
	if !s.LateNames && !slices.ContainsFunc(s.Job.Buffers, func(b jobs.Buffer) bool { return b.Write != nil }) {
		return nil
	}
	return s.eachTask(from, to, func(task int, scope *jobs.Scope) error {
		found := func(what string, template *expr.Template, sure bool) error {
			name, failed := scope.Text(template)
			if failed != nil {
				return nil
			}
			name, err := jobs.OutputPath(name)
			if err != nil {
				return s.Job.Errorf("%s: %w", s.describe(output{task, name, what}), err)
			}
			if sure {
				err = visit(output{task, name, what})
			}
			return err
		}
		for i := range s.Job.Buffers {
			if b := &s.Job.Buffers[i]; b.Write != nil && !s.buffers[i].lateWrite {
				if err := found(b.Name, b.Write, true); err != nil {
					return err
				}
			}
		}
		if s.snapshots == nil {
			return nil
		}
		return s.firstSnapshots(scope, s.Job.Steps, true, found)
	})
}

func (s *Sweep) describe(o output) string {
	what := o.what
	if _, ok := s.Job.BufferIndex(what); ok {
		what = fmt.Sprintf("buffer %q", what)
	}
	if len(s.columns) == 0 {
		return what
	}
	return what + " of " + s.Name(o.task)
}

// firstSnapshots goes through the first round of every loop. sure says that steps are certain to be reached.
func (s *Sweep) firstSnapshots(scope *jobs.Scope, steps []jobs.Step, sure bool, found func(string, *expr.Template, bool) error) (err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		step, sure := &steps[i], sure
		if step.If != nil {
			holds, failed := scope.Bool(step.If)
			sure = sure && holds && failed == nil && s.steady(step.If.Uses())
		}
		switch {
		case step.Snapshot != nil && s.steady(step.Snapshot.To.Uses()):
			err = found(step.Place, step.Snapshot.To, sure)
		case step.While != nil:
			err = s.firstSnapshots(scope, step.While.Do, false, found)
		case step.For != nil:
			loop := step.For
			start, _, count, failed := jobs.EvalRange(scope, [3]*expr.Expr{loop.Start, loop.Stop, loop.Step})
			if failed == nil && count > 0 && s.steady(slices.Concat(loop.Start.Uses(), loop.Stop.Uses(), loop.Step.Uses())) {
				scope.Set(loop.Index, expr.Int(start))
				err = s.firstSnapshots(scope, loop.Do, sure, found)
				scope.Unset(loop.Index)
			}
		}
	}
	return err
}

// steady reports whether no step changes any of the names.
func (s *Sweep) steady(uses []expr.Use) bool {
	return !slices.ContainsFunc(uses, func(u expr.Use) bool { return slices.Contains(s.changed, u.Name) })
}
