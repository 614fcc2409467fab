package insight

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"clbatch/internal/engine"
)

// The kinds of notes. There is one of each, but for those of submissions.
const (
	runNote        = "run"               // a Report with only the config's jobs, as JSON
	timelineNote   = "timeline"          // as gob, since it is large and a run's end waits for it
	submissionNote = "submission"        // its jobs, as JSON
	failedNote     = "failed_submission" // the same again, so that later submissions do not crowd it out
)

const (
	saveEvery         = 2 * time.Second
	saveTimelineEvery = 30 * time.Second
	saveAtMostEvery   = 100 * time.Millisecond // however fast passes end
)

func (r *Recorder) saveSoon() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Recorder) keepSaving() {
	defer close(r.done)
	var timelineSaved time.Time
	for closing := false; !closing; {
		select {
		case <-r.wake:
		case <-time.After(saveEvery):
		case <-r.closing:
			closing = true
		}
		r.saveRecords()
		if (closing || time.Since(timelineSaved) > saveTimelineEvery) && r.saveTimeline() {
			timelineSaved = time.Now()
		}
		select {
		case <-time.After(saveAtMostEvery):
		case <-r.closing:
		}
	}
}

// saveRecords holds the lock only to copy, so that the engine never waits for encoding.
func (r *Recorder) saveRecords() {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	e, unsaved, ended := r.engine, r.unsaved, maps.Clone(r.ended)
	if e == nil || !r.changed {
		r.mu.Unlock()
		return
	}
	r.changed = false
	r.unsaved = map[string]bool{}
	r.mu.Unlock()

	run := r.progress(engine.NoSubmission, true)
	run.stop()
	r.put(runNote, "", run)
	for name, jobs := range ended {
		r.putSubmission(name, jobs)
	}
	for name := range unsaved {
		list := e.Jobs(name)
		r.mu.Lock()
		jobs := r.describe(list, true)
		r.mu.Unlock()
		if len(jobs) > 0 {
			r.putSubmission(name, jobs)
		}
	}
	r.forget(ended)
}

// forget comes only once the journal has the submissions, or a question could find them in neither place.
func (r *Recorder) forget(saved map[string][]Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, jobs := range saved {
		if now := r.ended[name]; len(now) == 0 || len(jobs) > 0 && &now[0] == &jobs[0] { // else it was retried, and has ended again
			delete(r.ended, name)
		}
	}
	// An emptied map would keep the memory of a burst.
	r.ended = maps.Collect(maps.All(r.ended))
	r.work = maps.Collect(maps.All(r.work))
}

// SaveEnded returns when the journal has the end of a submission.
func (r *Recorder) SaveEnded(submission string) {
	r.saving.Lock()
	r.mu.Lock()
	jobs, unsaved := r.ended[submission]
	r.mu.Unlock()
	if unsaved {
		r.putSubmission(submission, jobs)
		r.mu.Lock()
		delete(r.ended, submission)
		r.mu.Unlock()
	}
	r.saving.Unlock()
	_, _ = r.journal.Notes().Get(submissionNote, submission) // which waits for the commit
}

// Forget drops the record of a submission that has been removed.
func (r *Recorder) Forget(submission string) {
	r.journal.PutNote(submissionNote, submission, nil)
	r.journal.PutNote(failedNote, submission, nil)
}

func (r *Recorder) putSubmission(name string, jobs []Job) {
	r.put(submissionNote, name, jobs)
	if slices.ContainsFunc(jobs, func(j Job) bool { return j.State == "failed" }) {
		r.put(failedNote, name, jobs)
	} else {
		r.journal.PutNote(failedNote, name, nil) // a retry may have mended it
	}
}

func (r *Recorder) put(kind, name string, value any) {
	if text, err := json.Marshal(value); err == nil {
		r.journal.PutNote(kind, name, text)
	}
}

// saveTimeline reports whether it saved any tasks.
func (r *Recorder) saveTimeline() bool {
	r.mu.Lock()
	if !r.timelineChanged {
		r.mu.Unlock()
		return false
	}
	r.timelineChanged = false
	timeline := r.sampler.timeline()
	r.mu.Unlock()
	var packed bytes.Buffer
	if gob.NewEncoder(&packed).Encode(timeline) == nil {
		r.journal.PutNote(timelineNote, "", packed.Bytes())
	}
	return timeline.Tasks > 0
}
