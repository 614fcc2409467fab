package engine

import (
	"errors"
	"fmt"
	"testing"

	"clbatch/jobs"
	"clbatch/scheduler"
)

func TestFailuresAreGroupedAndBounded(t *testing.T) {
	all := tally{marks: make([]mark, 2000)}
	fail := func(index int, err error, buildLog string) {
		all.end(&TaskEnded{
			Job: &Job{}, Task: &jobs.Task{}, Index: index, Outcome: scheduler.Outcome{State: scheduler.Failed, Err: err}, BuildLog: buildLog,
		})
	}
	for i := range 999 {
		fail(i, fmt.Errorf("/in/my file %d.npy: it ends after %d bytes", i, i), "")
	}
	fail(999, errors.New("/in/last.npy: it ends after 1 bytes"), "a late log")
	for i := range 1000 {
		fail(1000+i, errors.New("cause "+string(rune('一'+i))), "")
	}
	first, last := all.problems[0], all.problems[len(all.problems)-1]
	if first.Count != 1000 || len(first.Examples) != maxExamples+1 || first.Examples[maxExamples].BuildLog != "a late log" {
		t.Errorf("the first cause is %+v", first)
	}
	if len(all.problems) != maxCauses+1 || !last.Mixed || last.Count != 1000-(maxCauses-1) {
		t.Errorf("there are %d causes, and the last is %+v", len(all.problems), last)
	}
}
