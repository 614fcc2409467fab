package jobs

import (
	"cmp"
	"maps"
	"slices"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
	"clbatch/jobs/source"
)

const defaultTries = 120

func (p *parser) parseTune(job *strict.Table) {
	if !job.Has("tune") {
		return
	}
	t, j := job.Table("tune"), p.job
	t.Allow("over", "where", "tries", "time", "rtol", "atol")
	t.Require("over")
	u := &Tune{job: j, Tries: defaultTries, Time: t.Duration("time", 0), rtol: p.number(t, "rtol"), atol: p.number(t, "atol")}
	if t.Has("tries") {
		u.Tries = t.Int("tries", 1, maxTries)
	}
	u.Over = p.parseOver(t.Table("over"), job.Table("defines"))
	j.tune = u
	if slices.ContainsFunc(j.Buffers, func(b Buffer) bool { return b.Across != nil }) {
		t.Failf("", "a job that reduces other tasks' outputs cannot be tuned; reduce in a job with no steps, and take its result by from")
	}
	for _, text := range limited(t.Within("where", nil), t.Strings("where"), maxConditions) {
		p.at.inTune = true
		condition := p.expression(t, "where", text)
		p.at.inTune = false
		u.where = append(u.where, condition)
		u.checkCondition(t, condition)
	}
	if t.Err() != nil {
		return
	}
	for point, err := range u.Points() {
		t.Check("where", err)
		u.first = u.Variant(point)
		return
	}
	t.Failf("where", "no combination of the values in over passes it")
}

func (p *parser) parseOver(t, defines *strict.Table) (over []Parameter) {
	combinations := 1
	for _, name := range limited(t, t.KeysAsWritten(), maxTunedNames) {
		p.declare(t, name)
		if defines.Has(name) {
			t.Failf(name, "a tuned name is a macro already; take it out of defines")
		}
		list, _ := t.Value(name).([]any)
		if len(list) == 0 || len(list) > maxTunedValues {
			t.Failf(name, "give a list of 1 to %d values, as in [8, 16, 32]", maxTunedValues)
			return nil
		}
		combinations *= len(list)
		if combinations > maxVariants {
			t.Failf("", "its values make more than the limit of %d combinations", maxVariants)
			return nil
		}
		over = append(over, Parameter{name, tunedValues(t, name, list)})
	}
	if len(over) == 0 {
		t.Failf("", "name at least one macro and its values, as in { TILE = [8, 16, 32] }")
	}
	return over
}

func tunedValues(t *strict.Table, name string, list []any) (values []expr.Value) {
	for _, item := range list {
		value, ok := number(item)
		if text, isText := item.(string); isText {
			value = expr.Text(text)
			t.Check(name, source.CheckMacro(text))
		} else if !ok {
			t.Mismatch(name, "a list of numbers, or of text in quotes", item)
		}
		if slices.ContainsFunc(values, func(v expr.Value) bool { return macroText(v) == macroText(value) }) {
			t.Failf(name, "%s is there twice", macroText(value))
		}
		values = append(values, value)
	}
	return values
}

// checkCondition refuses what differs from task to task, since the winner runs them all.
func (u *Tune) checkCondition(t *strict.Table, condition *expr.Expr) {
	j := u.job
	for _, name := range slices.Sorted(maps.Keys(j.Reach(condition.Uses()))) {
		if _, constant := expr.Constant(name); !u.has(name) && j.varIndex(name) < 0 && (!constant || j.Meaning(name) != "") {
			t.Failf("where", "the winner runs every task, so only tuned names and vars that are the same for all can be used here, and %q is not one%s",
				name, Nearest(name, append(u.names(), j.varNames()...)))
		}
	}
}

// checkTolerances refuses them if no result is compared with the reference's. A part always is. u may be nil.
func (u *Tune) checkTolerances() error {
	if u == nil || u.rtol == nil && u.atol == nil {
		return nil
	}
	for _, i := range u.Compared() {
		if b := &u.job.Buffers[i]; b.Expect == nil || b.IsJoined() {
			return nil
		}
	}
	return u.job.Errorf("tune: rtol and atol are for results that have no expect, and there are none; give them beside expect")
}

// checkTunedUses keeps tuned names to the steps. All else is planned before there is a winner.
func (j *Job) checkTunedUses(t *strict.Table) {
	if j.tune == nil || t.Err() != nil {
		return
	}
	tunedIn := func(uses []expr.Use) (found string) {
		reached := j.Reach(uses)
		for _, name := range j.tune.names() {
			if reached[name] {
				found = cmp.Or(found, name)
			}
		}
		return found
	}
	refuse := func(place, name string) {
		if name != "" {
			t.Called(place).Failf("", "%q is tuned, so it serves only as a macro and in steps; size a buffer for the largest of its values", name)
		}
	}
	for _, r := range j.references {
		if !r.inStep && r.variable == "" && !r.inTune {
			refuse(r.place, tunedIn(r.uses))
		}
	}
	EachStep(j.Steps, func(s *Step) {
		if s.Snapshot == nil {
			return
		}
		if name := tunedIn(s.Snapshot.To.Uses()); name != "" {
			t.Failf("", "%s: %q is tuned, and a file's name must not depend on the device", s.Place, name)
		}
	})
}
