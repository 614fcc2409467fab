package jobs

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
)

// axis is one entry of each: a list, a range or a glob.
type axis struct {
	name   string
	length int

	values []expr.Value // a list
	labels []string     // its values as they stand in task names, all different

	start, step int64 // a range

	glob   *glob
	follow bool
	paths  []string // what it matched; each plan fills in its own copy of the axis
	folder string   // one of the folders, if it matched nothing else
}

func (p *parser) parseEach(t *strict.Table) {
	for _, name := range limited(t, t.KeysAsWritten(), maxAxes) {
		p.declare(t, name)
		a := axis{name: name}
		switch value := t.Value(name).(type) {
		case []any:
			a.parseList(t, value)
		case map[string]any:
			p.parseGenerated(t.Within(name, value), &a)
		default:
			t.Mismatch(name, `a list, { range = [start, stop] } or { glob = "…" }`, value)
		}
		p.job.axes = append(p.job.axes, a)
	}
}

func (a *axis) parseList(t *strict.Table, list []any) {
	if a.length = len(list); a.length == 0 {
		t.Failf(a.name, "the list is empty")
	}
	seen := map[string]int{}
	for _, item := range list {
		v := constant(t, a.name, item, 1)
		label := v.String()
		if _, isText := item.(string); isText {
			label = textLabel(label)
		}
		if seen[label]++; seen[label] > 1 {
			label += "#" + strconv.Itoa(seen[label])
		}
		a.values, a.labels = append(a.values, v), append(a.labels, label)
	}
}

// textLabel quotes a text that could make two task names alike, or break a line of the log.
func textLabel(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool {
		return c == ',' || c == '"' || c == '#' || c == utf8.RuneError || unicode.IsControl(c)
	}) {
		return strconv.Quote(text)
	}
	return text
}

func constant(t *strict.Table, key string, value any, depth int) expr.Value {
	if n, ok := number(value); ok {
		return n
	}
	if depth > maxValueDepth {
		t.Failf(key, "a value is nested over the limit of %d levels", maxValueDepth)
		return expr.Value{}
	}
	var items []expr.Value
	switch v := strict.Plain(value).(type) {
	case string:
		return expr.Text(v)
	case []any:
		for _, item := range v {
			items = append(items, constant(t, key, item, depth+1))
		}
		return expr.List(items)
	case map[string]any:
		names := slices.Sorted(maps.Keys(v))
		for _, name := range names {
			items = append(items, constant(t, key, v[name], depth+1))
		}
		return expr.Table(names, items)
	}
	t.Mismatch(key, "a number, text in quotes, a list or a table", value)
	return expr.Value{}
}

func (p *parser) parseGenerated(t *strict.Table, a *axis) {
	t.Allow("range", "glob", "follow")
	if t.Has("follow") {
		t.Require("glob")
	}
	switch t.OneOf("range", "glob") {
	case "range":
		p.parseRange(t, a)
	case "glob":
		var err error
		a.glob, err = newGlob(p.job.files, p.fixedPath(t, "glob", t.String("glob")))
		t.Check("glob", err)
		a.follow = t.Bool("follow")
	default:
		t.Failf("", "give range or glob")
	}
}

func (p *parser) parseRange(t *strict.Table, a *axis) {
	bounds := p.bounds(t)
	for _, e := range bounds {
		p.checkFixed(t, "range", e.Uses())
	}
	if t.Err() != nil {
		return
	}
	start, step, count, err := evalRange(p.job.scopeBeforeInputs(nil), bounds)
	switch {
	case err != nil:
		t.Check("range", err)
	case count == 0:
		t.Failf("range", "it is empty; the stop is left out")
	case count > MaxTasks:
		t.Failf("range", "%d values are over the limit of %d tasks in a job", count, MaxTasks)
	}
	a.start, a.step, a.length = start, step, int(count)
}

func evalRange(scope *Scope, bounds [3]*expr.Expr) (start, step int64, count uint64, err error) {
	values := [3]int64{2: 1}
	for i, e := range bounds {
		if e != nil {
			if values[i], err = scope.Int(e); err != nil {
				return 0, 0, 0, err
			}
		}
	}
	start, stop, step := values[0], values[1], values[2]
	switch {
	case step == 0:
		err = fmt.Errorf("its step is 0")
	case step > 0 && start < stop:
		count = (uint64(stop-start)-1)/uint64(step) + 1
	case step < 0 && start > stop:
		count = (uint64(start-stop)-1)/uint64(-step) + 1
	}
	return start, step, count, err
}

// value returns the value at a position, for a job whose paths start at f.
func (a *axis) value(position int, f *files) expr.Value {
	switch {
	case a.glob != nil:
		return a.glob.value(a.paths[position], f)
	case a.values != nil:
		return a.values[position]
	}
	return expr.Int(a.start + int64(position)*a.step)
}

// appendLabel appends the value at a position as it stands in a task's name.
func (a *axis) appendLabel(dst []byte, position int, f *files) []byte {
	switch {
	case a.glob != nil:
		return append(dst, textLabel(a.value(position, f).String())...)
	case a.values != nil:
		return append(dst, a.labels[position]...)
	}
	return a.value(position, f).Append(dst)
}

// checkMember refuses name.member if no value has that member.
func (a *axis) checkMember(member string) (err error) {
	if member == "" {
		return nil
	}
	values := a.values
	if a.glob != nil {
		values = []expr.Value{expr.Text("")}
	} else if values == nil {
		values = []expr.Value{expr.Int(a.start)}
	}
	for _, v := range values {
		if _, err = v.Member(member); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s.%s: %w", a.name, member, err)
}
