package plan

import (
	"slices"

	"clbatch/jobs"
	"clbatch/jobs/expr"
)

// axis is an entry of each with what its glob, if it has one, matched.
type axis struct {
	*jobs.Axis
	length int

	glob    *glob
	follow  bool // the glob is followed in this plan
	matches      // of the glob
}

// value returns the value at a position, for a job whose paths start at f.
func (a *axis) value(position int, f *jobs.Files) expr.Value {
	switch {
	case a.glob != nil:
		return a.glob.value(a.paths[position], f)
	case a.Values != nil:
		return a.Values[position]
	}
	return expr.Int(a.Start + int64(position)*a.Step)
}

// appendLabel appends the value at a position as it stands in a task's name.
func (a *axis) appendLabel(dst []byte, position int, f *jobs.Files) []byte {
	switch {
	case a.glob != nil:
		return append(dst, jobs.TextLabel(a.value(position, f).String())...)
	case a.Values != nil:
		return append(dst, a.Labels[position]...)
	}
	return a.value(position, f).Append(dst)
}

func (s *Sweep) addAxis(spec *jobs.Axis, o Options) (err error) {
	a := axis{Axis: spec, length: spec.Len}
	if a.Glob != "" {
		a.glob, err = newGlob(s.Job.Files(), a.Glob)
		if err != nil {
			return err
		}
		a.matches, err = a.match(o)
		if err != nil {
			return err
		}
		a.length = len(a.paths)
		a.follow = a.Follow && o.Following
		s.Follows = s.Follows || a.follow
	}
	s.axes = append(s.axes, &a)
	return nil
}

func (a *axis) match(o Options) (matches, error) {
	if o.matched != nil {
		return o.matched[a.Axis], nil
	}
	if !a.Follow {
		return a.glob.match(nil)
	}
	found, err := a.glob.match(o.Watch)
	if o.Ready != nil {
		found.paths = slices.DeleteFunc(found.paths, func(path string) bool { return !o.Ready(a.glob.files.Abs(path)) })
	}
	return found, err
}
