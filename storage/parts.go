package storage

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
)

const partsName = ".parts"

// saveDelay is how long a finished part waits to be recorded. Many then share a sync, and a short task needs none.
const saveDelay = 100 * time.Millisecond

// PartID names one task of one of a split task's stages.
type PartID struct{ Stage, Index int }

// Parts is the files of one split task, and the record of which parts they hold. It outlasts the run,
// until the task is published. It is safe for several goroutines.
type Parts struct {
	folder    *Folder
	dir       string
	closeOnce sync.Once
	making    sync.RWMutex // shared while files are made

	saving  sync.Mutex // held during a save, and guards the next two
	logSize int64
	err     error // a failed sync, which is never tried again

	mu       sync.Mutex
	head     partsHead
	earlier  map[PartID]bool // done before this was opened
	made     map[string]func() error
	readings map[task.Reading]bool
	devices  map[string]string
	pending  partsEntry
	outdated []*Progress // of parts that are done
	timer    *time.Timer // nil while nothing is pending
	closed   bool
}

// Parts finds what earlier tries of a task have left. That counts only if it is whole, and for this key and
// these results: a text that says which buffers the parts keep, and how.
func (f *Folder) Parts(name string, key task.Key, results string) (*Parts, error) {
	f.tidying.RLock() // Close would take parts that are not loaded yet for none, and remove them
	defer f.tidying.RUnlock()
	p := &Parts{folder: f, dir: f.partsOf(name)}
	f.mu.Lock()
	before, closed := f.parts[p.dir], f.closed
	f.parts[p.dir] = p
	f.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	if before != nil {
		before.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	want := newPartsHead(key, results)
	if f.options.Force && before == nil || !p.load(want) {
		p.reset(want)
	}
	return p, nil
}

func (f *Folder) partsOf(name string) string { return f.path(partsName + "/" + shortHash(name)) }

func (p *Parts) reset(head partsHead) {
	p.head, p.logSize, p.devices = head, 0, map[string]string{}
	p.earlier, p.made, p.readings = map[PartID]bool{}, map[string]func() error{}, map[task.Reading]bool{}
}

// Size is that of the parts that are there, or 0 if there are none.
func (p *Parts) Size() int64 { return p.head.Size }

// Begin throws away what is there, for parts of a size.
func (p *Parts) Begin(size int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errClosed
	}
	head := p.head
	// A worker of a killed run may still be writing, under the names that it knows.
	head.Size, head.Prefix = size, rand.Text()[:8]+"-"
	p.reset(head)
	err := os.RemoveAll(p.dir)
	return explain("cannot make the folder for a task's parts", cmp.Or(err, os.MkdirAll(p.dir, 0o777)))
}

// Prefix starts the path of each file.
func (p *Parts) Prefix() string { return p.dir + "/" + p.head.Prefix }

// Has reports whether an earlier try has done a part.
func (p *Parts) Has(id PartID) bool { return p.earlier[id] }

// Make makes a file and has it filled, the first time that it is asked. Workers make none, so a file
// that is lost cannot come back with holes.
func (p *Parts) Make(path string, fill func(fileid.File) error) error {
	p.making.RLock()
	defer p.making.RUnlock()
	p.mu.Lock()
	if p.closed { // the file may be a later try's by now
		p.mu.Unlock()
		return errClosed
	}
	once := p.made[filepath.Base(path)]
	if once == nil {
		once = sync.OnceValue(func() error {
			_ = os.Remove(path) // no part that is on record is in it
			file, err := fileid.Create(path)
			if err == nil {
				err = errors.Join(fill(file), file.Close())
			}
			return explain("cannot make a file for the task's parts", err)
		})
		p.made[filepath.Base(path)] = once
	}
	p.mu.Unlock()
	return once()
}

// NoteReadings adds to what the task has read.
func (p *Parts) NoteReadings(readings []task.Reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range readings {
		if !p.readings[r] {
			p.readings[r] = true
			p.pending.Readings = append(p.pending.Readings, packReading(r))
		}
	}
}

