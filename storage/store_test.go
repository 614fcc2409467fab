package storage

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain doubles as a run that publishes without end, and prints each task that it is told is done.
func TestMain(m *testing.M) {
	root := os.Getenv("STORAGE_TEST_PUBLISH_IN")
	if root == "" {
		os.Exit(m.Run())
	}
	p := &project{TB: &testing.T{}, root: root, disk: realDisk{}, refreshes: true}
	p.start(FolderOptions{})
	p.result("never handed in", 1, "left over")
	for i := 0; ; i++ {
		task := fmt.Sprint(i)
		p.mustPublish(p.result(task, 1, task))
		fmt.Println(task)
	}
}

func TestKilledRun(t *testing.T) {
	p := newProject(t)
	run := exec.CommandContext(t.Context(), os.Args[0])
	run.Env = append(os.Environ(), "STORAGE_TEST_PUBLISH_IN="+p.root)
	pipe, err := run.StdoutPipe()
	p.must(err)
	p.must(run.Start())
	output := bufio.NewReader(pipe)
	first, err := output.ReadString('\n')
	p.must(err)

	_, err = Open(p.state(), nil)
	p.wantError(err, fmt.Sprintf("already running (pid %d)", run.Process.Pid))
	if !errors.Is(err, ErrRunning) {
		t.Errorf("%v is not ErrRunning", err)
	}
	p.must(run.Process.Kill())
	rest, _ := io.ReadAll(output)
	p.wantError(run.Wait(), "killed")

	p.open()
	if p.exists(stagingName) {
		t.Error("the staging folder of a job that is not run was left")
	}
	p.folder, err = p.store.Folder(p.path(""), firstForm)
	p.must(err)
	for task := range strings.FieldsSeq(first + string(rest)) {
		p.check(task, 1, Current)
	}
	p.wantWarnings()
}

func TestChildrenDoNotInheritTheLock(t *testing.T) {
	p := newProject(t)
	held, err := Lock(p.root)
	p.must(err)
	descriptors, err := exec.Command("ls", "-l", "/proc/self/fd/").Output()
	p.must(err)
	if bytes.Contains(descriptors, []byte(held.Name())) {
		t.Errorf("a child has the lock:\n%s", descriptors)
	}
	p.must(unlock(held))
}

func TestCloseWaitsForAllThatWasHandedIn(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	_, err := p.store.Folder(p.path(""), firstForm)
	p.wantError(err, "in use")
	r := p.result("a", 1, "a")
	r.Tag = 7
	var tag any
	p.store.Publish([]Result{r}, func(results []Result, _ []error) { tag = results[0].Tag })
	p.must(p.store.Close())
	if tag != 7 || p.exists(stagingName) {
		t.Errorf("tag %v, staging folder left: %v", tag, p.exists(stagingName))
	}
	p.wantListed("a")
	p.wantError(p.publish(r)[0], "closed")
}

func TestDamagedJournalCostsOnlyRecomputation(t *testing.T) {
	overwrite := func(offset int64) func(*project) {
		return func(p *project) { p.must(realDisk{}.WriteAt(p.journal(), bytes.Repeat([]byte("junk"), 1024), offset)) }
	}
	for name, damage := range map[string]func(*project){
		"header":       overwrite(0),
		"folders page": overwrite(4096),
		"results page": overwrite(2 * 4096),
		"cut short":    func(p *project) { p.must(os.Truncate(p.journal(), 5000)) },
		"record":       func(p *project) { p.execute("UPDATE results SET record = x'0102030405'") },
		"table":        func(p *project) { p.execute("DROP TABLE results") },
		"notes page, found by a write": func(p *project) {
			overwrite(3 * 4096)(p)
			p.open()
			p.store.PutNote("kind", "name", []byte("value"))
			p.must(p.store.Close())
			p.wantRows("notes", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.runOnce("a")
			damage(p)
			p.start(FolderOptions{})
			p.wantWarnings("damaged")
			if _, err := os.Stat(p.journal() + ".damaged"); err != nil || !p.exists("a") {
				t.Errorf("the journal or the output was not kept: %v", err)
			}
			p.check("a", 1, New)
			p.mustPublish(p.result("a", 1, "a"))
			p.finish()
			p.start(FolderOptions{})
			p.check("a", 1, Current)
			p.wantWarnings()
		})
	}
}

