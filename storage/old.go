package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"clbatch/internal/fileid"
)

// oldName is the folder for files that the job no longer gives.
const oldName = ".old"

// held is a copy of a record, for work that is done without the folder's lock.
type held struct {
	task  string // empty if the journal has lost the row
	place uint32
	was   stored
	rec   record // was.packed, with the changes that rewrite is to save
}

// location is where an output is, as it was published.
type location int

const (
	gone location = iota // it was changed, replaced or removed
	inFolder
	inOld
)

// oldPath is the output's path from the job's folder while it is in .old.
func (out published) oldPath() string {
	if out.old == 1 {
		return oldName + "/" + out.name
	}
	return fmt.Sprintf("%s/~%d/%s", oldName, out.old, out.name)
}

func (f *Folder) locate(out published) (location, error) {
	if out.old > 0 {
		if there, err := f.holds(out.oldPath(), out); there {
			return inOld, nil
		} else if err != nil || !out.moving {
			return gone, err
		}
	}
	if there, err := f.holds(out.name, out); !there {
		return gone, err
	}
	return inFolder, nil
}

func (f *Folder) holds(name string, out published) (bool, error) {
	id, err := f.store.disk.Stat(f.path(name))
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, fileid.ErrNotRegular) {
			err = nil
		}
		return false, err
	}
	if out.moving {
		id.Ctime = out.id.Ctime // a rename changes it
	}
	return id == out.id, nil
}

// chooseOld finds an output a free name in .old, so that nothing there is ever overwritten.
func (f *Folder) chooseOld(out *published) error {
	for out.old = 1; ; out.old++ {
		_, err := os.Lstat(f.path(out.oldPath()))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
		if err := f.store.pipeline.makeSubfolder(f.path(oldName)); err != nil { // if it is a file, no name is free
			return err
		}
	}
}

func (f *Folder) bringBack(records []*held) error {
	for _, h := range records {
		for i := range h.rec.outputs {
			h.rec.outputs[i].moving = h.rec.outputs[i].old > 0
		}
	}
	return f.move(records, inFolder)
}

// move renames the outputs that are marked as moving. The mark is committed first, and a marked
// output is looked for in both places, so a kill or a power cut at any step loses nothing.
// After an error they are all still marked.
func (f *Folder) move(records []*held, to location) error {
	if len(records) == 0 {
		return nil
	}
	f.mu.Lock()
	records, committed := f.rewrite(records)
	f.mu.Unlock()
	err := committed()
	if err == nil {
		err = f.store.pipeline.rearrange(f, func(it *item) { f.renameAll(it, records, to) })
	}
	if err != nil {
		for _, h := range records {
			h.rec = unpack(h.was.packed)
		}
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rewrite(records)
	return nil
}

// renameAll runs in the pipeline, where no result is renamed beside it.
func (f *Folder) renameAll(it *item, records []*held, to location) {
	made := map[string]error{}
	for _, h := range records {
		for i := range h.rec.outputs {
			if out := &h.rec.outputs[i]; out.moving && it.err == nil {
				it.fail(f.renameOne(it, out, to, made))
			}
		}
	}
}

// renameOne leaves an output marked if it has been replaced meanwhile, or its name is taken.
func (f *Folder) renameOne(it *item, out *published, to location, made map[string]error) error {
	source, target := out.name, out.oldPath()
	if to == inFolder {
		source, target = target, source
	}
	where, err := f.locate(*out)
	if where == gone {
		return err
	}
	if _, err := os.Lstat(f.path(target)); where != to && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	f.store.pipeline.makeSubfolders(it, target, made)
	if it.err != nil {
		return it.err
	}
	if where != to {
		if err := f.store.disk.Rename(f.path(source), f.path(target)); err != nil {
			return err
		}
		it.unsynced = append(it.unsynced, filepath.Dir(f.path(source)))
	}
	f.noteVacated(source)
	id, err := f.store.disk.Stat(f.path(target))
	if err != nil {
		return err
	}
	out.id, out.moving = id, false
	if to == inFolder {
		out.old = 0
	}
	return nil
}

// rewrite saves changed records, but for those that a new result has replaced or is replacing.
// It returns the saved ones, and a way to wait for their commit. The caller holds f.mu.
func (f *Folder) rewrite(records []*held) (saved []*held, committed func() error) {
	var rows []resultRow
	for _, h := range records {
		s := f.tasks.unchanged(h.place, h.was)
		if s == nil || s.replacing {
			continue
		}
		h.was.packed = h.rec.pack()
		s.packed, s.revision = h.was.packed, h.was.revision
		saved = append(saved, h)
		if h.task != "" {
			rows = append(rows, resultRow{&f.ref, s.row, s.revision, seal(h.task, f.tasks.origins[s.origin], s.packed)})
		}
	}
	return saved, f.store.journal.saveResults(rows)
}
