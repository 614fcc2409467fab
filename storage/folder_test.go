package storage

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
)

func TestReasons(t *testing.T) {
	p := newProject(t)
	p.runOnce("same", "job", "input", "edited", "removed")
	before, err := os.Stat(p.path("edited"))
	p.must(err)
	for id, _ := fileid.Stat(p.path("edited")); ; { // until the clock has moved on
		p.must(os.WriteFile(p.path("edited"), []byte(contentOf("edited", 2)), 0o666))
		p.must(os.Chtimes(p.path("edited"), before.ModTime(), before.ModTime()))
		if now, _ := fileid.Stat(p.path("edited")); now != id {
			break
		}
	}
	p.must(os.Remove(p.path("removed")))

	p.start(FolderOptions{})
	p.check("same", 1, Current)
	p.check("same", 1, Current)
	p.check("other", 1, New)
	p.check("input", 2, InputChanged)
	p.check("edited", 1, OutputChanged)
	p.check("removed", 1, OutputChanged)
	if got := p.ask("job", task.Key{Job: [16]byte{9}}, nil); got != JobChanged {
		t.Errorf("with another job key: %v", got)
	}
	p.finish()
	p.wantListed("same")
	p.wantWarnings()
}

func TestForceIgnoresOnlyEarlierRuns(t *testing.T) {
	p := newProject(t)
	p.runOnce("a")
	p.start(FolderOptions{Force: true})
	p.check("a", 1, Forced)
	p.mustPublish(p.result("a", 1, "a"))
	p.check("a", 1, Current)
	p.finish()
	p.wantListed("a")
	p.wantRows("results", 1)
}

func TestManifestFieldsSurviveTheJournal(t *testing.T) {
	p := newProject(t)
	const task, name = "job[f=\"a\\b\"\n, é]", "sub/\"é\".npy"
	want := []manifestLine{{
		Task: task, Device: "gpu-0", Driver: "1.2", Each: struct{ Version byte }{1}, Outputs: []string{name, "b"},
		Buffers: map[string]string{"out": "b"},
		Timings: map[string]float64{"read": 1e-6, "upload": 2e-3, "kernel": 3, "download": 240, "write": 0, "total": 18000},
	}}
	options := FolderOptions{Buffers: []string{"out"}}
	p.start(options)
	r := p.result(task, 1, name, "b")
	r.Each = []byte("{\n\"version\": 1}\n")
	r.Timings = Timings{time.Microsecond, 2 * time.Millisecond, 3 * time.Second, 4 * time.Minute, 0, 5 * time.Hour}
	p.mustPublish(r)
	for range 2 {
		p.finish()
		if got := parseManifest(t, p.read(manifestName)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		p.must(os.Remove(p.path(manifestName)))
		p.start(options)
		p.check(task, 1, Current)
	}
}

func TestRecordsRoundTrip(t *testing.T) {
	want := record{key: task.Key{Job: [16]byte{1, 15: 2}, Inputs: [16]byte{3, 15: 4}}, outputs: []published{
		{name: "a", id: fileid.ID{Size: math.MaxInt64, Mtime: math.MinInt64, Ctime: math.MaxInt64, Inode: math.MaxUint64}},
		{name: strings.Repeat("b", 300), old: 200},
		{name: "c", old: 1, moving: true},
	}, form: "\x00form", readings: []task.Reading{{Slot: 1, File: 70_000, Other: 3, Fingerprint: "a fingerprint"}, {Fingerprint: "another"}}}
	row := seal("task", origin{"device", "driver"}, string(appendField([]byte(want.pack()), 99, "a field of a later release")))
	task, from, packed, ok := unseal(row)
	if got := unpack(packed); !ok || task != "task" || from != (origin{"device", "driver"}) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v %q %v %+v", ok, task, from, got)
	}
	for i := range row {
		changed := slices.Clone(row)
		changed[i] ^= 0x10
		for _, damaged := range [][]byte{changed, row[:i]} {
			if _, _, _, ok := unseal(damaged); ok {
				t.Errorf("damage at byte %d went unseen", i)
			}
		}
	}
}

func TestManifestStaysUntilATaskIsStale(t *testing.T) {
	p := newProject(t)
	p.runOnce("a", "b")
	before, _ := fileid.Stat(p.path(manifestName))
	p.start(FolderOptions{})
	p.check("b", 1, Current)
	p.check("a", 1, Current)
	p.finish()
	if after, _ := fileid.Stat(p.path(manifestName)); after != before {
		t.Error("a run that changed nothing wrote the manifest")
	}

	p.start(FolderOptions{})
	p.check("a", 1, Current)
	p.wantListed("a", "b")
	p.check("b", 2, InputChanged)
	p.wantListed()
	p.finish()
	p.wantListed("a")
}

func TestManifestAppearsDuringARun(t *testing.T) {
	p := newProject(t)
	p.refreshes = true
	p.start(FolderOptions{})
	p.mustPublish(p.result("a", 1, "a"), p.result("b", 1, "b"))
	for deadline := time.Now().Add(time.Minute); !p.exists(manifestName) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	p.wantListed("a", "b")
	p.check("a", 2, InputChanged)
	p.wantListed()
	p.finish()
	p.wantListed("b")
}

