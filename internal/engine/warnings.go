package engine

import "clbatch/jobs"

// maxWarned bounds what a service remembers. Past it, a warning may be logged again.
const maxWarned = 1 << 16

// warn logs each doubt about a task's inputs, once for each version of a file.
func (e *Engine) warn(j *Job, t *jobs.Task) {
	for _, w := range t.Warnings() {
		if e.warned[w] {
			continue
		}
		if e.warned == nil || len(e.warned) == maxWarned {
			e.warned = map[jobs.Warning]bool{}
		}
		e.warned[w] = true
		about(e.Log.Warn(), "input_warning", j).Str("file", w.File.Path).Msg(w.Text)
	}
}
