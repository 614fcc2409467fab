package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"clbatch/internal/task"
)

const stagingName = ".staging"

// ErrNameTaken fails a result that has an output of the same name as one that is listed.
var ErrNameTaken = errors.New("another task also writes")

// FolderOptions say how a folder treats its tasks.
type FolderOptions struct {
	Form      Form
	Buffers   []string // the buffers that each task writes at its end, in the job's order
	Force     bool     // results of earlier runs do not count as current
	LateNames bool     // output names are known only as tasks end, so clashes are caught here

	Tabled []TabledBuffer
	Sweep  Sweep // needed only for tables
}

// Folder is one job's results folder. It keeps no descriptor open, and is safe for several goroutines.
type Folder struct {
	store       *Store
	dir         string
	options     FolderOptions
	formID      string
	tables      []tableFile
	ref         folderRef
	volume      *volume
	dropAtClose bool // guarded by store.mu
	closeOnce   sync.Once
	showing     sync.Mutex   // held while a manifest is made and published
	tidying     sync.RWMutex // held by Tidy and Close, and shared by Check, Parts and Resume

	mu       sync.Mutex
	tasks    *taskTable
	sweep    Sweep
	manifest manifest
	vacated  map[string]bool   // sub-folders that files have left since the last Tidy
	parts    map[string]*Parts // of the split tasks that have been tried and not published, by folder
	anchored bool              // the folders above have been synced
	broken   error             // a sync that all results depend on has failed, and is never tried again
	closed   bool

	checkpoints checkpoints
}

// Folder makes a results folder if need be, empties its staging folder and loads its records.
// A folder cannot be opened again until its Close has returned.
func (s *Store) Folder(dir string, o FolderOptions) (*Folder, error) {
	f, err := s.openFolder(dir, o)
	return f, explain("cannot open the results folder", err)
}

func (s *Store) openFolder(dir string, o FolderOptions) (*Folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	f := &Folder{store: s, dir: dir, options: o, formID: o.Form.ID(), tasks: newTaskTable(), vacated: map[string]bool{}}
	f.sweep, f.options.Sweep = o.Sweep, nil // a later one takes its place
	f.parts, f.checkpoints = map[string]*Parts{}, checkpoints{}
	f.manifest.draft.path = f.Staging() + "/manifest.draft"
	known, err := s.register(f)
	if err != nil {
		return nil, err
	}
	if err := f.load(known); err != nil {
		s.release(f)
		return nil, err
	}
	return f, nil
}

func (f *Folder) load(known bool) error {
	s := f.store
	f.mu.Lock()
	defer f.mu.Unlock()
	if known {
		tasks, err := s.records(f.ref.id)
		if err != nil {
			return err
		}
		f.tasks = tasks
	} else {
		s.journal.addFolder(f.ref)
	}
	if f.options.LateNames {
		f.tasks.owners = map[nameHash]uint32{}
	}
	f.findCheckpoints()
	if f.loadTables() {
		f.manifest.visible = inherited
	}
	if info, err := os.Lstat(f.path(manifestName)); err == nil {
		f.manifest.visible = inherited
		if s.journal.isNew && !known && info.Size() > 0 {
			s.warnLost.Do(func() {
				s.warn(fmt.Sprintf("%s holds results, but there was no journal in %s to show that they are current; their tasks will run again", f.dir, s.dir))
			})
		}
	}
	if err := os.RemoveAll(f.Staging()); err != nil {
		return err
	}
	return s.disk.Mkdir(f.Staging())
}

// Staging is where outputs are written before they are published. It is removed at Close.
func (f *Folder) Staging() string { return f.path(stagingName) }

// ClearWorkers removes the workers' folders from the staging folder, with what lost ones have left. No task may be running.
func (f *Folder) ClearWorkers() {
	entries, _ := os.ReadDir(f.Staging())
	for _, entry := range entries {
		if entry.IsDir() {
			_ = os.RemoveAll(f.Staging() + "/" + entry.Name()) // else it goes at Close
		}
	}
}

func (f *Folder) path(name string) string { return f.dir + "/" + name }

// Unlist takes a task that failed or was blocked out of the manifest. Its records stay, so its
// earlier result is current again if the cause is undone. It does not block.
func (f *Folder) Unlist(task string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	place := f.tasks.place(task)
	f.tasks.entries[place].inSweep = true
	if known := f.checkpoints.find(task); known != nil {
		known.wanted = true
	}
	if f.doubt(place) {
		f.store.pipeline.tend(f)
	}
	if f.tables != nil { // they have a row for it all the same
		f.planRefresh()
	}
}

// Abandon has the next Tidy remove the parts and checkpoints of a task that has left the sweep. It does not block.
func (f *Folder) Abandon(task string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.parts, f.partsOf(task))
	if known := f.checkpoints.find(task); known != nil {
		known.wanted = false
	}
}

// Close publishes the manifest and removes the staging folder. Call it after all the folder's
// results were reported; folders that close at the same time share their syncs.
func (f *Folder) Close() error { return f.close(true) }

func (f *Folder) close(withManifest bool) (err error) {
	f.closeOnce.Do(func() {
		f.tidying.Lock()
		defer f.tidying.Unlock()
		f.mu.Lock()
		f.closed = true
		if f.manifest.timer != nil {
			f.manifest.timer.Stop()
		}
		f.mu.Unlock()
		f.closeParts()
		_ = os.Remove(f.path(task.Checkpoints)) // if it is empty
		if withManifest {
			err = f.showManifest(true)
		}
		err = errors.Join(err, f.store.inTurn(func() error {
			return explain("cannot remove temporary files", os.RemoveAll(f.Staging()))
		}))
		f.mu.Lock()
		f.tasks, f.sweep = newTaskTable(), nil // the caller may hold on to the folder
		f.mu.Unlock()
		f.store.release(f)
	})
	return err
}
