package storage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/storage/array"
)

// Cleaning says what Clean is to keep.
type Cleaning struct {
	Config string
	Form   Form
	Tasks  int                    // number of tasks in the sweep
	Name   func(index int) string // gives a task's name
	DryRun bool                   // remove nothing
}

// Removal is a file that Clean removes.
type Removal struct {
	Path  string
	Bytes int64
}

// Clean removes a job's .old, .parts and .checkpoints, and the untouched outputs of tasks that are not in its sweep.
// Those for another value of a variable in their name stay, since that value may have another sweep.
func (s *Store) Clean(dir string, c Cleaning) (removed []Removal, err error) {
	lock, err := takeFolder(dir)
	if err != nil {
		return nil, err
	}
	defer unlockFolder(lock)
	if other := rival(dir, c.Config); other != "" {
		return nil, fmt.Errorf("%s %w by another config, %s; clean it with that one", dir, ErrInUse, other)
	}
	f, err := s.Folder(dir, FolderOptions{Form: c.Form})
	if err != nil {
		return nil, err
	}
	removed, err = f.clean(c)
	return removed, errors.Join(explain("cannot clean "+dir, err), f.close(false))
}

// clean has the folder to itself.
func (f *Folder) clean(c Cleaning) ([]Removal, error) {
	for i := range c.Tasks {
		if place, ok := f.tasks.find(c.Name(i)); ok {
			f.number(place, i)
		}
	}
	left, tables, err := f.leftOutputs()
	if err != nil {
		return nil, err
	}
	var shortens bool
	if len(left) > 0 && f.manifest.visible == inherited {
		shortens, err = f.relist()
		if err != nil {
			return nil, err
		}
	}
	if !shortens {
		tables = nil
	}
	var removed []Removal
	ownFolders := []string{f.path(oldName), f.path(partsName), f.path(task.Checkpoints)}
	for _, dir := range ownFolders {
		files, unread := filesBelow(dir)
		removed, err = append(removed, files...), errors.Join(err, unread)
	}
	for _, out := range slices.Concat(tables, left) {
		removed = append(removed, Removal{f.path(out.name), out.id.Size})
	}
	if err != nil || c.DryRun {
		return removed, err
	}
	for _, out := range tables { // they have rows for the tasks that go; the next run makes them again
		if err := f.removeIfThere(f.path(out.name)); err != nil {
			return nil, err
		}
	}
	if shortens {
		if err := f.showManifest(false); err != nil {
			return nil, err
		}
	}
	for _, out := range left {
		if err := f.removeOutput(out.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		f.noteVacated(out.name)
	}
	for _, dir := range ownFolders {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	// The records go at the next Tidy, which finds their files gone.
	return removed, errors.Join(err, f.removeVacated())
}

// leftOutputs finds the files to remove outside .old, and the tables.
func (f *Folder) leftOutputs() (left, tables []published, err error) {
	var records []*held
	for place, e := range f.tasks.entries {
		for s := range f.tasks.records(uint32(place)) {
			if !e.inSweep {
				records = append(records, &held{was: *s})
			}
		}
	}
	for part := range slices.Chunk(records, tidyTogether) {
		if err := f.store.journal.nameTasks(f.ref.id, part); err != nil {
			return nil, nil, err
		}
	}
	for _, h := range records {
		rec := f.unpackWithForm(h)
		for _, out := range rec.outputs {
			where, err := f.locate(out)
			if err != nil {
				return nil, nil, err
			}
			switch {
			case where != inFolder || f.options.Form.ForOtherValue(rec.form, out.name):
			case rec.isTable:
				tables = append(tables, out)
			default:
				left = append(left, out)
			}
		}
	}
	return left, tables, nil
}

// relist drafts the manifest again with only the tasks of the sweep, so that it never lists a removed file.
// It plans no refresh, which would publish the draft in a dry run too.
func (f *Folder) relist() (shortened bool, err error) {
	file, err := os.Open(f.path(manifestName))
	if err != nil {
		return false, err
	}
	defer file.Close()
	lines := scanLines(file)
	f.mu.Lock()
	defer f.mu.Unlock()
	for lines.Scan() {
		var listed struct{ Task string }
		if json.Unmarshal(lines.Bytes(), &listed) != nil || lines.Bytes()[0] != '{' {
			continue
		}
		if place, ok := f.tasks.find(listed.Task); ok && f.tasks.entries[place].inSweep {
			e := &f.tasks.entries[place]
			line := append(append(appendIndex(nil, int(e.index)), withoutIndex(lines.Bytes())...), '\n')
			e.line = 1 + f.manifest.draft.add(f.store.disk, int(e.index), line)
		} else {
			shortened = true
		}
	}
	return shortened, lines.Err()
}

// filesBelow lists a link and not its target, and a tree as one file.
func filesBelow(root string) (files []Removal, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && array.IsFolder(path) {
			id, err := fileid.Tree(path)
			files = append(files, Removal{path, id.Size})
			return cmp.Or(err, fs.SkipDir)
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files = append(files, Removal{path, info.Size()})
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) && len(files) == 0 {
		return nil, nil
	}
	return files, err
}
