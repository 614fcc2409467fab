package insight

import (
	"slices"
	"strings"

	"clbatch/internal/engine"
)

// The bounds on what is kept of one job's failures. The log has them all.
const (
	maxCauses   = 20
	maxExamples = 10
	maxMessage  = 4 << 10
	maxBuildLog = 32 << 10
)

// Problem is the tasks of one job that failed, or were blocked, for one cause.
type Problem struct {
	State    string    `json:"state"` // failed or blocked
	Count    int       `json:"count"`
	Mixed    bool      `json:"mixed,omitempty"` // it holds all causes beyond the first few
	Examples []Example `json:"examples"`        // the first; never empty

	cause string
}

// Example is one task of a Problem.
type Example struct {
	Task     string `json:"task"`
	Device   string `json:"device,omitempty"`
	Tries    int    `json:"tries,omitempty"`
	Error    string `json:"error"`
	BuildLog string `json:"build_log,omitempty"` // only with the first task that gave it
}

func (t *tally) addProblem(event *engine.TaskEvent) {
	// A failed build or dependency ends all of a job's tasks in one go, and with one message.
	message := event.Err.Error()
	if message != t.lastMessage || len(t.Problems) == 0 {
		t.lastMessage, t.lastProblem = message, t.problemFor(event.State.String(), causeOf(message))
	}
	p := &t.Problems[t.lastProblem]
	// Each variant of a sweep may have a build log of its own, which no other task repeats.
	if p.Count++; len(p.Examples) < maxExamples || event.BuildLog != "" && len(p.Examples) < 2*maxExamples {
		p.Examples = append(p.Examples, Example{event.Name(), event.Device, event.Tries, clip(message, maxMessage), clip(event.BuildLog, maxBuildLog)})
	}
}

// Telling splits the examples into those with a message or a build log that none before them has,
// and the names of the others.
func (p *Problem) Telling() (telling []Example, alike []string) {
	for _, e := range p.Examples {
		if e.BuildLog == "" && slices.ContainsFunc(telling, func(told Example) bool { return told.Error == e.Error }) {
			alike = append(alike, e.Task)
		} else {
			telling = append(telling, e)
		}
	}
	return telling, alike
}

func (t *tally) problemFor(state, cause string) int {
	full := len(t.Problems) >= maxCauses
	i := slices.IndexFunc(t.Problems, func(p Problem) bool { return p.State == state && (p.Mixed || p.cause == cause) })
	if i < 0 {
		i, t.Problems = len(t.Problems), append(t.Problems, Problem{State: state, Mixed: full, cause: cause})
	}
	return i
}

// causeOf leaves out of a message what differs from task to task: numbers, and the names of files.
func causeOf(message string) string {
	var cause strings.Builder
	for clause := range strings.SplitSeq(clip(message, maxMessage), ": ") {
		if strings.HasPrefix(clause, "/") { // a path, which may hold spaces
			continue
		}
		for word := range strings.FieldsSeq(clause) {
			if !strings.ContainsAny(word, "0123456789/.=") {
				cause.WriteString(word)
			}
		}
	}
	return cause.String()
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " …"
}
