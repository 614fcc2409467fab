package worker

import (
	"errors"
	"fmt"

	"clbatch/devicepool/worker/memory"
	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// runner enqueues one task's steps. It waits for the device only where an expression reads it.
type runner struct {
	lane     *lane
	task     *deviceTask
	loops    int // that it is inside of
	rounds   int64
	pace     pace
	launches []launchState
	detour   *memory.Block // for copies that overlap
}

func (l *lane) runSteps(t *deviceTask) error {
	r := &runner{lane: l, task: t, launches: make([]launchState, t.run.binding.Len())}
	defer r.pace.release()
	t.run.scope.Element = r.element
	return r.steps(t.job.Steps)
}

// stepError is an error that already names its step.
type stepError struct{ error }

func (e stepError) Unwrap() error { return e.error }

func atStep(step *jobs.Step, err error) error {
	if err == nil || errors.As(err, new(stepError)) {
		return err
	}
	if step.Launch != nil {
		return stepError{fmt.Errorf("%s (kernel %s): %w", step.Place, step.Launch.Kernel, err)}
	}
	return stepError{fmt.Errorf("%s: %w", step.Place, err)}
}

func (r *runner) steps(steps []jobs.Step) error {
	for i := range steps {
		if err := r.step(&steps[i]); err != nil {
			return atStep(&steps[i], err)
		}
	}
	return nil
}

func (r *runner) step(s *jobs.Step) error {
	if s.If != nil {
		if wanted, err := r.task.run.scope.Bool(s.If); err != nil || !wanted {
			return err
		}
	}
	switch {
	case s.Launch != nil:
		return r.launch(r.task.run.binding.Launch(s.Launch))
	case s.Fill != nil:
		return r.fillStep(s.Fill)
	case s.Copy != nil:
		return r.copyStep(s.Copy)
	case s.Swap != nil:
		r.task.swap(s.Swap)
		return nil
	case s.Snapshot != nil:
		return r.snapshotStep(s.Snapshot)
	case s.For != nil:
		return r.countedLoop(s.For)
	case s.While != nil:
		return r.openLoop(s.While)
	default:
		return r.task.set(s.Set)
	}
}

func (t *deviceTask) named(name string) *memory.Buffer {
	i, _ := t.job.BufferIndex(name)
	return t.run.held[i]
}

func (t *deviceTask) swap(s *jobs.Swap) {
	a, _ := t.job.BufferIndex(s.A)
	b, _ := t.job.BufferIndex(s.B)
	t.run.held[a], t.run.held[b] = t.run.held[b], t.run.held[a]
	t.run.scope.Swap(a, b)
}

func (t *deviceTask) set(assignments []jobs.Assignment) error {
	values := make([]expr.Value, 0, 8)
	for _, a := range assignments {
		value, err := t.run.scope.Eval(a.Value)
		if err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
		values = append(values, value)
	}
	for i, a := range assignments {
		t.run.scope.Set(a.Name, values[i])
	}
	return nil
}

func (t *deviceTask) snapshotName(s *jobs.Snapshot) (string, error) {
	name, err := t.run.scope.Text(s.To)
	if err != nil {
		return "", err
	}
	return jobs.OutputPath(name)
}

func (r *runner) snapshotStep(s *jobs.Snapshot) error {
	name, err := r.task.snapshotName(s)
	if err != nil {
		return err
	}
	return r.lane.snapshot(r.task, r.task.named(s.Buffer), name)
}

// intOr evaluates a key that may be left out.
func (t *deviceTask) intOr(key string, e *expr.Expr, otherwise int64) (int64, error) {
	if e == nil {
		return otherwise, nil
	}
	n, err := t.run.scope.Int(e)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", key, err)
	}
	return n, nil
}

func (t *deviceTask) loopRange(loop *jobs.For) (start, stop, step int64, err error) {
	start, err1 := t.intOr("range", loop.Start, 0)
	stop, err2 := t.intOr("range", loop.Stop, 0)
	step, err3 := t.intOr("range", loop.Step, 1)
	if err = errors.Join(err1, err2, err3); err == nil && step == 0 {
		err = errors.New("range: the step is 0")
	}
	return start, stop, step, err
}

func (r *runner) countedLoop(loop *jobs.For) error {
	start, stop, step, err := r.task.loopRange(loop)
	if err != nil {
		return err
	}
	defer r.task.run.scope.Unset(loop.Index)
	for i := start; (step > 0 && i < stop) || (step < 0 && i > stop); i += step {
		r.task.run.scope.Set(loop.Index, expr.Int(i))
		if err := r.round(loop.Do); err != nil {
			return fmt.Errorf("%w (at %s = %d)", err, loop.Index, i)
		}
		if (i+step < i) != (step < 0) {
			break // the next index would overflow
		}
	}
	return nil
}

func (r *runner) openLoop(loop *jobs.While) error {
	limit, err := r.task.intOr("limit", loop.Limit, 0)
	if err != nil {
		return err
	}
	for rounds := int64(0); ; rounds++ {
		if again, err := r.task.run.scope.Bool(loop.Cond); err != nil || !again {
			return err
		}
		if rounds >= limit {
			return fmt.Errorf("the loop reached its limit of %d rounds with %q still true; raise limit if it needs more", limit, loop.Cond)
		}
		if err := r.round(loop.Do); err != nil {
			return err
		}
	}
}

func (r *runner) round(steps []jobs.Step) error {
	if r.task.job.stopped.Load() {
		return errReturned
	}
	r.rounds++
	if err := r.keepPace(); err != nil {
		return err
	}
	r.loops++
	defer func() { r.loops-- }()
	return r.steps(steps)
}
