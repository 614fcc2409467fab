package jobs

import (
	"slices"
	"strconv"
	"strings"

	"clbatch/internal/strict"
)

// parseSteps reads the list at key of t, which is job or one of its loops.
func (p *parser) parseSteps(job, t *strict.Table, key, prefix string) (steps []Step) {
	tables := t.Tables(key)
	if len(tables) == 0 {
		t.Failf("", "%q must list at least one step", key)
	}
	p.steps += len(tables)
	if p.steps > maxSteps {
		job.Failf("", "it has more steps than the limit of %d; use a loop", maxSteps)
		return nil
	}
	for i, table := range tables {
		place := prefix + strconv.Itoa(i+1)
		steps = append(steps, p.parseStep(job, table.Called(job.Place(place)), place))
	}
	return steps
}

// stepKind gives the key that makes the table a kind of step, and checks its other keys.
func stepKind(t *strict.Table) string {
	var kinds []string
	for _, keys := range stepKeys {
		kinds = append(kinds, keys.kind)
	}
	kind := t.OneOf(slices.Sorted(slices.Values(kinds))...)
	known := []string{"if"}
	for _, keys := range stepKeys {
		all := slices.Concat([]string{keys.kind}, keys.required, keys.optional)
		if keys.kind == kind {
			t.Allow(append(all, "if")...)
			t.Require(keys.required...)
			return kind
		}
		known = append(known, all...)
	}
	slices.Sort(known)
	t.Allow(slices.Compact(known)...)
	last := len(kinds) - 1
	t.Failf("", "a step needs one of %s and %s", strings.Join(kinds[:last], ", "), kinds[last])
	return ""
}

func (p *parser) parseLoop(job, t *strict.Table, place, index string) []Step {
	outer := p.at.loops
	if len(outer) == maxLoopDepth {
		t.Failf("", "loops are nested over the limit of %d", maxLoopDepth)
		return nil
	}
	p.at.loops = append(slices.Clip(outer), index)
	defer func() { p.at.loops = outer }()
	return p.parseSteps(job, t, "do", place+".")
}

func (p *parser) parseSet(t *strict.Table) (set []Assignment) {
	for _, name := range t.Keys() {
		if p.job.varIndex(name) < 0 {
			t.Failf("", "only vars can be set, and %q is not among them%s", name, Nearest(name, p.job.varNames()))
			return nil
		}
		set = append(set, Assignment{name, p.numberOrList(t, name, t.Value(name))})
	}
	if set == nil {
		t.Failf("", "it sets nothing")
	}
	return set
}
