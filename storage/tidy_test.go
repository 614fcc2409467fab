package storage

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"clbatch/internal/task"
)

func TestWhatMovesAndWhatStays(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{Form: form("job=1")})
	p.mustPublish(p.result("left", 1, "left"), p.result("fails", 1, "deep/er/fails", "deep/edited"),
		p.result("shorter", 1, "s/1", "s/2", "end"), p.result("valued", 1, "v=1", "plain"))
	p.finish()
	p.must(os.WriteFile(p.path("deep/edited"), []byte("mine"), 0o666))
	p.must(os.WriteFile(p.path("notes"), nil, 0o666))

	p.start(FolderOptions{Form: form("job=1")})
	p.folder.Unlist("fails")
	p.mustPublish(p.result("shorter", 2, "s/1", "end"))
	p.check("valued", 1, Current)
	p.must(p.store.Close()) // what is outdated is known after a kill too
	p.start(FolderOptions{Form: form("job=1")})
	p.folder.Unlist("fails")
	p.check("shorter", 2, Current)
	p.finish()
	mine := []string{"deep/edited", "notes", ".old/deep/er/fails", ".old/s/2"}
	p.wantFiles(append(mine, "left", "s/1", "end", "v=1", "plain")...)

	p.start(FolderOptions{Form: form("job=2")})
	p.check("fails", 1, OutputChanged)
	p.mustPublish(p.result("valued", 2, "v=2"))
	p.finish()
	mine = append(mine, ".old/left", ".old/s/1", ".old/end")
	p.wantFiles(append(mine, "v=1", "v=2", ".old/plain")...)

	p.start(FolderOptions{Form: form("job=1")})
	p.check("valued", 1, Current)
	p.finish()
	p.wantFiles(append(mine, "v=1", "v=2", "plain")...)
	p.wantListed("valued")
}

func TestNothingInOldIsOverwritten(t *testing.T) {
	p := newProject(t)
	for version, name := range []string{"a", "a", "a/b"} {
		p.start(FolderOptions{})
		p.mustPublish(p.result(fmt.Sprint(version), byte(version), name))
		p.folder.Unlist(fmt.Sprint(version))
		p.finish()
	}
	p.wantFiles(".old/a", ".old/~2/a", ".old/~3/a/b")

	p.start(FolderOptions{})
	p.check("1", 1, Current)
	p.check("0", 0, OutputChanged) // its name is taken
	p.check("2", 2, OutputChanged)
	p.finish()
	p.wantFiles(".old/a", "a", ".old/~3/a/b")
	if p.read("a") != contentOf("a", 1) {
		t.Errorf("a is %q", p.read("a"))
	}
}

func TestFileThatChangedInOldStaysThere(t *testing.T) {
	p := newProject(t)
	p.runOnce("a", "b")
	p.start(FolderOptions{Form: form("second")})
	p.finish()
	p.must(os.WriteFile(p.path(".old/a"), []byte("edited"), 0o666))
	p.must(os.Remove(p.path(".old/b")))
	p.start(FolderOptions{})
	p.check("a", 1, OutputChanged)
	p.check("b", 1, OutputChanged)
	p.finish()
	p.wantFiles(".old/a")
	p.wantRows("results", 0)
}

func TestOldMustBeAFolder(t *testing.T) {
	outside := t.TempDir()
	for want, spoil := range map[string]func(path string) error{
		"is a file":     func(path string) error { return os.WriteFile(path, nil, 0o666) },
		"symbolic link": func(path string) error { return os.Symlink(outside, path) },
	} {
		p := newProject(t)
		p.runOnce("a")
		p.must(spoil(p.path(oldName)))
		p.start(FolderOptions{Form: form("second")})
		p.wantError(p.folder.Tidy(), want)
		p.wantFiles("a", oldName)
	}
}

func TestOpenFolderIsTidiedAgainAndAgain(t *testing.T) {
	p := newProject(t)
	var steps atomic.Int64
	p.disk = &watchedDisk{before: func(_, path string) error {
		if strings.HasSuffix(path, ".npy") {
			steps.Add(1)
		}
		return nil
	}}
	p.runOnce("left.npy")
	p.start(FolderOptions{Force: true})
	p.mustPublish(p.result("a", 1, "a.npy"), p.result("b", 1, "b.npy"), p.result("none", 1))
	for range 2 {
		p.folder.Unlist("a")
		p.folder.Unlist("none")
		p.must(p.folder.Tidy())
		p.wantFiles("left.npy", ".old/a.npy", "b.npy")
		steps.Store(0)
		p.must(p.folder.Tidy())
		if steps.Load() != 0 {
			t.Errorf("with nothing new, Tidy took %d steps", steps.Load())
		}
		p.check("a", 1, Current)
		p.check("none", 1, Current)
		p.must(p.folder.Tidy())
		p.wantFiles("left.npy", "a.npy", "b.npy")
	}
	p.finish()
	p.wantListed("a", "b", "none")
}

