package jobs

import (
	"path/filepath"
	"slices"
	"strings"

	"clbatch/jobs/expr"
)

// unknown stands for a part of a snapshot's name that only a run can tell. No name holds it.
const unknown = "\x00"

// MayWrite returns a test of whether the task could give an output that name. It is for outputs
// that come from another machine.
func (j *Job) MayWrite(t *Task) func(name string) bool {
	var templates []*expr.Template
	var changed []string
	EachStep(j.Steps, func(step *Step) {
		if step.Snapshot != nil {
			templates = append(templates, step.Snapshot.To)
		}
		if step.For != nil {
			changed = append(changed, step.For.Index)
		}
		for _, set := range step.Set {
			changed = append(changed, set.Name)
		}
	})
	varies := func(u expr.Use) bool {
		_, isBuffer := j.BufferIndex(u.Name)
		return isBuffer || slices.Contains(changed, u.Name)
	}
	var patterns []string
	for _, template := range templates {
		plain := template.Plain()
		pattern := plain[0]
		for i, part := range template.Parts() {
			text := unknown
			if !slices.ContainsFunc(part.Uses(), varies) {
				value, _ := j.Scope(t).Eval(part) // an error fails the task before it writes this
				text = string(value.Append(nil))
			}
			pattern += text + plain[i+1]
		}
		// Such a part may be ".", which goes with its slash.
		patterns = append(patterns, strings.ReplaceAll(filepath.Clean(pattern), unknown+"/", unknown))
	}
	return func(name string) bool {
		clean, err := OutputPath(name)
		return err == nil && clean == name &&
			(slices.ContainsFunc(t.Buffers, func(b TaskBuffer) bool { return b.Write == name }) ||
				slices.ContainsFunc(patterns, func(pattern string) bool { return fits(name, pattern) }))
	}
}

func fits(name, pattern string) bool {
	texts := strings.Split(pattern, unknown)
	rest, ok := strings.CutPrefix(name, texts[0])
	if len(texts) == 1 {
		return name == pattern
	}
	for i := 1; ok && i < len(texts)-1; i++ {
		_, rest, ok = strings.Cut(rest, texts[i])
	}
	return ok && strings.HasSuffix(rest, texts[len(texts)-1])
}
