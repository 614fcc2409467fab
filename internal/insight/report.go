// Package insight records what a run does, in bounded memory, and answers questions about it during
// the run and after it. The terminal, the page, the trace and the metrics all show its Report.
package insight

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/scheduler"
)

// Report is the state of a run at one moment. Its size does not grow with the number of tasks.
type Report struct {
	Running     bool        `json:"running"`
	Started     time.Time   `json:"started"`
	Updated     time.Time   `json:"updated"`
	Tasks       Counts      `json:"tasks"` // since Started, whether or not their jobs are listed
	Endings     Counts      `json:"-"`     // like Tasks, but they only ever rise
	Submissions Submissions `json:"submissions,omitzero"`
	Jobs        []Job       `json:"jobs"` // the config's own, then some running and some recent submissions'
	Devices     []Device    `json:"devices"`
	Load        Load        `json:"load,omitzero"`
	Timeline    Timeline    `json:"timeline,omitzero"`
}

// Submissions counts the watch folder's submissions since the run started.
type Submissions struct {
	Running int `json:"running"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
}

// Job is one job of the config or of a submission. With no Name it stands for a submission whose
// jobs have not started.
type Job struct {
	Name       string    `json:"name,omitempty"`
	Submission string    `json:"submission,omitempty"`
	State      string    `json:"state"`           // waiting, running, done, failed, blocked, cancelled or interrupted
	Error      string    `json:"error,omitempty"` // of the job as a whole
	Folder     string    `json:"results,omitempty"`
	Total      int       `json:"total"`
	Tasks      Counts    `json:"tasks"`
	Submitted  time.Time `json:"submitted,omitzero"`
	Seconds    float64   `json:"seconds"`                // since its first task began
	Rate       float64   `json:"rate,omitempty"`         // tasks done a second; of late, while it runs
	Left       float64   `json:"seconds_left,omitempty"` // 0 if unknown
	Waits      []string  `json:"waits,omitempty"`        // what its unfinished tasks are doing or waiting for
	RestsFor   string    `json:"rests_for,omitempty"`    // the cancelled job that keeps this one from further passes
	Reasons    []Reason  `json:"reasons,omitempty"`
	Problems   []Problem `json:"problems,omitempty"`
	Each       []string  `json:"each,omitempty"` // the names by which Kernels are told apart
	Kernels    []Kernel  `json:"kernels,omitempty"`
}

// FullName is the name by which commands know the job.
func (j *Job) FullName() string {
	if j.Submission == "" || j.Name == "" {
		return j.Submission + j.Name
	}
	return j.Submission + "/" + j.Name
}

// Unfinished reports whether the job may still get further.
func (j *Job) Unfinished() bool { return j.State == "waiting" || j.State == "running" }

// judge sets the job's State. active says whether a run is still working on it.
func (j *Job) judge(active bool) {
	switch t := &j.Tasks; {
	case j.Error != "":
		j.State = "failed"
	case j.Name == "":
		j.State = "waiting"
	case t.Ended() < j.Total && !active:
		j.State = "interrupted"
	case t.Ended() < j.Total && t[scheduler.Running] == 0:
		j.State = "waiting"
	case t.Ended() < j.Total:
		j.State = "running"
	case t[scheduler.Cancelled] > 0 || j.RestsFor == j.Name:
		j.State = "cancelled"
	case t[scheduler.Failed] > 0:
		j.State = "failed"
	case t[scheduler.Blocked] > 0 || j.RestsFor != "":
		j.State = "blocked"
	default:
		j.State = "done"
	}
}

// Foremost returns the jobs if there is room for them all, and else those that most need a look.
func Foremost(jobs []Job, room int) []Job {
	if len(jobs) <= room {
		return jobs
	}
	urgency := func(j Job) int { return slices.Index([]string{"waiting", "blocked", "failed", "running"}, j.State) }
	return slices.SortedStableFunc(slices.Values(jobs), func(a, b Job) int { return cmp.Compare(urgency(b), urgency(a)) })[:max(room, 0)]
}

// Reason counts the tasks that had to run for one reason, instead of being cached.
type Reason struct {
	Why   string `json:"why"`
	Count int    `json:"count"`
	First string `json:"first"` // the first such task
}

// Kernel is the launches of one kernel on one device, by the tasks that have the same Values.
type Kernel struct {
	Name     string   `json:"name"`
	Device   string   `json:"device"`
	Model    string   `json:"model"`            // the device's name
	Values   []string `json:"values,omitempty"` // of Job.Each
	Launches int64    `json:"launches"`
	Timed    int64    `json:"timed"`
	Seconds  float64  `json:"timed_seconds"`
}

// Device is one device, and what it has done since the run started.
type Device struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Platform string `json:"platform"`
	State    string `json:"state,omitempty"` // while the run lasts: up, down, aside, paused or gone
	Problem  string `json:"problem,omitempty"`
	InHand   int    `json:"in_hand"`
	Done     int    `json:"done"`
	Reserved int64  `json:"memory_reserved"`
	Memory   int64  `json:"memory"` // that tasks may reserve
	// Seconds is the time spent on read, upload, kernel, download and write, summed over tasks.
	Seconds [wire.PhaseCount]float64 `json:"phase_seconds"`

	active time.Time // when it was added, or last did a task
}

// Counts holds numbers of tasks by scheduler.State. In JSON the states have their names.
type Counts scheduler.Counts

// Ended is the number of tasks in a final state.
func (c Counts) Ended() (n int) {
	for _, count := range c[scheduler.Done:] {
		n += count
	}
	return n
}

// MarshalJSON implements json.Marshaler.
func (c Counts) MarshalJSON() ([]byte, error) {
	named := make(map[string]int, len(c))
	for state, count := range c {
		named[scheduler.State(state).String()] = count
	}
	return json.Marshal(named)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Counts) UnmarshalJSON(text []byte) error {
	var named map[string]int
	err := json.Unmarshal(text, &named)
	for state := range c {
		c[state] = named[scheduler.State(state).String()]
	}
	return err
}
