package storage

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/storage/checkpoint"
)

func (p *project) parts() *Parts {
	p.Helper()
	parts, err := p.folder.Parts("a", keyOf(1), "")
	p.must(err)
	return parts
}

// finishPart gives the path of the part's file, which holds its name.
func (p *project) finishPart(parts *Parts, index int, name string) string {
	p.Helper()
	path := parts.Prefix() + name
	p.must(parts.Make(path, func(fileid.File) error { return nil }))
	p.must(os.WriteFile(path, []byte(name), 0o666))
	parts.Record(PartID{Index: index}, []string{path}, nil)
	return path
}

// saveCheckpoint saves one of round 7, after a snapshot.
func (p *project) saveCheckpoint() Unfinished {
	p.Helper()
	u := Unfinished{Task: "a", Key: keyOf(1)}
	saved := p.folder.Progress(u)
	p.must(saved.Publish(0, p.result("a", 1, "snapshot").Outputs))
	file, err := os.CreateTemp(p.folder.Staging(), "")
	p.must(err)
	header := checkpoint.Header{Round: 7, Snapshots: [][]byte{[]byte("snapshot")}}
	_, err = header.Write(file)
	p.must(err)
	p.must(file.Close())
	p.must(saved.Keep(file.Name(), true))
	return u
}

func TestPartsOutlastARunThatEndsAsTheirTaskIsDivided(t *testing.T) {
	p := newProject(t)
	saving := make(chan struct{})
	slowSave := sync.OnceFunc(func() {
		close(saving)
		time.Sleep(50 * time.Millisecond)
	})
	p.disk = &watchedDisk{before: func(op, path string) error {
		if op == "sync" && strings.Contains(path, partsName) {
			slowSave()
		}
		return nil
	}}
	p.start(FolderOptions{})
	first := p.parts()
	p.must(first.Begin(1))
	p.finishPart(first, 0, "out")
	var dividing sync.WaitGroup
	dividing.Go(func() { _, _ = p.folder.Parts("a", keyOf(1), "") })
	<-saving
	p.must(p.store.Close())
	dividing.Wait()

	p.start(FolderOptions{})
	if !p.parts().Has(PartID{}) {
		t.Fatal("the finished part is gone")
	}
}

// A cancel does not wait for the parts that are being prepared.
func TestATryThatHasEndedLeavesTheFilesOfTheNextAlone(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	first := p.parts()
	p.must(first.Begin(1))
	p.finishPart(first, 0, "early")
	path := p.finishPart(p.parts(), 1, "late")

	err := first.Make(path, func(fileid.File) error { return nil })
	if text, _ := os.ReadFile(path); err == nil || string(text) != "late" {
		t.Fatalf("the file holds %q, and the error is %v", text, err)
	}
}

func TestCheckpointOutlastsARunThatEndsAsItsTaskIsPrepared(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	u := p.saveCheckpoint()
	p.must(p.store.Close())
	_, err := p.folder.Resume(u, true)
	p.must(err)

	p.start(FolderOptions{})
	saved, err := p.folder.Resume(u, true)
	p.must(err)
	if saved == nil || saved.Checkpoint().Round != 7 {
		t.Fatal("the checkpoint is gone")
	}
}

func TestOnlyATaskThatHasLeftLosesItsCheckpoint(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	path := p.folder.Progress(p.saveCheckpoint()).path()
	for _, name := range []string{"b", "a"} {
		p.folder.Abandon(name)
		p.must(p.folder.Tidy())
		if _, err := os.Stat(path); (err == nil) != (name == "b") {
			t.Fatalf("after %s has left: %v", name, err)
		}
	}
}

// A stop has all long tasks save at the same moment.
func TestCheckpointIsKeptWhenAnotherMakesTheirFolderFirst(t *testing.T) {
	p := newProject(t)
	p.disk = &watchedDisk{before: func(op, path string) error {
		if op == "mkdir" && strings.HasSuffix(path, task.Checkpoints) {
			return os.Mkdir(path, 0o777)
		}
		return nil
	}}
	p.start(FolderOptions{})
	if p.folder.Progress(p.saveCheckpoint()).Checkpoint() == nil {
		t.Fatal("there is no checkpoint")
	}
}
