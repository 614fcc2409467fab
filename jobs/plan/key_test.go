package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs/internal/jobtest"
)

// Users' journals hold these keys, so a change to one would run their work again.
func TestKeysAreThoseOfEarlierReleases(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Must(os.CopyFS(p.Dir, os.DirFS("testdata/keys")))
	text, err := os.ReadFile(p.Path("jobs.toml"))
	p.Must(err)
	planned, err := p.TryPlan(string(text))
	p.Must(err)
	var got, changed strings.Builder
	for _, s := range planned.Sweeps {
		made := s.NewTask(s.Len - 1)
		for i, b := range s.Job.Buffers {
			inside := task.Input{Path: filepath.Join(p.Dir, "in", b.Name), ID: fileid.ID{Size: 1, Mtime: -2, Ctime: 3, Inode: 4}}
			outside := task.Input{Path: "/data/" + b.Name, ID: fileid.ID{Size: 1 << 40}}
			if b.Read != nil || b.FromJob != "" {
				made.Buffers[i].Inputs = append(made.Buffers[i].Inputs, inside)
			}
			if b.Gather {
				made.Buffers[i].Inputs = append(made.Buffers[i].Inputs, outside)
			}
			if b.Expect != nil {
				made.Buffers[i].Expect = &outside
			}
		}
		key := s.FormerKey(made)
		if now := s.Key(made); now != key {
			fmt.Fprintf(&changed, "%x %x %s\n", now.Job, now.Inputs, s.Job.Name)
		}
		fmt.Fprintf(&got, "%s %x %x %s\n", s.Kind, key.Job, key.Inputs, s.Name(made.Index))
	}
	want, err := os.ReadFile("testdata/keys/golden.txt")
	p.Must(err)
	p.Same(got.String(), string(want))
	want, err = os.ReadFile("testdata/keys/changed.txt") // the keys that have changed since journal format 1
	p.Must(err)
	p.Same(changed.String(), string(want))
}
