package storage

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/storage/array"
)

// project is a state folder and one job's results folder, through one run after another.
type project struct {
	testing.TB
	root    string
	disk    fileSystem
	store   *Store
	folder  *Folder
	staged  atomic.Int64
	indices sync.Map // by task, in the order that they were first named
	tasks   atomic.Int64
	// refreshes lets the clock bring manifests during a run. On a slow machine, their steps would come amid a test's own.
	refreshes bool

	mu       sync.Mutex
	warnings []string
}

// form is a job's form. What follows a "=" is the value of a variable, which is in the names that have a "=".
type form string

func (f form) ID() string { return string(f) }

func (f form) ForOtherValue(id, output string) bool {
	job, _, _ := strings.Cut(string(f), "=")
	return id != string(f) && strings.HasPrefix(id, job+"=") && strings.Contains(output, "=")
}

func (form) Claims(string) bool { return false }

// Guess takes the task's name for its form.
func (form) Guess(task string, _ [16]byte) string { return task }

var firstForm = FolderOptions{Form: form("first")}

func newProject(t testing.TB) *project {
	p := &project{TB: t, root: t.TempDir(), disk: realDisk{}}
	t.Cleanup(func() {
		if p.store != nil {
			p.store.Close()
		}
	})
	return p
}

func (p *project) state() string   { return filepath.Join(p.root, "state") }
func (p *project) journal() string { return filepath.Join(p.state(), journalName) }
func (p *project) path(name string) string {
	return filepath.Join(p.root, "results/job", name)
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) open() {
	p.Helper()
	var err error
	p.store, err = openOn(p.disk, p.state(), func(message string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.warnings = append(p.warnings, message)
	})
	p.must(err)
}

func (p *project) start(o FolderOptions) {
	p.Helper()
	p.open()
	var err error
	if o.Form == nil {
		o.Form = form("first")
	}
	p.folder, err = p.store.Folder(p.path(""), o)
	p.must(err)
	if !p.refreshes {
		p.folder.manifest.cost = time.Hour
	}
}

func (p *project) finish() {
	p.Helper()
	p.must(p.folder.Tidy())
	p.must(p.folder.Close())
	p.must(p.store.Close())
}

// runOnce is a whole run in which each task writes one file of its own name.
func (p *project) runOnce(tasks ...string) {
	p.Helper()
	p.start(FolderOptions{})
	for _, task := range tasks {
		p.mustPublish(p.result(task, 1, task))
	}
	p.finish()
}

func keyOf(version byte) task.Key { return task.Key{Inputs: [16]byte{version}} }
func eachOf(version byte) []byte {
	return fmt.Appendf(nil, `{"version":%d}`, version)
}
func contentOf(name string, version byte) string { return fmt.Sprintf("%s, version %d", name, version) }

func (p *project) index(task string) int {
	index, known := p.indices.Load(task)
	if !known {
		index, _ = p.indices.LoadOrStore(task, int(p.tasks.Add(1)-1))
	}
	return index.(int)
}

// result numbers the task as Check does, but leaves it to publishing to find the earlier result stale.
func (p *project) result(taskName string, version byte, names ...string) Result {
	p.Helper()
	p.folder.lookUp([]*Query{{Task: taskName, Index: p.index(taskName)}})
	r := Result{Folder: p.folder, Task: taskName, Key: keyOf(version), Each: eachOf(version), Device: "gpu-0", Driver: "1.2"}
	for _, name := range names {
		staged := fmt.Sprintf("%s/%d", p.folder.Staging(), p.staged.Add(1))
		for _, path := range filesOf(staged, name) {
			p.must(os.MkdirAll(filepath.Dir(path), 0o777))
			p.must(os.WriteFile(path, []byte(contentOf(name, version)), 0o666))
		}
		r.Outputs = append(r.Outputs, task.Output{Staged: staged, Name: name})
	}
	return r
}

// filesOf lists the files of an output at path. Those of a tree all have the same content.
func filesOf(path, name string) []string {
	if array.IsFolder(name) {
		return []string{path + "/zarr.json", path + "/c/0/0"}
	}
	return []string{path}
}

// agreed gives the one content that all have.
func agreed(paths []string, content func(path string) string) string {
	for _, path := range paths[1:] {
		if content(path) != content(paths[0]) {
			return "torn"
		}
	}
	return content(paths[0])
}

// publish returns an error, or nil, for each result.
func (p *project) publish(results ...Result) []error {
	done := make(chan []error)
	p.store.Publish(results, func(_ []Result, errs []error) { done <- errs })
	if errs := <-done; errs != nil {
		return errs
	}
	return make([]error, len(results))
}

func (p *project) mustPublish(results ...Result) {
	p.Helper()
	for _, err := range p.publish(results...) {
		p.must(err)
	}
}

func (p *project) check(task string, version byte, want Reason) {
	p.Helper()
	if got := p.ask(task, keyOf(version), eachOf(version)); got != want {
		p.Errorf("task %s: %v; want: %v", task, got, want)
	}
}

type manifestLine struct {
	Index                int
	Task, Device, Driver string
	Buffers              map[string]string
	Each                 struct{ Version byte }
	Outputs              []string
	Timings              map[string]float64
}

