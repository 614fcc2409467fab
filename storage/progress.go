package storage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/checkpoint"
)

// snapshotsPerRecord bounds what is written to the journal for each new snapshot.
const snapshotsPerRecord = 256

// Unfinished names a task, or a part of one, that has not ended.
type Unfinished struct {
	Task string
	Part string // tells apart the runs that one task has
	Key  task.Key
}

// Checkpoint is the latest that a task has saved.
type Checkpoint struct {
	File          task.Input
	Round, Rounds int64
	Saved         time.Time
	Variant       []jobs.Binding // empty unless the job is tuned

	snapshots int // how many came before it
}

// Progress is what an unfinished task has saved: its snapshots and its checkpoint. Both outlast the run.
// The methods that wait for the disk are for one goroutine at a time.
type Progress struct {
	Unfinished
	folder *Folder
	slot   string // how the name of its checkpoint starts
	loaded sync.Once

	mu        sync.Mutex
	snapshots []published // in the order in which they were made
	latest    *Checkpoint
}

// checkpoints is what a folder knows of them, by the hash of a task's name. It is guarded by Folder.mu.
type checkpoints map[string]*taskCheckpoints

type taskCheckpoints struct {
	found  map[string]string    // by slot: the files that earlier runs have left
	open   map[string]*Progress // by slot
	wanted bool                 // the task has been tried, or has failed, since the folder was opened
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func hexOf(key task.Key) string { return hex.EncodeToString(slices.Concat(key.Job[:], key.Inputs[:])) }

func (u Unfinished) slot() string { return shortHash(u.Task) + "-" + shortHash(u.Part) }

func (c checkpoints) of(hash string) *taskCheckpoints {
	if c[hash] == nil {
		c[hash] = &taskCheckpoints{found: map[string]string{}, open: map[string]*Progress{}}
	}
	return c[hash]
}

// find returns nil for a task that has none. In most folders that takes no hash.
func (c checkpoints) find(name string) *taskCheckpoints {
	if len(c) == 0 {
		return nil
	}
	return c[shortHash(name)]
}

// findCheckpoints lists those of earlier runs. The caller holds f.mu.
func (f *Folder) findCheckpoints() {
	entries, _ := os.ReadDir(f.path(task.Checkpoints)) // most often there is no such folder
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "-"); len(parts) == 3 {
			f.checkpoints.of(parts[0]).found[parts[0]+"-"+parts[1]] = entry.Name()
		}
	}
}

// Progress gives what a task has saved, which may be nothing yet. It does not block.
func (f *Folder) Progress(u Unfinished) *Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	known, slot := f.checkpoints.of(shortHash(u.Task)), u.slot()
	known.wanted = true
	before := known.open[slot]
	if before != nil && before.Key == u.Key {
		return before
	}
	if before != nil {
		known.found[slot] = before.name()
	}
	known.open[slot] = &Progress{Unfinished: u, folder: f, slot: slot}
	return known.open[slot]
}

