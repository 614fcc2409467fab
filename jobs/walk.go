package jobs

import (
	"errors"
	"fmt"

	"clbatch/jobs/expr"
)

// Runner is the back end of a real run.
type Runner interface {
	Backend
	// Round is called before each round of a loop. An error ends the walk.
	Round() error
}

// Previewer is a back end that looks at steps before they run. It sees only the first round of each
// loop, and decides what to make of the values that only a run can give.
type Previewer interface {
	Backend
	// Begin reports whether to look at a step at all.
	Begin(*Step) bool
	// Assume is told what a condition of the step came to, and returns what the walk should take it for.
	Assume(condition *expr.Expr, holds bool, err error) (bool, error)
	// End is told how a step that has begun ended, and returns the error, if any, that ends the walk.
	End(*Step, error) error
}

// Run takes a task through its job's steps.
func (s *Scope) Run(r Runner) error {
	w := walker{scope: s, backend: r, runner: r}
	return w.steps(s.start.job.Steps)
}

// Preview takes a task through its job's steps, with one round of each loop.
func (s *Scope) Preview(p Previewer) error {
	w := walker{scope: s, backend: p, previewer: p}
	return w.steps(s.start.job.Steps)
}

// EachStep visits steps and all the steps in their loops, as written. It evaluates nothing.
func EachStep(steps []Step, visit func(*Step)) {
	for i := range steps {
		s := &steps[i]
		visit(s)
		if s.For != nil {
			EachStep(s.For.Do, visit)
		}
		if s.While != nil {
			EachStep(s.While.Do, visit)
		}
	}
}

// walker is the one interpreter of steps. It has either a runner or a previewer, which is also its backend.
type walker struct {
	scope     *Scope
	backend   Backend
	runner    Runner
	previewer Previewer

	lastSwap *Swap // a loop repeats its swap, whose names need not be looked up again
	a, b     int   // the indices of lastSwap's names
}

func (w *walker) steps(steps []Step) error {
	for i := range steps {
		s := &steps[i]
		var err error
		if w.previewer == nil {
			err = w.step(s)
		} else if w.previewer.Begin(s) {
			err = w.previewer.End(s, w.step(s))
		}
		if err != nil {
			return atStep(s, err)
		}
	}
	return nil
}

func (w *walker) step(s *Step) error {
	if s.If != nil {
		if wanted, err := w.holds(s.If); err != nil || !wanted {
			return err
		}
	}
	switch {
	case s.Swap != nil:
		w.swap(s.Swap)
		return nil
	case s.Set != nil:
		return w.set(s.Set)
	case s.For != nil:
		return w.countedLoop(s.For)
	case s.While != nil:
		return w.openLoop(s.While)
	}
	if o := s.operation(); o != nil {
		return o.run(w.backend)
	}
	return errors.New("this version of clbatch does not know that kind of step")
}

func (w *walker) holds(condition *expr.Expr) (bool, error) {
	holds, err := w.scope.Bool(condition)
	if w.previewer != nil {
		return w.previewer.Assume(condition, holds, err)
	}
	return holds, err
}

func (w *walker) swap(s *Swap) {
	if s != w.lastSwap {
		w.lastSwap = s
		w.a, _ = w.scope.start.job.BufferIndex(s.A)
		w.b, _ = w.scope.start.job.BufferIndex(s.B)
	}
	w.scope.Swap(w.a, w.b)
	w.backend.Swapped(w.a, w.b)
}

func (w *walker) set(assignments []Assignment) error {
	values := make([]expr.Value, 0, 8)
	for _, a := range assignments {
		value, err := w.scope.Eval(a.Value)
		if err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
		values = append(values, value)
	}
	for i, a := range assignments {
		w.scope.Set(a.Name, values[i])
	}
	return nil
}

func (w *walker) countedLoop(loop *For) error {
	start, step, count, err := evalRange(w.scope, [3]*expr.Expr{loop.Start, loop.Stop, loop.Step})
	if err != nil {
		return fmt.Errorf("range: %w", err)
	}
	defer w.scope.Unset(loop.Index)
	for n := range count {
		i := start + int64(n)*step
		w.scope.Set(loop.Index, expr.Int(i))
		if w.previewer != nil {
			return w.steps(loop.Do)
		}
		if err := w.round(loop.Do); err != nil {
			return fmt.Errorf("%w (at %s = %d)", err, loop.Index, i)
		}
	}
	return nil
}

func (w *walker) openLoop(loop *While) error {
	if w.previewer != nil {
		if wanted, err := w.holds(loop.Cond); err != nil || !wanted {
			return err
		}
		return w.steps(loop.Do)
	}
	limit, err := w.scope.Int(loop.Limit)
	if err != nil {
		return fmt.Errorf("limit: %w", err)
	}
	for rounds := int64(0); ; rounds++ {
		if again, err := w.holds(loop.Cond); err != nil || !again {
			return err
		}
		if rounds >= limit {
			return fmt.Errorf("the loop reached its limit of %d rounds with %q still true; raise limit if it needs more", limit, loop.Cond)
		}
		if err := w.round(loop.Do); err != nil {
			return err
		}
	}
}

func (w *walker) round(steps []Step) error {
	if err := w.runner.Round(); err != nil {
		return err
	}
	return w.steps(steps)
}

// stepError is an error that already names its step.
type stepError struct{ error }

func (e stepError) Unwrap() error { return e.error }

func atStep(step *Step, err error) error {
	if errors.As(err, new(stepError)) {
		return err
	}
	if step.Launch != nil {
		return stepError{fmt.Errorf("%s (kernel %s): %w", step.Place, step.Launch.Kernel, err)}
	}
	return stepError{fmt.Errorf("%s: %w", step.Place, err)}
}
