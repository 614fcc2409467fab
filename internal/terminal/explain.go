package terminal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"clbatch/internal/insight"
	"clbatch/scheduler"
)

// Explain says why each of the jobs waits, failed, or ran instead of being cached.
func Explain(jobs []insight.Job) string {
	var p page
	for i, j := range jobs {
		if i > 0 {
			p.line("")
		}
		p.line("%s: %s (%s)", j.FullName(), j.State, counts(j.Tasks))
		p.line("  Results are in %s", nearby(j.Folder))
		if len(j.Waits) > 0 {
			p.line("\n  Now:\n%s", indent(strings.Join(j.Waits, "\n"), "    "))
		}
		if j.State == "interrupted" {
			p.line("\n  The run stopped with %s left. The next run takes up what has no result.", count(j.Total-j.Tasks.Ended(), "task"))
		}
		for _, problem := range j.Problems {
			p.explainProblem(problem)
		}
		p.explainReasons(&j)
		p.explainKernels(&j)
	}
	return p.String()
}

func (p *page) explainProblem(problem insight.Problem) {
	if problem.Mixed {
		p.line("\n  %s %s, for other causes:", count(problem.Count, "task"), problem.State)
	} else {
		p.line("\n  %s %s:", count(problem.Count, "task"), problem.State)
	}
	// Tasks with the very same message are listed above it.
	for i, e := range problem.Examples {
		if e.Device != "" {
			e.Task += " on " + e.Device
		}
		p.line("    %s", e.Task)
		if rest := problem.Examples[i+1:]; len(rest) == 0 || rest[0].Error != e.Error || e.BuildLog != "" {
			p.line("%s", indent(e.Error+"\n"+e.BuildLog, "      "))
		}
	}
	if more := problem.Count - len(problem.Examples); more > 0 {
		p.line("    and %s more", number(more))
	}
}

func (p *page) explainReasons(j *insight.Job) {
	cached := j.Tasks[scheduler.Cached]
	if len(j.Reasons) > 0 || cached > 0 {
		p.line("\n  Run or cached:")
	}
	for _, r := range j.Reasons {
		if r.Count == 1 {
			p.line("    %s ran because %s", r.First, r.Why)
		} else {
			p.line("    %s ran, each because %s; the first was %s", count(r.Count, "task"), r.Why, r.First)
		}
	}
	if cached > 0 {
		p.line("    %s cached: the job, the inputs and the outputs had not changed", count(cached, "task"))
	}
}

func (p *page) explainKernels(j *insight.Job) {
	sums := map[[2]string]insight.Kernel{}
	for _, k := range j.Kernels {
		sum := sums[[2]string{k.Name, k.Device}]
		k.Launches, k.Timed, k.Seconds = k.Launches+sum.Launches, k.Timed+sum.Timed, k.Seconds+sum.Seconds
		sums[[2]string{k.Name, k.Device}] = k
	}
	var rows [][]string
	for _, k := range slices.SortedFunc(maps.Values(sums), func(a, b insight.Kernel) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Device, b.Device))
	}) {
		if k.Timed > 0 {
			rows = append(rows, []string{"    " + k.Name, k.Device, count(int(k.Launches), "launch"), duration(k.Seconds/float64(k.Timed)) + " each"})
		}
	}
	if len(rows) > 0 {
		p.line("\n  Kernels:")
		p.table(rows)
	}
}
