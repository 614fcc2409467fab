package insight

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// listedSubmissions is how many running submissions a report lists, and how many that have ended.
const listedSubmissions = 20

// submission is the record of one job file from the watch folder.
type submission struct {
	jobs           []*tally // until it has started, one that stands for it as a whole
	taken          time.Time
	started, ended bool
	saved          int // how many tasks had ended when it was last saved, or -1 if it is due anyway
}

// submission finds the one of that name that has not ended, or adds it.
func (r *Recorder) submission(name string) *submission {
	s := r.submissions[name]
	if s == nil || s.ended {
		s = &submission{taken: time.Now()}
		r.submissions[name] = s
		r.counted.Running++
	}
	return s
}

// standIn puts one entry in the place of a submission's jobs.
func (r *Recorder) standIn(s *submission, whole Job) {
	r.withdraw(s.jobs...)
	whole.Submitted = s.taken
	s.jobs, s.started = []*tally{{Job: whole}}, false
}

// SubmissionWaits notes why a submission's jobs have not started.
func (r *Recorder) SubmissionWaits(name, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.standIn(r.submission(name), Job{Submission: name, Waits: []string{clip(why, maxMessage)}})
}

// SubmissionEnded notes a submission's end. refusal says why its jobs never started, if they did not.
func (r *Recorder) SubmissionEnded(name string, whole bool, refusal string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.submission(name)
	if s.ended = true; refusal != "" {
		r.standIn(s, Job{Submission: name, Error: clip(refusal, maxMessage)})
	}
	if r.counted.Running--; whole {
		r.counted.Done++
	} else {
		r.counted.Failed++
	}
	r.changed = true
	r.saveSoon()
}

// listed gives the submission of that name or, with no name, the oldest, those that have started first.
func (r *Recorder) listed(name string) []*submission {
	if s := r.submissions[name]; s != nil {
		return []*submission{s}
	} else if name != "" {
		return nil
	}
	rank := func(s *submission) int {
		if s.started && !s.ended {
			return 0
		}
		return 1
	}
	all := slices.SortedFunc(maps.Values(r.submissions), func(a, b *submission) int {
		return cmp.Or(rank(a)-rank(b), a.taken.Compare(b.taken))
	})
	return all[:min(len(all), listedSubmissions)]
}
