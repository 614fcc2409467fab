package terminal

import (
	"cmp"
	"path/filepath"
	"slices"

	"clbatch/internal/insight"
	"clbatch/scheduler"
)

// Summary closes a run: its counts, its failures by cause, where the results are, and what bounded it.
func Summary(r *insight.Report) string {
	const mostCauses = 8
	var p page
	ending := "Finished in"
	if r.Tasks[scheduler.Waiting] > 0 {
		ending = "Stopped after"
	}
	p.line("%s %s: %s", ending, duration(r.Updated.Sub(r.Started).Seconds()), counts(r.Tasks))

	type cause struct {
		job string
		insight.Problem
	}
	var causes []cause
	var folders []string
	for _, j := range r.Jobs {
		for _, problem := range j.Problems {
			causes = append(causes, cause{j.Name, problem})
		}
		if j.Tasks[scheduler.Done]+j.Tasks[scheduler.Cached] > 0 {
			folders = append(folders, j.Folder)
		}
	}
	// Failures come before the blocked tasks that they lead to.
	slices.SortStableFunc(causes, func(a, b cause) int { return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(b.Count, a.Count)) })
	for _, c := range causes[:min(len(causes), mostCauses)] {
		if first := c.Examples[0]; c.Count == 1 {
			p.line("  %s %s:\n%s", first.Task, c.State, indent(first.Error, "    "))
		} else {
			p.line("  %s %s, such as %s:\n%s", count(c.Count, "task"), c.State, first.Task, indent(first.Error, "    "))
		}
	}
	if more := len(causes) - mostCauses; more > 0 {
		p.line("  and %s", count(more, "more cause"))
	}
	if len(causes) > 0 {
		p.line("  For more: clbatch explain %s", causes[0].job)
	}

	if len(folders) == 1 {
		p.line("Results are in %s", nearby(folders[0]))
	} else if len(folders) > 1 {
		p.line("Results are in %s", nearby(filepath.Dir(folders[0])))
	}
	if r.Load.Bound != "" {
		p.line("%s", bound(r.Load))
	}
	return p.String()
}