// Resume is Progress for a task that is about to start, or nil if there is nothing to go on from. An error says why a
// checkpoint for its key has been thrown away. With snapshots set, those that came before it must still be there.
func (f *Folder) Resume(u Unfinished, snapshots bool) (p *Progress, err error) {
	f.tidying.RLock() // a closed folder has no records, so the snapshots would seem lost
	defer f.tidying.RUnlock()
	f.mu.Lock()
	known := f.checkpoints.find(u.Task)
	some := !f.closed && known != nil && (known.open[u.slot()] != nil || known.found[u.slot()] != "")
	f.mu.Unlock()
	if !some {
		return nil, nil
	}
	p = f.Progress(u)
	isNew := false
	p.loaded.Do(func() { isNew = true })
	if isNew && f.options.Force {
		p.Discard() // else a later run would join it to this one's snapshots
		return p, nil
	}
	if !isNew && p.Checkpoint() == nil {
		return p, nil
	}
	err = p.load(snapshots)
	if err != nil {
		p.Discard()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	return p, err
}

func (p *Progress) name() string { return p.slot + "-" + hexOf(p.Key) }

func (p *Progress) path() string { return p.folder.path(task.Checkpoints + "/" + p.name()) }

// load takes up the checkpoint's file, and the snapshots that came before it.
func (p *Progress) load(withSnapshots bool) error {
	file, err := checkpoint.Open(p.path())
	if err != nil {
		return err
	}
	defer file.Close()
	var snapshots []published
	if withSnapshots && len(file.Snapshots) > 0 {
		snapshots, err = p.folder.findSnapshots(p.Unfinished, file.Snapshots)
		if err != nil {
			return err
		}
	}
	p.mu.Lock()
	p.snapshots = snapshots
	p.mu.Unlock()
	return p.adopt(&file.Header)
}

func (p *Progress) adopt(h *checkpoint.Header) error {
	variant, err := h.Variant()
	if err != nil {
		return err
	}
	id, err := fileid.Stat(p.path())
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = &Checkpoint{
		File: task.Input{Path: p.path(), ID: id, Produced: true}, Round: h.Round, Rounds: h.Rounds,
		Saved: time.Unix(0, id.Mtime), Variant: variant, snapshots: len(h.Snapshots),
	}
	return nil
}

// findSnapshots looks the names up in the task's partial records.
func (f *Folder) findSnapshots(u Unfinished, names [][]byte) (found []published, err error) {
	f.mu.Lock()
	var records []string
	for s := range f.tasks.records(f.tasks.place(u.Task)) {
		records = append(records, s.packed)
	}
	f.mu.Unlock()
	versions := map[string][]published{}
	for _, packed := range records {
		if rec := unpack(packed); rec.partial && rec.key == u.Key {
			for _, out := range rec.outputs {
				versions[out.name] = append(versions[out.name], out)
			}
		}
	}
	for _, name := range names {
		i := slices.IndexFunc(versions[string(name)], func(out published) bool {
			where, _ := f.locate(out)
			return where == inFolder
		})
		if i < 0 {
			return nil, fmt.Errorf("the snapshot %s, which came before it, was changed or removed", name)
		}
		found = append(found, versions[string(name)][i])
	}
	return found, nil
}

// Checkpoint gives nil if there is none. It does not block.
func (p *Progress) Checkpoint() *Checkpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

var errSnapshotsLost = errors.New("some of the task's earlier snapshots were not published")

// published gives some of the task's snapshots.
func (p *Progress) published(from, to int) ([]published, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if from < 0 || to < from || to > len(p.snapshots) {
		return nil, errSnapshotsLost
	}
	return slices.Clone(p.snapshots[from:to]), nil
}

// Publish makes snapshots durable and visible. first is how many the task made before them.
func (p *Progress) Publish(first int, snapshots []task.Output) error {
	if c := p.Checkpoint(); c != nil && first < c.snapshots {
		p.Discard() // the task has begun again
	}
	result := &Result{Folder: p.folder, Task: p.Task, Key: p.Key, Outputs: snapshots, Progress: p, Published: first, partial: true}
	items := []item{{folder: p.folder, result: result}}
	p.folder.store.pipeline.wait(items...)
	if err := items[0].err; err != nil {
		return explain("cannot save a snapshot", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.snapshots = append(p.snapshots[:first], items[0].fresh()...)
	return nil
}

// Keep makes a staged checkpoint the task's latest, durably. With snapshots set, all that came before it must have been published.
func (p *Progress) Keep(staged string, snapshots bool) error {
	err := p.keep(staged, snapshots)
	if err != nil {
		_ = os.Remove(staged) // else it goes with the staging folder
	}
	return explain("cannot save a checkpoint", err)
}

func (p *Progress) keep(staged string, snapshots bool) error {
	p.loaded.Do(func() {})
	f := p.folder
	file, err := checkpoint.Open(staged)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := p.published(len(file.Snapshots), len(file.Snapshots)); err != nil && snapshots {
		return err
	}
	disk, dir := f.store.disk, f.path(task.Checkpoints)
	if err := cmp.Or(disk.Sync(staged), f.store.pipeline.makeSubfolder(dir)); err != nil {
		return err
	}
	if err := disk.Rename(staged, p.path()); err != nil {
		return err
	}
	unsynced := []string{dir}
	if p.Checkpoint() == nil {
		unsynced = append(unsynced, parents(dir)...)
	}
	err = p.adopt(&file.Header)
	for _, path := range unsynced {
		err = cmp.Or(err, disk.Sync(path))
	}
	return cmp.Or(err, p.removeOtherKey())
}

func (p *Progress) removeOtherKey() error {
	f := p.folder
	f.mu.Lock()
	found := f.checkpoints.of(shortHash(p.Task)).found
	name := found[p.slot]
	delete(found, p.slot)
	f.mu.Unlock()
	if name == "" || name == p.name() {
		return nil
	}
	return f.removeIfThere(filepath.Join(f.dir, task.Checkpoints, name))
}

// Discard removes the checkpoint.
func (p *Progress) Discard() {
	p.mu.Lock()
	p.latest = nil
	p.mu.Unlock()
	_ = p.folder.removeIfThere(p.path()) // what stays is refused again, or cleared by a later Tidy
}

// DropCheckpoints removes those of a task that is done, and of its parts.
func (f *Folder) DropCheckpoints(name string) {
	f.mu.Lock()
	known := f.checkpoints.find(name)
	if known != nil {
		delete(f.checkpoints, shortHash(name))
	}
	f.mu.Unlock()
	if known != nil {
		_ = f.removeCheckpoints(known) // what stays is cleared by a later Tidy
	}
}

// removeCheckpoints takes what the folder no longer knows.
func (f *Folder) removeCheckpoints(known *taskCheckpoints) (err error) {
	for _, name := range known.found {
		err = errors.Join(err, f.removeIfThere(filepath.Join(f.dir, task.Checkpoints, name)))
	}
	for _, p := range known.open {
		p.Discard()
	}
	return err
}

// tidyCheckpoints removes those of the tasks that are cached or have left the sweep.
func (f *Folder) tidyCheckpoints() (err error) {
	var needless []*taskCheckpoints
	f.mu.Lock()
	for hash, known := range f.checkpoints {
		if !known.wanted {
			needless = append(needless, known)
			delete(f.checkpoints, hash)
		}
	}
	f.mu.Unlock()
	for _, known := range needless {
		err = errors.Join(err, f.removeCheckpoints(known))
	}
	return err
}
