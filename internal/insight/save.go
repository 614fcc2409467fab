package insight

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"time"
)

// The kinds of notes. There is one of each, but for submissions.
const (
	runNote        = "run"        // a Report with only the config's jobs, as JSON
	timelineNote   = "timeline"   // as gob, since it is large and a run's end waits for it
	submissionNote = "submission" // its jobs, as JSON
)

const (
	saveEvery         = 2 * time.Second
	saveTimelineEvery = 30 * time.Second
	saveAtMostEvery   = 100 * time.Millisecond // however fast batches end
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
	r.mu.Lock()
	if !r.changed {
		r.mu.Unlock()
		return
	}
	r.changed = false
	run, _ := r.snapshot(nil, true)
	unsaved, ended := map[string][]Job{}, map[string]*submission{}
	for name, s := range r.submissions {
		reached := 0
		for _, t := range s.jobs {
			reached += t.Tasks.Ended()
		}
		if s.ended {
			ended[name] = s
		} else if reached == s.saved {
			continue
		}
		s.saved = reached
		for _, t := range s.jobs {
			unsaved[name] = append(unsaved[name], t.snapshot(run.Updated, true))
		}
	}
	r.mu.Unlock()

	r.put(runNote, "", run)
	for name, jobs := range unsaved {
		r.put(submissionNote, name, jobs)
	}

	// Only now that the journal has them may they go, or a question could find them in neither place.
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, s := range ended {
		if r.submissions[name] == s {
			delete(r.submissions, name)
		}
	}
	r.renewMaps()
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
