package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clbatch/internal/fileid"
)

// Users' journals hold these keys, so a change to one would run their work again.
func TestKeysAreThoseOfEarlierReleases(t *testing.T) {
	p := newProject(t)
	p.must(os.CopyFS(p.dir, os.DirFS("testdata/keys")))
	text, err := os.ReadFile(p.path("jobs.toml"))
	p.must(err)
	plan, err := p.tryPlan(string(text))
	p.must(err)
	var got strings.Builder
	for _, s := range plan.Sweeps {
		task := s.newTask(s.Len - 1)
		for i, b := range s.Job.Buffers {
			inside := Input{Path: filepath.Join(p.dir, "in", b.Name), ID: fileid.ID{Size: 1, Mtime: -2, Ctime: 3, Inode: 4}}
			outside := Input{Path: "/data/" + b.Name, ID: fileid.ID{Size: 1 << 40}}
			if b.Read != nil || b.FromJob != "" {
				task.Buffers[i].Inputs = append(task.Buffers[i].Inputs, inside)
			}
			if b.Gather {
				task.Buffers[i].Inputs = append(task.Buffers[i].Inputs, outside)
			}
			if b.Expect != nil {
				task.Buffers[i].Expect = &outside
			}
		}
		key := s.key(task)
		fmt.Fprintf(&got, "%s %x %x %s\n", s.Kind, key.Job, key.Inputs, s.Name(task.Index))
	}
	want, err := os.ReadFile("testdata/keys/golden.txt")
	p.must(err)
	p.same(got.String(), string(want))
}