func TestManifestThatWentStaleOnItsWayIsNotShown(t *testing.T) {
	p := newProject(t)
	p.disk = &watchedDisk{before: func(op, path string) error {
		if op == "sync" && strings.HasSuffix(path, "manifest.copy") {
			p.folder.Unlist("a")
		}
		return nil
	}}
	p.start(FolderOptions{})
	p.mustPublish(p.result("a", 1, "a"))
	p.wantError(p.folder.showManifest(false), "no longer current")
	p.wantListed()
}

func TestPruning(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	p.mustPublish(p.result("used", 1), p.result("empty", 1), p.result("kept", 1, "kept"), p.result("gone", 1, "gone"))
	p.finish()
	p.must(os.Remove(p.path("gone")))

	p.start(FolderOptions{})
	p.must(p.store.Close()) // with no Tidy
	p.wantRows("results", 4)

	p.start(FolderOptions{})
	p.check("used", 1, Current)
	p.finish()
	p.wantListed("used")
	p.wantRows("results", 2)

	p.start(FolderOptions{})
	p.mustPublish(p.result("later", 1))
	p.finish()
	p.start(FolderOptions{})
	p.check("kept", 1, Current)
	p.check("later", 1, Current)
}

func TestLateNamesClash(t *testing.T) {
	p := newProject(t)
	p.runOnce("cached", "unchecked")
	p.start(FolderOptions{LateNames: true})
	p.check("cached", 1, Current)
	errs := p.publish(p.result("first", 2, "x"), p.result("second", 3, "y", "x"), p.result("third", 3, "cached"))
	p.must(errs[0])
	p.wantError(errs[1], p.path("x"))
	p.wantError(errs[2], p.path("cached"))
	if p.read("x") != contentOf("x", 2) || p.read("cached") != contentOf("cached", 1) || p.exists("y") {
		t.Error("a task that clashed has published")
	}

	p.mustPublish(p.result("taker", 2, "unchecked", "y"))
	p.check("unchecked", 1, OutputChanged)
	p.mustPublish(p.result("first", 3, "x"))
	p.mustPublish(p.result("first", 4, "z"))
	p.mustPublish(p.result("second", 3, "x"))
	p.finish()
	p.wantListed("cached", "first", "second", "taker")
}

func TestOutputsStayInTheFolder(t *testing.T) {
	p := newProject(t)
	outside := t.TempDir()
	p.start(FolderOptions{})
	p.must(os.Symlink(outside, p.path("link")))
	p.must(os.Symlink(outside+"/target", p.path("last")))
	p.must(os.Mkdir(p.path("folder"), 0o777))
	p.mustPublish(p.result("last", 1, "last"))
	for name, want := range map[string]string{
		"link/a": "symbolic link", "link/sub/a": "symbolic link", "last/a": "is a file", "folder": "is a directory",
		"../a": "not a plain path", outside + "/a": "not a plain path", "x/../a": "not a plain path", "": "not a plain path",
		manifestName: "keeps for itself", stagingName + "/a": "keeps for itself",
	} {
		p.wantError(p.publish(p.result("task", 1, "good", name))[0], want)
		if p.exists("good") {
			t.Errorf("with %q, the task's other output was left", name)
		}
	}
	for _, dir := range []string{outside, p.folder.Staging()} {
		if left, _ := filepath.Glob(dir + "/[^m]*"); len(left) > 0 {
			t.Errorf("left: %v", left)
		}
	}
}

func TestManyGoroutinesAndADraftOnDisk(t *testing.T) {
	p := newProject(t)
	const tasks = 1200
	var want []string
	for i := range tasks {
		p.index(fmt.Sprint(tasks - 1 - i))
		if i%7 != 0 {
			want = append(want, fmt.Sprint(i))
		}
	}
	for run := range 2 {
		p.start(FolderOptions{LateNames: true})
		var reported sync.WaitGroup
		inParallel(tasks, 8, 1, func(i int) {
			task := fmt.Sprint(i)
			if run == 1 && i%7 != 0 {
				p.check(task, 1, Current)
				return
			}
			p.check(task, byte(run+1), []Reason{New, InputChanged}[run])
			reported.Add(1)
			p.store.Publish([]Result{p.result(task, 1, fmt.Sprint(i%5, "/", i))}, func(_ []Result, errs []error) {
				defer reported.Done()
				if errs != nil {
					t.Error(errs)
				}
				if i%7 == 0 {
					p.folder.Unlist(task)
				}
			})
		})
		reported.Wait()
		p.finish()
		p.wantListed(want...)
		p.wantRows("results", tasks)
	}
}

func TestFingerprintsAreConfirmedUntilTheirFilesAreTrusted(t *testing.T) {
	p := newProject(t)
	p.start(FolderOptions{})
	r := p.result("task", 1, "out")
	r.Readings = []task.Reading{{Slot: 1, Fingerprint: "fingerprint"}}
	p.must(errors.Join(p.publish(r)...))
	p.finish()
	for i, run := range []struct {
		same, trusted bool
		want          Reason
	}{{true, false, Current}, {false, true, InputChanged}, {true, true, Current}, {false, false, Current}} {
		p.start(FolderOptions{})
		q := Query{Task: "task", Key: r.Key, Confirm: func(readings []task.Reading) (bool, bool) {
			return run.same && slices.Equal(readings, r.Readings), run.trusted
		}}
		p.folder.Check(&q)
		if q.Reason != run.want {
			t.Errorf("run %d: %v", i, q.Reason)
		}
		p.finish()
	}
}