func TestTidyBesidePublishing(t *testing.T) {
	p := newProject(t)
	p.disk = &watchedDisk{before: func(string, string) error { return nil }}
	p.start(FolderOptions{})
	const versions = 30
	var work sync.WaitGroup
	tasks := []string{"a", "b", "c"}
	for _, name := range tasks {
		work.Go(func() {
			for version := range byte(versions) {
				p.folder.Unlist(name)
				p.mustPublish(p.result(name, version, "sub/"+name))
				if err := p.folder.Tidy(); err != nil || p.read("sub/"+name) != contentOf("sub/"+name, version) {
					t.Errorf("version %d of %s is not in place: %v", version, name, err)
				}
			}
		})
	}
	work.Wait()
	p.finish()
	p.start(FolderOptions{})
	for _, name := range tasks {
		p.check(name, versions-1, Current)
	}
}

func TestRenumber(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	p.mustPublish(p.result("a", 1, "a"), p.result("b", 1, "b"), p.result("c", 1, "c"))
	late, lateAndGone := p.result("d", 1, "d"), p.result("e", 1, "e")
	wantLines := func(want string) {
		t.Helper()
		got := ""
		for _, line := range parseManifest(t, p.read(manifestName)) {
			got += fmt.Sprint(line.Task, line.Index)
		}
		if got != want {
			t.Errorf("the manifest has %q, want %q", got, want)
		}
	}
	p.must(p.folder.showManifest(false))
	p.folder.Renumber(nil, func(old int) int { return []int{10, -1, 2, 0, -1}[old] })
	p.mustPublish(late, lateAndGone)
	p.must(p.folder.Tidy())
	p.wantFiles("a", "b", "c", "d", "e")
	wantLines("a0b1c2")

	p.check("b", 2, InputChanged) // it is back, and the manifest still has its old line
	wantLines("")
	p.check("e", 1, Current)
	p.finish()
	wantLines("d0c2e4a10")
}

func TestLongLinesAreSortedAndSampled(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	var results []Result
	var names []string
	for i := range 9 {
		names = append(names, fmt.Sprint("caf\xe9", i))
		results = append(results, p.result(strings.Repeat("t", draftBlock+1)+fmt.Sprint(i), 1, names[i]))
	}
	slices.Reverse(results)
	p.mustPublish(results...)
	p.finish()
	for n, want := range map[int][]string{3: {names[0], names[4], names[8]}, 20: names} {
		if got := slices.Concat(SampleOutputs(p.path(""), n)); !slices.Equal(got, want) {
			t.Errorf("%d samples are %q, want %q", n, got, want)
		}
	}
}

func TestRecordsOfFormat1(t *testing.T) {
	p := newProject(t)
	p.runOnce("current", "first", "earlier")
	p.start(FolderOptions{})
	for _, name := range []string{"current", "first", "earlier"} {
		place, _ := p.folder.tasks.find(name)
		was := p.folder.tasks.entries[place].first
		rec := unpack(was.packed)
		rec.form = ""
		packed := strings.TrimSuffix(rec.pack(), "\x00")
		p.must(p.store.journal.commitResults([]resultRow{{&p.folder.ref, was.row, was.revision, seal(name, origin{}, packed)}}))
	}
	p.must(p.store.Close())

	for _, wantAsked := range []bool{true, false} {
		p.start(FolderOptions{})
		asked := false
		q := Query{Task: "current", Key: keyOf(2), FormerKey: func() task.Key {
			asked = true
			return keyOf(1)
		}}
		p.folder.Check(&q)
		if q.Reason != Current || asked != wantAsked {
			t.Errorf("%v; the former key was asked for: %v", q.Reason, asked)
		}
		p.finish()
		p.wantFiles("current", "first", ".old/earlier")
	}
	p.start(FolderOptions{})
	q := Query{Task: "earlier", Key: keyOf(2), FormerKey: func() task.Key { return keyOf(1) }}
	p.folder.Check(&q)
	if q.Reason != Current {
		t.Errorf("after a move: %v", q.Reason)
	}
}

func TestASlowDryRunLeavesTheManifest(t *testing.T) {
	p := newProject(t)
	p.runOnce("a", "b")
	p.start(FolderOptions{})
	_, err := p.folder.clean(Cleaning{Tasks: 1, Name: func(int) string { return "a" }, DryRun: true})
	p.must(err)
	if timer := p.folder.manifest.timer; timer != nil && timer.Stop() {
		p.folder.refresh()
	}
	p.must(p.folder.close(false))
	p.wantListed("a", "b")
}
