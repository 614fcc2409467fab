package storage

import (
	"os"
	"testing"
)

func TestResultsOfAnEarlierRevisionAreLookedAtOnce(t *testing.T) {
	p := newProject(t)
	p.runOnce("alike", "different")
	p.execute("ALTER TABLE results DROP COLUMN revision; PRAGMA user_version = 1")
	for _, wantAsked := range []int{2, 1} {
		p.start(FolderOptions{})
		asked := 0
		for task, want := range map[string]Reason{"alike": Current, "different": ReadDifferently} {
			q := Query{Task: task, Index: p.index(task), Key: keyOf(1), ReadsAsIn: func(revision int) bool {
				asked++
				return revision == 1 && task == "alike"
			}}
			p.folder.Check(&q)
			if q.Reason != want {
				t.Errorf("%s: %v", task, q.Reason)
			}
		}
		if asked != wantAsked {
			t.Errorf("asked about %d tasks, want %d", asked, wantAsked)
		}
		p.finish()
	}
	p.wantWarnings()
}

func TestFailedStatementIsNoDamage(t *testing.T) {
	for name, change := range map[string]string{
		"in a migration": "PRAGMA user_version = 1",
		"in a query":     "ALTER TABLE folders RENAME COLUMN path TO other",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.runOnce("a")
			p.execute(change)
			_, err := Open(p.state(), nil)
			p.wantError(err, "column")
			p.wantRows("results", 1)
			if _, err := os.Stat(p.journal() + ".damaged"); err == nil {
				t.Error("the journal was set aside")
			}
		})
	}
}
