package jobs

import (
	"fmt"
	"slices"
	"strings"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
)

func (p *parser) parseVars(t *strict.Table, set map[string]string) {
	for _, name := range limited(t, t.Keys(), maxVars) {
		p.declare(t, name)
		var value *expr.Expr
		if text, ok := set[name]; ok {
			value = p.override(t.Called(p.job.place()+": --set"), name, text)
		} else {
			value = p.numberOrList(t, name, t.Value(name))
		}
		p.job.Vars = append(p.job.Vars, Assignment{name, value})
	}
}

var inDoubleQuotes = strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`")

// override reads the value of a --set. A shell takes one pair of quotes away, so a mistake in it is most often bare text.
func (p *parser) override(t *strict.Table, name, text string) *expr.Expr {
	hint := ""
	if !strings.ContainsAny(text, `'"`) {
		hint = fmt.Sprintf(`; the value of --set is an expression, so text needs quotes that the shell leaves: --set "%s='%s'"`, name, inDoubleQuotes.Replace(text))
	}
	e, err := expr.Parse(text)
	if err != nil {
		t.Failf(name, "%w%s", err, hint)
	}
	p.job.references = append(p.job.references, reference{context: p.at, place: t.Place(name), uses: e.Uses(), hint: hint})
	return e
}

// quotingHint says how to quote a --set whose value uses one of the names, or is "".
func (j *Job) quotingHint(names ...string) string {
	for _, r := range j.references {
		if r.hint != "" && slices.ContainsFunc(r.uses, func(use expr.Use) bool { return slices.Contains(names, use.Name) }) {
			return r.hint
		}
	}
	return ""
}