func TestLostJournalWarns(t *testing.T) {
	p := newProject(t)
	p.runOnce("a")
	p.must(os.RemoveAll(p.state()))
	p.start(FolderOptions{})
	p.wantWarnings("no journal")
	p.check("a", 1, New)
}

func TestNewerJournalIsRefusedAndKept(t *testing.T) {
	p := newProject(t)
	p.runOnce("a")
	p.execute(fmt.Sprint("PRAGMA user_version = ", formatVersion+1))
	before, _ := os.ReadFile(p.journal())
	for range 2 { // the lock is given back
		_, err := Open(p.state(), nil)
		p.wantError(err, "newer clbatch")
	}
	_, _, err := ReadNotes(p.state())
	p.wantError(err, "newer clbatch")
	if after, _ := os.ReadFile(p.journal()); !bytes.Equal(before, after) {
		t.Error("the journal was changed")
	}
}

func TestProjectCanBeMoved(t *testing.T) {
	p := newProject(t)
	p.runOnce("a")
	moved := filepath.Join(t.TempDir(), "odd ?#%20 name")
	p.must(os.Rename(p.root, moved))
	p.root = moved
	p.start(FolderOptions{})
	p.check("a", 1, Current)
}

func TestFoldersAreDropped(t *testing.T) {
	p := newProject(t)
	p.open()
	for _, dir := range []string{"scan/closed", "scan/open", "scan2/job", "vanished"} {
		var err error
		p.folder, err = p.store.Folder(p.path(dir), firstForm)
		p.must(err)
		p.mustPublish(p.result("task", 1, "a"))
		if dir != "scan/open" {
			p.must(p.folder.Close())
		}
	}
	p.store.DropFolders(p.path("scan"))
	p.must(p.store.Close())
	p.wantRows("results", 2)

	p.must(os.RemoveAll(p.path("vanished")))
	p.open()
	p.must(p.store.Close())
	p.wantRows("results", 1)
	p.wantRows("folders", 1)
	if !p.exists("scan/closed/a") {
		t.Error("dropping a folder removed its files")
	}
}

func TestOpenFoldersHoldNoDescriptors(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	p.must(p.store.Flush())
	before, _ := os.ReadDir("/proc/self/fd")
	for i := range 100 {
		_, err := p.store.Folder(p.path(fmt.Sprint(i)), firstForm)
		p.must(err)
	}
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) > len(before)+10 {
		t.Errorf("%d descriptors became %d", len(before), len(after))
	}
}

func TestNotes(t *testing.T) {
	p := newProject(t)
	if _, _, err := ReadNotes(p.state()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no journal: %v", err)
	}
	p.open()
	for _, name := range []string{"old", "replaced", "deleted", "new"} {
		p.store.PutNote("run", name, []byte("1"))
	}
	p.store.PutNote("run", "replaced", []byte("2"))
	p.store.PutNote("run", "deleted", nil)
	p.store.PutNote("other", "empty", []byte{})
	check := func(notes Notes) {
		t.Helper()
		latest, err := notes.Latest("run", 2)
		if got := fmt.Sprintf("%s", latest); err != nil || got != "[{replaced 2} {new 1}]" {
			t.Errorf("latest: %s, %v", got, err)
		}
		old, err1 := notes.Get("run", "old")
		deleted, err2 := notes.Get("run", "deleted")
		empty, err3 := notes.Get("other", "empty")
		if err := errors.Join(err1, err2, err3); err != nil || string(old) != "1" || deleted != nil || empty == nil {
			t.Errorf("got %#v, %#v, %#v, %v", old, deleted, empty, err)
		}
	}
	check(p.store.Notes())
	for _, then := range []func() error{p.store.Flush, p.store.Close} {
		p.must(then())
		notes, closer, err := ReadNotes(p.state())
		p.must(err)
		check(notes)
		p.must(closer.Close())
	}
}

func TestOldNotesAreDropped(t *testing.T) {
	p := newProject(t)
	p.runOnce()
	p.execute(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO notes (kind, name, value) SELECT iif(i = 0, 'rare', 'run'), i, x'01' FROM n`, notesKept))
	p.open()
	for i := range trimEvery + 1 {
		p.store.PutNote("run", fmt.Sprint("new", i), []byte("1"))
	}
	p.must(p.store.Flush())
	p.wantRows("notes", notesKept+1)
	for _, note := range [][2]string{{"rare", "0"}, {"run", "new0"}} {
		if value, err := p.store.Notes().Get(note[0], note[1]); value == nil {
			t.Errorf("%v was dropped: %v", note, err)
		}
	}
}
