package worker

import (
	"errors"
	"fmt"

	"clbatch/devicepool/worker/program"
	"clbatch/jobs"
	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

var errNeedsDevice = errors.New("only a run can tell")

// dryRun checks a task's steps without running them. It goes once through each loop, and passes
// over what depends on values that only the device can give.
func (l *lane) dryRun(t *deviceTask) error {
	declareBuffers(t)
	for i, b := range t.run.made {
		spec := &t.job.Buffers[i]
		_, err := encodeElement(t.run.scope, spec.Fill, b.Header)
		if err == nil && len(spec.Values) > 0 {
			_, err = encodeValues(t.run.scope, spec, b.Header)
		}
		if name := t.Buffers[i].Write; name != "" && err == nil {
			_, err = t.run.outputs.add("", name)
		}
		if err != nil {
			return fmt.Errorf("buffer %q: %w", b.Name, err)
		}
	}
	t.run.scope.Element = func(int, int64) (expr.Value, error) { return expr.Value{}, errNeedsDevice }
	if err := l.dryRunSteps(t, t.job.Steps); !errors.Is(err, errNeedsDevice) {
		return err
	}
	return nil
}

func (l *lane) dryRunSteps(t *deviceTask, steps []jobs.Step) error {
	for i := range steps {
		s := &steps[i]
		err := l.dryRunStep(t, s)
		// After a variable has become unknown, later findings could be false.
		changesState := s.Set != nil || s.For != nil || s.While != nil
		if err != nil && (changesState || !errors.Is(err, errNeedsDevice)) {
			return atStep(s, err)
		}
	}
	return nil
}

func (l *lane) dryRunStep(t *deviceTask, s *jobs.Step) (err error) {
	holds := func(condition *expr.Expr) bool {
		var wanted bool
		if wanted, err = t.run.scope.Bool(condition); errors.Is(err, errNeedsDevice) {
			wanted, err = true, nil
		}
		return wanted && err == nil
	}
	switch {
	case s.If != nil && !holds(s.If):
	case s.Launch != nil:
		_, err = t.run.binding.Launch(s.Launch).Evaluate(new(program.Call), t.run.scope, t.run.held)
	case s.Fill != nil:
		_, _, _, err = t.planFill(s.Fill)
	case s.Copy != nil:
		_, _, _, err = t.planCopy(s.Copy)
	case s.Swap != nil:
		t.swap(s.Swap)
	case s.Snapshot != nil:
		var name string
		if name, err = t.snapshotName(s.Snapshot); err == nil {
			err = array.CheckHolds(name, t.named(s.Snapshot.Buffer).Header)
		}
	case s.For != nil:
		start, stop, step, err := t.loopRange(s.For)
		if err != nil || start == stop || (start < stop) != (step > 0) {
			return err
		}
		t.run.scope.Set(s.For.Index, expr.Int(start))
		defer t.run.scope.Unset(s.For.Index)
		return l.dryRunSteps(t, s.For.Do)
	case s.While != nil:
		if holds(s.While.Cond) {
			err = l.dryRunSteps(t, s.While.Do)
		}
	default:
		err = t.set(s.Set)
	}
	return err
}
