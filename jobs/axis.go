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

// Axis is one entry of each: a list, a range, a linspace, a glob or a sheet.
type Axis struct {
	Name string

	// These are a list's. A plan's copy also has those of a linspace or a sheet.
	Values []expr.Value
	Labels []string // the values as they stand in task names, all different

	Range    [3]*expr.Expr // start, stop and perhaps step
	Linspace []*expr.Expr  // start, stop and count

	Glob   *expr.Template
	Follow bool   // files that match the glob later are wanted too
	quoted []bool // for each part of the glob, whether it varies, and so is a name and no pattern

	Sheet       string   // its path, with vars filled in
	TextColumns []string // those of the sheet that are not to be read as numbers

	Uses []expr.Use // the names in its range, linspace or glob, and in the vars behind those
}

// Condition is one entry of where.
type Condition struct {
	*expr.Expr
	Uses []expr.Use // its names, and those in the vars behind them
}

// Where returns the conditions that a combination of each values must meet to be a task.
func (j *Job) Where() []*Condition { return j.where }

// Axes returns the entries of each, in the order written.
func (j *Job) Axes() []*Axis { return j.axes }

// SkipsUnmatched reports whether a join may leave out upstream tasks that have no partner.
func (j *Job) SkipsUnmatched() bool { return j.skipsUnmatched }

func (p *parser) parseEach(t *strict.Table) {
	names := limited(t, t.KeysAsWritten(), MaxAxes)
	for i, name := range names {
		p.laterAxes = names[i:]
		p.declare(t, name)
		a := &Axis{Name: name}
		switch value := t.Value(name).(type) {
		case []any:
			a.parseList(t, value)
		case map[string]any:
			p.parseGenerated(t.Within(name, value), a)
		default:
			t.Mismatch(name, `a list, { range = [start, stop] }, { linspace = [start, stop, count] }, { glob = "…" } or { table = "…" }`, value)
		}
		p.job.axes = append(p.job.axes, a)
	}
	p.laterAxes = nil
}

func (a *Axis) parseList(t *strict.Table, list []any) {
	if len(list) == 0 {
		t.Failf(a.Name, "the list is empty")
	}
	seen := Repeats{}
	for _, item := range list {
		v := constant(t, a.Name, item, 1)
		a.Values, a.Labels = append(a.Values, v), append(a.Labels, seen.Mark(Label(v)))
	}
}

// Repeats counts labels, to tell apart those that are alike.
type Repeats map[string]int

// Mark adds #2 to a label that comes a second time, and so on.
func (r Repeats) Mark(label string) string {
	r[label]++
	if r[label] > 1 {
		return label + "#" + strconv.Itoa(r[label])
	}
	return label
}

// Label gives a value as it stands in a task's name.
func Label(v expr.Value) string {
	if v.IsText() {
		return TextLabel(v.String())
	}
	return v.String()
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
	t.Allow("range", "linspace", "glob", "follow", "table", "text")
	if t.Has("follow") {
		t.Require("glob")
	}
	if t.Has("text") {
		t.Require("table")
	}
	first := len(p.job.references)
	kind := t.OneOf("range", "linspace", "glob", "table")
	switch kind {
	case "range":
		a.Range = p.bounds(t)
	case "linspace":
		a.Linspace = p.numbers(t, "linspace", 3, 3, "[start, stop, count]")
	case "glob":
		p.parseGlob(t, a)
	case "table":
		a.Sheet, a.TextColumns = p.fixedPath(t, "table", t.String("table")), t.Strings("text")
		if a.Sheet == "" {
			t.Failf("table", "give the path of a sheet, such as samples.csv")
		}
		return
	default:
		t.Failf("", "give range, linspace, glob or table")
	}
	for _, r := range p.job.references[first:] {
		a.Uses = append(a.Uses, r.uses...)
	}
	a.Uses = p.checkChoosing(t, kind, a.Uses)
	if t.Err() == nil && a.Glob == nil && p.job.FirstUnfixed(a.Uses) == "" {
		t.Check(kind, a.checkNumbers(p.job.ScopeBeforeInputs(nil)))
	}
}

func (p *parser) parseGlob(t *strict.Table, a *Axis) {
	t.CheckPath("glob", t.String("glob"))
	a.Glob, a.Follow = p.template(t, "glob", t.String("glob")), t.Bool("follow")
	if a.Glob != nil {
		for _, part := range a.Glob.Parts() {
			a.quoted = append(a.quoted, p.job.FirstUnfixed(part.Uses()) != "")
		}
	}
}

// isVaryingGlob reports whether the entry is a glob whose text may differ between tasks.
func (a *Axis) isVaryingGlob() bool { return slices.Contains(a.quoted, true) }

// Pattern fills in the glob. The brackets in an each value, as in a folder "scan [1]", stand for themselves.
func (a *Axis) Pattern(s *Scope) (string, error) {
	text, err := s.fillGlob(a.Glob, func(part int) bool { return a.quoted[part] })
	return cmp.Or(text, "."), err
}

// checkChoosing refuses the names that have no value while tasks are being chosen. It returns uses with
// those behind them.
func (p *parser) checkChoosing(t *strict.Table, key string, uses []expr.Use) []expr.Use {
	uses = p.job.usesBehind(uses)
	for _, use := range uses {
		_, isBuffer := p.job.BufferIndex(use.Name)
		switch {
		case isBuffer:
			t.Failf(key, "tasks are chosen before they have buffers, so %q cannot be used here; shape('file') gives that of a file", use.Name)
		case use.Name == partName && p.job.Parts != nil:
			t.Failf(key, "tasks are chosen before they have parts, so %q cannot be used here", use.Name)
		case slices.Contains(p.laterAxes, use.Name):
			t.Failf(key, "an entry can use only those above it, and %q is not one", use.Name)
		}
	}
	return uses
}

func (p *parser) parseWhere(t *strict.Table) {
	for _, text := range limited(t.Within("where", nil), t.Strings("where"), maxConditions) {
		e := p.expression(t, "where", text)
		p.job.where = append(p.job.where, &Condition{e, p.checkChoosing(t, "where", e.Uses())})
	}
}

// checkNumbers is for a range or linspace that needs neither files nor other entries.
func (a *Axis) checkNumbers(scope *Scope) error {
	if a.Linspace != nil {
		_, _, _, err := a.linspaceBounds(scope)
		return err
	}
	_, _, count, err := evalRange(scope, a.Range)
	switch {
	case err != nil:
		return err
	case count == 0:
		return errEmptyRange
	}
	return nil
}

// checkMember refuses name.member if no value has that member.
func (a *Axis) checkMember(member string) (err error) {
	if member == "" || member == expr.IndexMember {
		return nil
	}
	values := a.Values
	if a.Sheet != "" && len(values) > 0 && !values[0].Has(member) {
		names := values[0].Keys()
		return fmt.Errorf("%s has no column %q, but %s%s", a.Sheet, member, strings.Join(names, ", "), Nearest(member, names))
	}
	if a.Glob != nil {
		values = []expr.Value{expr.Text("")}
	} else if values == nil {
		values = []expr.Value{expr.Int(0)}
	}
	for _, v := range values {
		_, err = v.Member(member)
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s.%s: %w", a.Name, member, err)
}
