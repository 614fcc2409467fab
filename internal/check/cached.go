package check

import (
	"slices"

	"clbatch/internal/engine"
	"clbatch/internal/task"
	"clbatch/jobs/plan"
	"clbatch/storage"
)

// SkipCached finds the tasks that a run would find up to date, so that Check builds nothing for them.
// In doubt, as when the journal cannot be read, a task is taken to run.
func (c *Checker) SkipCached(planned *plan.Plan, state string) {
	c.cached = map[*plan.Sweep][]bool{}
	for _, sweep := range planned.Sweeps {
		c.cached[sweep] = c.findCached(sweep, state)
	}
	for _, sweep := range slices.Backward(planned.Sweeps) {
		if slices.Contains(c.cached[sweep], false) {
			for _, take := range sweep.Takes() { // temporaries are made again for whoever needs them
				clear(c.cached[take.Sweep])
			}
		}
	}
}

func (c *Checker) findCached(sweep *plan.Sweep, state string) []bool {
	cached := make([]bool, sweep.Len)
	judge, _ := storage.Peek(state, sweep.Folder, engine.FolderOptions(sweep))
	hasNoRecords := sweep.Job.OnlyTemporaries() // its key is part of those of the tasks that take them
	if sweep.Len == 0 || judge == nil && !hasNoRecords {
		return cached
	}
	var changing []int // the buffers that come from a job with tasks to run
	for b := range sweep.Job.Buffers {
		if up := sweep.Parents(0, b).Sweep; up != nil && slices.Contains(c.cached[up], false) {
			changing = append(changing, b)
		}
	}
	for i := range cached {
		getsNewInput := slices.ContainsFunc(changing, func(b int) bool {
			parents := sweep.Parents(i, b)
			return parents.Len() != 1 || !c.cached[parents.Sweep][parents.At(0)]
		})
		cached[i] = !getsNewInput && (hasNoRecords || isCurrent(sweep, i, judge))
	}
	return cached
}

// isCurrent goes by the files' identities, and takes no checksum.
func isCurrent(sweep *plan.Sweep, i int, judge func(*storage.Query)) bool {
	t, key, err := sweep.Identify(i)
	if err != nil {
		return false
	}
	q := storage.Query{
		Task: t.Name, Index: i, Key: key,
		FormerKey: func() task.Key { return sweep.FormerKey(t) },
		ReadsAsIn: func(revision int) bool { return sweep.ReadsAsIn(revision, t) },
		Confirm:   func([]task.Reading) (same, trusted bool) { return true, false },
	}
	judge(&q)
	return q.Reason == storage.Current
}