// Readings lists what all parts so far have read.
func (p *Parts) Readings() []task.Reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.readings), func(a, b task.Reading) int {
		return cmp.Or(a.Slot-b.Slot, a.File-b.File, a.Other-b.Other)
	})
}

// NoteDevice adds to the devices that have run parts.
func (p *Parts) NoteDevice(id, driver string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.devices[id]; !known {
		p.devices[id] = driver
		p.pending.Devices = append(p.pending.Devices, [2]string{id, driver})
	}
}

// Devices gives the driver of each device that has run parts, by its ID.
func (p *Parts) Devices() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.devices)
}

// Record notes that a part has written some files, and that others are now needless. It does not block:
// soon the first are synced, then the record is, and then the others are removed.
func (p *Parts) Record(id PartID, wrote, freed []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	e := &p.pending
	e.Done = append(e.Done, [2]int{id.Stage, id.Index})
	for _, path := range wrote {
		e.Wrote = append(e.Wrote, filepath.Base(path))
	}
	for _, path := range freed {
		e.Freed = append(e.Freed, filepath.Base(path))
	}
	if p.timer == nil {
		p.timer = time.AfterFunc(saveDelay, p.save)
	}
}

// Outdate has a part's checkpoint removed with the next save. Call it after Record.
func (p *Parts) Outdate(of *Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outdated = append(p.outdated, of)
}

func (p *Parts) save() {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.mu.Lock()
	entry, outdated := p.pending, p.outdated
	p.timer, p.outdated = nil, nil
	if len(entry.Done) > 0 {
		p.pending = partsEntry{}
	}
	p.mu.Unlock()
	if p.err != nil || len(entry.Done) == 0 {
		return
	}
	p.err = explain("cannot save the task's parts", p.commit(entry))
	if p.err != nil {
		_ = os.Remove(p.logPath())
		return
	}
	for _, part := range outdated {
		part.Discard()
	}
}

// stop takes no further record or file, and waits for those that are under way.
func (p *Parts) stop(keepPending bool) {
	p.making.Lock()
	defer p.making.Unlock()
	p.mu.Lock()
	p.closed = true
	if !keepPending {
		p.pending = partsEntry{}
	}
	p.mu.Unlock()
	p.save()
}

// Close saves what is pending, for a later try. It may be called again.
func (p *Parts) Close() {
	p.closeOnce.Do(func() {
		p.stop(true)
		if p.logSize == 0 || p.err != nil {
			_ = os.RemoveAll(p.dir)
		}
	})
}

// Finish is for when all parts are done. It says whether the files can be published.
func (p *Parts) Finish() error {
	p.stop(false)
	p.saving.Lock()
	defer p.saving.Unlock()
	return p.err
}

// Remove follows Finish, once the files are published or have failed to be.
func (p *Parts) Remove() {
	f := p.folder
	f.mu.Lock()
	closed := f.closed
	delete(f.parts, p.dir)
	f.mu.Unlock()
	if !closed { // else the run ended before they could be
		_ = os.RemoveAll(p.dir) // what stays is cleared by the next Tidy
	}
}

// closeParts saves the parts of the tasks that have not been published.
func (f *Folder) closeParts() {
	f.mu.Lock()
	open := slices.Collect(maps.Values(f.parts))
	f.mu.Unlock()
	inParallel(len(open), fewPaths, 1, func(i int) { open[i].Close() })
	_ = os.Remove(f.path(partsName)) // if it is empty
}

// tidyParts removes the parts of the tasks that have not been tried since the folder was opened.
func (f *Folder) tidyParts() (err error) {
	entries, _ := os.ReadDir(f.path(partsName))
	for _, entry := range entries {
		dir := f.path(partsName + "/" + entry.Name())
		f.mu.Lock()
		tried := f.parts[dir] != nil
		f.mu.Unlock()
		if !tried {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}
