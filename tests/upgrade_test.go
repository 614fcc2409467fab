package tests

import (
	"os"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

// The files in testdata/journal1 were written by commit 1a84bcc.
func TestJournalOfFormat1OpensWhole(t *testing.T) {
	p := kit.New(t)
	for name, place := range map[string]string{"config.toml": "", "journal.db": ".clbatch/", "manifest.jsonl": "results/job/"} {
		content, err := os.ReadFile("testdata/journal1/" + name)
		p.Must(err)
		p.Write(place+name, string(content))
	}
	p.Command("status").Exits(0).Says("writes")
	p.Spawn("check", p.Path("config.toml")).Wait().Exits(0).Says("3 tasks, for which nothing was built")
	p.Run("").Ends(kit.Counts{Cached: 3, Done: 1}) // the output of the fourth is not there
	p.Run("").Ends(kit.Counts{Cached: 4})
	if p.Has(".clbatch/journal.db.damaged") {
		t.Error("the journal was set aside")
	}
}

// That release had every variable in a task's key, and now those that only choose tasks are left out.
func TestRecordsUnderTheFormerKeyAreCarriedOver(t *testing.T) {
	p := kit.New(t)
	for name, place := range map[string]string{"config.toml": "", "journal.db": ".clbatch/", "manifest.jsonl": "results/job/"} {
		content, err := os.ReadFile("testdata/journal1/counted/" + name)
		p.Must(err)
		p.Write(place+name, string(content))
	}
	p.Run("").Ends(kit.Counts{Cached: 3})
	p.Write("config.toml", strings.Replace(p.Read("config.toml"), "vars.count = 3", "vars = { count = 6, odd = 3 }\nwhere = 'i != odd'", 1))
	p.Run("").Ends(kit.Counts{Cached: 3, Done: 2})
}
