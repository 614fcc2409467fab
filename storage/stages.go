package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"clbatch/storage/array"
)

// Linux does renames between folders one at a time, but looking up paths, freeing replaced files
// and identifying new ones can go on beside them.
const (
	renamers     = 4
	renameStride = 32
)

// syncData is the first stage. After it the staged files, the folder that they go to, and the
// withdrawal of any manifest that they outdate are durable.
func (p *pipeline) syncData(items []*item) {
	groundwork := map[*Folder]*item{}
	for _, it := range items {
		groundwork[it.folder] = nil
		if it.manifest != "" {
			it.unsynced = []string{it.manifest}
		} else if it.result != nil {
			it.fail(it.folder.admit(it))
		}
	}
	all := items[:len(items):len(items)]
	for f := range groundwork {
		groundwork[f] = f.groundwork()
		all = append(all, groundwork[f])
	}
	p.sync(all, func(v *volume) *syncer { return &v.data })
	for f, work := range groundwork {
		if work.err != nil && len(work.unsynced) > 0 {
			f.mu.Lock()
			f.broken = work.err
			f.mu.Unlock()
		}
	}
	for _, it := range items {
		it.fail(groundwork[it.folder].err)
	}
}

func (p *pipeline) sync(items []*item, choose func(*volume) *syncer) {
	groups := map[*volume][]*item{}
	for _, it := range items {
		if it.err == nil && len(it.unsynced) > 0 {
			groups[it.folder.volume] = append(groups[it.folder.volume], it)
		}
	}
	for v, group := range groups {
		choose(v).sync(p.disk, group)
	}
}

// admit checks a result's output names, and unlists the result that it is to replace.
func (f *Folder) admit(it *item) error {
	r := it.result
	it.record = record{key: r.Key, timings: r.Timings, outputs: make([]published, len(r.Outputs))}
	for i, out := range r.Outputs {
		if err := checkName(out.Name); err != nil {
			return err
		}
		it.record.outputs[i].name = out.Name
		it.unsynced = append(it.unsynced, out.Staged)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errClosed
	}
	f.doubt(r.Task)
	it.place = f.tasks.place(r.Task)
	if taken, ok := f.tasks.claim(it.place, it.record.outputs); !ok {
		return fmt.Errorf("another task also writes %s; put the each values that differ into the name", f.path(taken))
	}
	it.row, it.admitted = f.tasks.entries[it.place].row, true
	return nil
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || filepath.Clean(name) != name || name == "." {
		return fmt.Errorf("the output %q is not a plain path below the job's results folder", name)
	}
	if top, _, _ := strings.Cut(name, "/"); top == stagingName || top == manifestName {
		return fmt.Errorf("the output %q uses the name %s, which clbatch keeps for itself; choose another", name, top)
	}
	return nil
}

// groundwork withdraws an outdated manifest, and returns what must be synced before any rename.
func (f *Folder) groundwork() *item {
	f.mu.Lock()
	defer f.mu.Unlock()
	work := &item{folder: f}
	work.fail(f.withdraw())
	if work.fail(f.broken); work.err != nil {
		return work
	}
	if !f.anchored {
		work.unsynced = parents(f.dir)
	}
	if f.manifest.unsynced || !f.anchored { // a killed run may have withdrawn one too
		work.unsynced = append(work.unsynced, f.dir)
	}
	f.anchored, f.manifest.unsynced = true, false
	return work
}

// rename is the second stage. Outputs are identified after it, because a rename changes the ctime.
func (p *pipeline) rename(items []*item) {
	made := map[string]error{}
	for _, it := range items {
		it.unsynced = it.unsynced[:0]
		if it.manifest != "" || len(it.record.outputs) > 0 {
			it.unsynced = append(it.unsynced, it.folder.dir)
		}
		for _, out := range it.record.outputs {
			p.makeSubfolders(it, out.name, made)
		}
	}
	inParallel(len(items), renamers, renameStride, func(i int) {
		switch it := items[i]; {
		case it.err != nil:
		case it.manifest != "":
			it.fail(it.folder.placeManifest(it.manifest, it.struck))
		case it.result != nil:
			it.fail(p.placeOutputs(it))
		}
	})
}

// makeSubfolders makes the folders on the way to an output, from the top, and follows no link.
func (p *pipeline) makeSubfolders(it *item, name string, made map[string]error) {
	for i := 0; i < len(name) && it.err == nil; i++ {
		if name[i] != '/' {
			continue
		}
		dir := it.folder.path(name[:i])
		if _, ok := made[dir]; !ok {
			made[dir] = p.makeSubfolder(dir)
		}
		it.fail(made[dir])
		it.unsynced = append(it.unsynced, dir)
	}
}

func (p *pipeline) makeSubfolder(dir string) error {
	info, err := os.Lstat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p.disk.Mkdir(dir)
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a symbolic link, which could lead out of the results folder; remove it, or write elsewhere", dir)
	case !info.IsDir():
		return fmt.Errorf("%s is a file, and an output needs a folder of that name", dir)
	}
	return nil
}

func (p *pipeline) placeOutputs(it *item) (err error) {
	for _, out := range it.result.Outputs {
		if err := p.disk.Rename(out.Staged, it.folder.path(out.Name)); err != nil {
			return err
		}
		it.renamed++
	}
	for i := range it.record.outputs {
		out := &it.record.outputs[i]
		if out.id, err = p.disk.Stat(it.folder.path(out.name)); err != nil {
			return err
		}
	}
	it.packed = it.record.pack()
	return nil
}

// syncFolders is the third stage. After it the renames are durable.
func (p *pipeline) syncFolders(items []*item) {
	p.sync(items, func(v *volume) *syncer { return &v.folders })
}

// commit is the fourth stage. After it the next run finds the results current.
func (p *pipeline) commit(items []*item) {
	rows := make([]resultRow, 0, len(items))
	for _, it := range items {
		if r := it.result; r != nil {
			rows = append(rows, resultRow{&it.folder.ref, it.row, seal(r.Task, origin{r.Device, r.Driver}, it.packed)})
		}
	}
	if len(rows) == 0 {
		return
	}
	err := p.journal.saveResults(rows)
	for _, it := range items {
		if it.result != nil {
			it.fail(err)
		}
	}
}

// conclude lists the results that made it, and clears away the others.
func (p *pipeline) conclude(items []item) {
	var line []byte
	for i := range items {
		it := &items[i]
		f, r := it.folder, it.result
		if r == nil {
			continue
		}
		if it.err != nil {
			p.discard(it)
			continue
		}
		from := origin{r.Device, r.Driver}
		line = appendLine(line[:0], r.Task, r.Each, from, &it.record)
		f.mu.Lock()
		if !f.closed {
			if f.doubt(r.Task) { // it was checked, or published twice, while this was on its way
				p.tend(f)
			}
			f.tasks.claim(it.place, it.record.outputs)
			f.tasks.set(it.place, from, it.packed, array.Revision)
			f.list(it.place, line)
		}
		f.mu.Unlock()
	}
}

// discard removes what it can of a failed result. Whatever stays has no record, so is never taken for current.
func (p *pipeline) discard(it *item) {
	f := it.folder
	for i, out := range it.result.Outputs {
		if i < it.renamed {
			_ = p.disk.Remove(f.path(out.Name))
		} else {
			_ = p.disk.Remove(out.Staged)
		}
	}
	f.Forget(it.result.Task)
	if it.admitted {
		f.mu.Lock()
		f.tasks.disclaim(it.place, it.record.outputs)
		f.mu.Unlock()
	}
}
