package jobs

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"clbatch/jobs/expr"
)

// Tune is a job's tune table: the variants of its program, of which each model of device runs the fastest.
type Tune struct {
	Over  []Parameter // in the order written
	Tries int
	Time  time.Duration // 0 for no limit

	job        *Job
	where      []*expr.Expr
	rtol, atol *expr.Expr
	first      []Binding // the first variant that where lets through
}

// Parameter is one tuned name.
type Parameter struct {
	Name   string
	Values []expr.Value
}

// Point is a variant: for each parameter, which of its values.
type Point = []uint16

// Trial makes a task time its variant. It runs once as a warm-up, which is compared, and then up to Runs times more.
type Trial struct {
	Runs  int
	Slow  time.Duration // a run that takes longer is not repeated; 0 for no such time
	Limit time.Duration // in the place of a longer timeout; 0 for none
}

// Tune is nil unless the job is tuned. A worker has only the tasks' own variants.
func (j *Job) Tune() *Tune { return j.tune }

func (u *Tune) names() (names []string) {
	for i := 0; u != nil && i < len(u.Over); i++ {
		names = append(names, u.Over[i].Name)
	}
	return names
}

func (u *Tune) has(name string) bool {
	return u != nil && slices.ContainsFunc(u.Over, func(p Parameter) bool { return p.Name == name })
}

// tuned looks up a tuned name. Planning, which comes before any search, sees the first variant.
func (e *startEnv) tuned(name string) (expr.Value, bool) {
	variant := e.task.Tuned
	if variant == nil && e.job.tune != nil {
		variant = e.job.tune.first
	}
	if i := bindingIndex(variant, name); i >= 0 {
		return variant[i].Value, true
	}
	return expr.Value{}, false
}

// First is the first variant in the order written.
func (u *Tune) First() []Binding { return u.first }

// Variant gives a point's values.
func (u *Tune) Variant(point Point) []Binding {
	variant := make([]Binding, len(point))
	for i, p := range u.Over {
		variant[i] = Binding{Name: p.Name, Value: p.Values[point[i]]}
	}
	return variant
}

// Points gives the variants that where lets through, in the order written: the last name changes fastest.
// An error ends them.
func (u *Tune) Points() iter.Seq2[Point, error] {
	return func(yield func(Point, error) bool) {
		point := make(Point, len(u.Over))
		for more := true; more; more = u.advance(point) {
			allowed, err := u.allows(u.Variant(point))
			if (allowed || err != nil) && (!yield(slices.Clone(point), err) || err != nil) {
				return
			}
		}
	}
}

func (u *Tune) advance(point Point) bool {
	for i := range slices.Backward(point) {
		point[i]++
		if int(point[i]) < len(u.Over[i].Values) {
			return true
		}
		point[i] = 0
	}
	return false
}

func (u *Tune) allows(variant []Binding) (bool, error) {
	scope := u.job.Scope(&Task{Tuned: variant})
	for _, condition := range u.where {
		holds, err := scope.Bool(condition)
		if err != nil {
			return false, u.job.Blame("with "+VariantName(variant), err)
		}
		if !holds {
			return false, nil
		}
	}
	return true, nil
}

// VariantName reads like "TILE=16, ROWS=2".
func VariantName(variant []Binding) string {
	settings := make([]string, len(variant))
	for i, b := range variant {
		settings[i] = b.Name + "=" + macroText(b.Value)
	}
	return strings.Join(settings, ", ")
}

func macroText(v expr.Value) string {
	text := string(v.Append(nil))
	if v.IsText() {
		return text
	}
	return cmp.Or(nonFiniteInC[text], text)
}

// AllLines defines each name as all its values at once, for checks that must hold for every variant. u may be nil.
func (u *Tune) AllLines() string {
	var lines strings.Builder
	for i := 0; u != nil && i < len(u.Over); i++ {
		var texts []string
		for _, v := range u.Over[i].Values {
			if v.IsText() {
				texts = append(texts, macroText(v))
			}
		}
		lines.WriteString(Define{Name: u.Over[i].Name}.line("0 " + strings.Join(texts, " ")))
	}
	return lines.String()
}

// As returns a copy of a task that runs as one variant.
func (t *Task) As(variant []Binding) *Task {
	var lines strings.Builder
	for _, b := range variant {
		lines.WriteString(Define{Name: b.Name}.line(macroText(b.Value)))
	}
	own := *t
	own.Tuned = variant
	own.Defines = lines.String() + t.Defines
	own.Halves = nil
	for _, half := range t.Halves {
		own.Halves = append(own.Halves, half.As(variant))
	}
	return &own
}