func parseManifest(t testing.TB, text string) (lines []manifestLine) {
	t.Helper()
	for raw := range strings.Lines(text) {
		var line manifestLine
		if err := json.Unmarshal([]byte(raw), &line); err != nil || !strings.HasSuffix(raw, "\n") {
			t.Errorf("bad manifest line %q: %v", raw, err)
		}
		if len(lines) > 0 && line.Index <= lines[len(lines)-1].Index {
			t.Errorf("manifest line %q is out of order", raw)
		}
		lines = append(lines, line)
	}
	return lines
}

// read returns "" for a file that is not there.
func (p *project) read(name string) string {
	return agreed(filesOf(p.path(name), name), func(path string) string {
		data, _ := os.ReadFile(path)
		return string(data)
	})
}

func (p *project) exists(name string) bool {
	_, err := os.Lstat(p.path(name))
	return err == nil
}

func (p *project) wantListed(want ...string) {
	p.Helper()
	var got []string
	for _, line := range parseManifest(p, p.read(manifestName)) {
		got = append(got, line.Task)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		p.Errorf("the manifest lists %q, want %q", got, want)
	}
}

// wantFiles compares all that is in the folder but the manifest and the staging folder. An empty sub-folder counts as a file.
func (p *project) wantFiles(want ...string) {
	p.Helper()
	var got []string
	p.must(fs.WalkDir(os.DirFS(p.path("")), ".", func(name string, _ fs.DirEntry, err error) error {
		if inside, _ := os.ReadDir(p.path(name)); len(inside) == 0 && name != manifestName && !isWithin(name, stagingName) {
			got = append(got, name)
		}
		return err
	}))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		p.Errorf("the folder has %q, want %q", got, want)
	}
}

func (p *project) wantWarnings(parts ...string) {
	p.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.EqualFunc(p.warnings, parts, strings.Contains) {
		p.Errorf("warnings %q, want ones with %q", p.warnings, parts)
	}
	p.warnings = nil
}

func (p *project) wantError(err error, part string) {
	p.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		p.Errorf("error %v, want one with %q", err, part)
	}
}

func (p *project) wantRows(table string, want int) {
	p.Helper()
	db, _, err := connect(p.journal(), "mode=ro")
	p.must(err)
	defer db.Close()
	var got int
	p.must(db.QueryRow("SELECT count(*) FROM " + table).Scan(&got))
	if got != want {
		p.Errorf("%d rows in %s, want %d", got, table, want)
	}
}

func (p *project) execute(statement string) {
	p.Helper()
	db, _, err := connect(p.journal(), "")
	p.must(err)
	defer db.Close()
	_, err = db.Exec(statement)
	p.must(err)
}

// watchedDisk takes one step at a time, and asks before each whether it fails.
type watchedDisk struct {
	mu       sync.Mutex
	before   func(op, path string) error
	removing func(path string)
}

func (d *watchedDisk) step(op, path string, do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.before(op, path); err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return do()
}

func (d *watchedDisk) Mkdir(path string) error {
	return d.step("mkdir", path, func() error { return realDisk{}.Mkdir(path) })
}

func (d *watchedDisk) WriteAt(path string, data []byte, offset int64) error {
	return d.step("write", path, func() error { return realDisk{}.WriteAt(path, data, offset) })
}

func (d *watchedDisk) Rename(from, to string) error {
	return d.step("rename", to, func() error { return realDisk{}.Rename(from, to) })
}

func (d *watchedDisk) Exchange(a, b string) error {
	return d.step("exchange", b, func() error { return realDisk{}.Exchange(a, b) })
}

// RemoveAll is no step that a result depends on.
func (d *watchedDisk) RemoveAll(path string) error {
	if d.removing != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.removing(path)
	}
	return realDisk{}.RemoveAll(path)
}

func (d *watchedDisk) Remove(path string) error {
	return d.step("remove", path, func() error { return realDisk{}.Remove(path) })
}

func (d *watchedDisk) Rmdir(path string) error {
	return d.step("rmdir", path, func() error { return realDisk{}.Rmdir(path) })
}

func (d *watchedDisk) Stat(path string) (id fileid.ID, err error) {
	err = d.step("stat", path, func() error {
		id, err = realDisk{}.Stat(path)
		return err
	})
	return id, err
}

// The syncs are only seen, which keeps hundreds of runs quick.
func (d *watchedDisk) Sync(path string) error {
	return d.step("sync", path, func() error { return nil })
}

func (d *watchedDisk) SyncAll(int) error { return d.step("syncfs", "", func() error { return nil }) }

// trustSyncfs makes the choice of sync independent of where the tests run. Call it before publishing.
func (p *project) trustSyncfs(trust bool) {
	v := p.folder.volume
	v.close()
	if trust {
		v.data.whole, _ = os.Open(p.root)
		v.folders.whole, _ = os.Open(p.root)
	}
}

func (p *project) ask(name string, key task.Key, each []byte) Reason {
	q := Query{Task: name, Index: p.index(name), Key: key, Each: each}
	p.folder.Check(&q)
	return q.Reason
}
