package jobs

import (
	"cmp"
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

// Axis is one entry of each: a list, a range or a glob.
type Axis struct {
	Name string
	Len  int // number of values in a list or range

	Values []expr.Value // a list's values
	Labels []string     // a list's values as they stand in task names, all different

	Start, Step int64 // a range's first value and stride

	Glob   string // a glob's pattern, with vars filled in
	Follow bool   // files that match the glob later are wanted too
}

// Axes returns the entries of each, in the order written.
func (j *Job) Axes() []*Axis { return j.axes }

// SkipsUnmatched reports whether a join may leave out upstream tasks that have no partner.
func (j *Job) SkipsUnmatched() bool { return j.skipsUnmatched }

func (p *parser) parseEach(t *strict.Table) {
	for _, name := range limited(t, t.KeysAsWritten(), MaxAxes) {
		p.declare(t, name)
		a := &Axis{Name: name}
		switch value := t.Value(name).(type) {
		case []any:
			a.parseList(t, value)
		case map[string]any:
			p.parseGenerated(t.Within(name, value), a)
		default:
			t.Mismatch(name, `a list, { range = [start, stop] } or { glob = "…" }`, value)
		}
		p.job.axes = append(p.job.axes, a)
	}
}

func (a *Axis) parseList(t *strict.Table, list []any) {
	a.Len = len(list)
	if a.Len == 0 {
		t.Failf(a.Name, "the list is empty")
	}
	seen := map[string]int{}
	for _, item := range list {
		v := constant(t, a.Name, item, 1)
		label := v.String()
		if _, isText := item.(string); isText {
			label = TextLabel(label)
		}
		seen[label]++
		if seen[label] > 1 {
			label += "#" + strconv.Itoa(seen[label])
		}
		a.Values, a.Labels = append(a.Values, v), append(a.Labels, label)
	}
}

// TextLabel quotes a text that could make two task names alike, or break a line of the log.
func TextLabel(text string) string {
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

func (p *parser) parseGenerated(t *strict.Table, a *Axis) {
	t.Allow("range", "glob", "follow")
	if t.Has("follow") {
		t.Require("glob")
	}
	switch t.OneOf("range", "glob") {
	case "range":
		p.parseRange(t, a)
	case "glob":
		a.Glob = cmp.Or(p.fixedPath(t, "glob", t.String("glob")), ".")
		a.Follow = t.Bool("follow")
	default:
		t.Failf("", "give range or glob")
	}
}

func (p *parser) parseRange(t *strict.Table, a *Axis) {
	bounds := p.bounds(t)
	for _, e := range bounds {
		p.checkFixed(t, "range", e.Uses())
	}
	if t.Err() != nil {
		return
	}
	start, step, count, err := evalRange(p.job.ScopeBeforeInputs(nil), bounds)
	switch {
	case err != nil:
		t.Check("range", err)
	case count == 0:
		t.Failf("range", "it is empty; the stop is left out")
	case count > MaxTasks:
		t.Failf("range", "%d values are over the limit of %d tasks in a job", count, MaxTasks)
	}
	a.Start, a.Step, a.Len = start, step, int(count)
}

// evalRange evaluates the start, stop and step of a range. The step may be nil.
func evalRange(scope *Scope, bounds [3]*expr.Expr) (start, step int64, count uint64, err error) {
	values := [3]int64{2: 1}
	for i, e := range bounds {
		if e != nil {
			values[i], err = scope.Int(e)
			if err != nil {
				return 0, 0, 0, err
			}
		}
	}
	start, stop, step := values[0], values[1], values[2]
	switch {
	case step == 0:
		err = fmt.Errorf("the step is 0")
	case step > 0 && start < stop:
		count = (uint64(stop-start)-1)/uint64(step) + 1
	case step < 0 && start > stop:
		count = (uint64(start-stop)-1)/uint64(-step) + 1
	}
	return start, step, count, err
}

// checkMember refuses name.member if no value has that member.
func (a *Axis) checkMember(member string) (err error) {
	if member == "" {
		return nil
	}
	values := a.Values
	if a.Glob != "" {
		values = []expr.Value{expr.Text("")}
	} else if values == nil {
		values = []expr.Value{expr.Int(a.Start)}
	}
	for _, v := range values {
		_, err = v.Member(member)
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s.%s: %w", a.Name, member, err)
}