// Compared lists the buffers by which variants are told to be right: the job's results, and what its snapshots show.
func (u *Tune) Compared() (buffers []int) {
	var shown []string
	EachStep(u.job.Steps, func(s *Step) {
		if s.Snapshot != nil {
			shown = append(shown, s.Snapshot.Buffer)
		}
	})
	for i := range u.job.Buffers {
		if b := &u.job.Buffers[i]; b.IsResult() || slices.Contains(shown, b.Name) {
			buffers = append(buffers, i)
		}
	}
	return buffers
}

// TrialJob is the job as its trials run it: with no snapshots or print steps, and with tune's tolerances where sample has no expect.
func (u *Tune) TrialJob(sample *Task) *Job {
	j := *u.job
	j.Steps = withoutOutput(j.Steps)
	j.Buffers = slices.Clone(j.Buffers)
	for i := range j.Buffers {
		if b := &j.Buffers[i]; sample.Buffers[i].Expect == nil {
			b.Rtol, b.Atol = cmp.Or(u.rtol, b.Rtol), cmp.Or(u.atol, b.Atol)
		}
	}
	return &j
}

func withoutOutput(steps []Step) (kept []Step) {
	for _, s := range steps {
		if s.For != nil {
			s.For = new(*s.For)
			s.For.Do = withoutOutput(s.For.Do)
		}
		if s.While != nil {
			s.While = new(*s.While)
			s.While.Do = withoutOutput(s.While.Do)
		}
		if s.Snapshot == nil && s.Print == nil {
			kept = append(kept, s)
		}
	}
	return kept
}

// encode leaves out how long the search is, which changes no result.
func (u *Tune) encode() any {
	over := encodeList(u.Over, func(p Parameter) any {
		return object{{"Name", p.Name}, {"Values", encodeList(p.Values, func(v expr.Value) any { return macroText(v) })}}
	})
	return object{{"Over", over}, {"Where", encodeExprs(u.where)}, {"Rtol", encodeExpr(u.rtol)}, {"Atol", encodeExpr(u.atol)}}
}

// EncodeSearch gives all that a winner depends on apart from the device and the variants, for json.Marshal:
// the program, the steps, what is compared, and one task's sizes.
func (u *Tune) EncodeSearch(t *Task) []any {
	j := u.job
	var compared []any
	for _, b := range u.Compared() {
		rtol, atol, _ := j.Scope(t).Tolerances(b) // the trials report the error
		compared = append(compared, fmt.Sprint(b, rtol, atol))
	}
	return []any{j.Source.Text, t.Defines, t.Options, encodeList(j.Steps, encodeStep), u.encode(), compared, u.Sizes(t)}
}

// Sizes lists the types and shapes of a task's buffers, and the global sizes that are known beforehand.
func (u *Tune) Sizes(t *Task) (sizes []string) {
	for _, b := range t.Buffers {
		sizes = append(sizes, b.Header.String())
	}
	scope := u.job.Scope(t)
	EachStep(u.job.Steps, func(s *Step) {
		for i := 0; s.Launch != nil && i < len(s.Launch.Global); i++ {
			if size, err := scope.Eval(s.Launch.Global[i]); err == nil {
				sizes = append(sizes, size.String())
			}
		}
	})
	return sizes
}

// Pin makes a tuned job a plain one, of the first variant that has the given values. It is for a copy of the job.
// The variant is nil if the job is not tuned.
func (j *Job) Pin(given map[string]string) ([]Binding, error) {
	u := j.tune
	if u == nil {
		return nil, nil
	}
	differs := func(b Binding) bool {
		text, isGiven := given[b.Name]
		return isGiven && text != macroText(b.Value) && text != "'"+macroText(b.Value)+"'" // a variable's text needs the quotes
	}
	for point, err := range u.Points() {
		if err != nil {
			return nil, err
		}
		if variant := u.Variant(point); !slices.ContainsFunc(variant, differs) {
			return variant, j.pinTo(variant)
		}
	}
	return nil, j.Errorf("--set: tune has no variant with those values")
}

func (j *Job) pinTo(variant []Binding) error {
	j.tune = nil
	for _, b := range variant {
		macro, err := expr.ParseTemplate(strings.NewReplacer("{", "{{", "}", "}}").Replace(macroText(b.Value)))
		value := expr.Number(b.Value)
		if err == nil && b.Value.IsText() {
			value, err = expr.Parse(strconv.Quote(b.Value.String()))
		}
		if err != nil {
			return j.Errorf("tune: %s: %w", b.Name, err)
		}
		j.Defines = append(slices.Clip(j.Defines), Define{b.Name, macro})
		j.Vars = append(slices.Clip(j.Vars), Assignment{b.Name, value})
	}
	return nil
}

// Tunes reports whether the name is one that tune varies.
func (j *Job) Tunes(name string) bool { return j.tune.has(name) }
