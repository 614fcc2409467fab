package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clbatch/internal/task"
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
			for _, table := range it.tables {
				it.unsynced = append(it.unsynced, table.Staged)
			}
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
	placed, err := r.placed()
	if err != nil {
		return err
	}
	it.record = record{key: r.Key, readings: r.Readings, timings: r.Timings, form: f.formID, cells: r.Cells, partial: r.partial}
	it.record.outputs = append(placed, make([]published, len(r.Outputs))...)
	it.placed = len(placed)
	it.record.tuned = string(r.Tuned)
	if err := f.checkCells(&it.record); err != nil && !r.partial {
		return err
	}
	for i, out := range r.Outputs {
		if err := checkName(out.Name); err != nil {
			return err
		}
		if top, _, _ := strings.Cut(out.Name, "/"); f.tableNamed(top) >= 0 {
			return fmt.Errorf("the output %q has the name of the job's table; choose another", out.Name)
		}
		it.fresh()[i].name = out.Name
		if !array.IsFolder(out.Name) {
			it.unsynced = append(it.unsynced, out.Staged)
			continue
		}
		paths, err := treePaths(out.Staged)
		if err != nil {
			return err
		}
		it.unsynced = append(it.unsynced, paths...)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errClosed
	}
	it.place = f.tasks.place(r.Task)
	f.doubt(it.place)
	if taken, ok := f.tasks.claim(it.place, it.record.outputs); !ok {
		return fmt.Errorf("%w %s; put the each values that differ into the name", ErrNameTaken, f.path(taken))
	}
	it.row = f.tasks.reserve(it.place, &it.record)
	it.admitted = true
	return nil
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || filepath.Clean(name) != name || name == "." {
		return fmt.Errorf("the output %q is not a plain path below the job's results folder", name)
	}
	if top, _, _ := strings.Cut(name, "/"); slices.Contains(task.ReservedNames, top) {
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
	work.fail(f.broken)
	if work.err != nil {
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
	for _, it := range items {
		it.unsynced = it.unsynced[:0]
		if it.manifest != "" || it.rearrange != nil || len(it.record.outputs) > 0 {
			it.unsynced = append(it.unsynced, it.folder.dir)
		}
		if it.rearrange != nil { // first, since it may remove sub-folders
			it.rearrange(it)
		}
	}
	made := map[string]error{}
	for _, it := range items {
		for _, out := range it.fresh() {
			it.fail(it.folder.checkOutsideTrees(out.name))
			p.makeSubfolders(it, out.name, made)
		}
	}
	for _, it := range items {
		for _, out := range it.fresh() {
			it.fail(it.folder.checkNoSubfolder(out.name, made))
		}
	}
	inParallel(len(items), renamers, renameStride, func(i int) {
		switch it := items[i]; {
		case it.err != nil:
		case it.manifest != "":
			it.fail(it.folder.placeManifest(it))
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
	if errors.Is(err, fs.ErrNotExist) {
		if err := p.disk.Mkdir(dir); !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err = os.Lstat(dir) // another goroutine was first
	}
	switch {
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
		place := p.disk.Rename
		if array.IsFolder(out.Name) {
			place = p.placeTree
		}
		if err := place(out.Staged, it.folder.path(out.Name)); err != nil {
			return err
		}
		it.renamed++
	}
	for i := range it.fresh() {
		out := &it.fresh()[i]
		out.id, err = p.disk.Stat(it.folder.path(out.name))
		if err != nil {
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
			rows = append(rows, resultRow{&it.folder.ref, it.row, array.Revision, seal(r.Task, origin{r.Device, r.Driver}, it.packed)})
		}
	}
	err := p.journal.commitResults(rows)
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
		if it.result == nil {
			continue
		}
		if it.err != nil {
			p.discard(it)
			continue
		}
		line = it.folder.accept(it, line[:0])
		if !it.record.partial {
			it.folder.DropCheckpoints(it.result.Task)
		}
		for _, out := range it.result.Outputs {
			if array.IsFolder(out.Name) {
				p.removeStaged(out)
			}
		}
	}
}

// accept lists a published result. line is room that the next call can use again.
func (f *Folder) accept(it *item, line []byte) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return line
	}
	if f.doubt(it.place) { // it was checked, or published twice, while this was on its way
		f.store.pipeline.tend(f)
	}
	r, index := it.result, int(f.tasks.entries[it.place].index)
	from := origin{r.Device, r.Driver}
	now := stored{packed: it.packed, row: it.row, origin: f.tasks.originOf(from), revision: array.Revision, recent: true, sameKey: true}
	f.store.journal.deleteResults(f.ref.id, f.tasks.replace(it.place, now, &it.record))
	if it.record.partial {
		return line
	}
	line = f.appendLine(line, index, r.Task, r.Each, from, &it.record)
	f.list(it.place, index, line, it.record.outputs)
	return line
}

// discard removes what it can of a failed result. Whatever stays has no record, so is never taken for current.
func (p *pipeline) discard(it *item) {
	f := it.folder
	for i, out := range it.result.Outputs {
		if i < it.renamed {
			_ = f.removeOutput(out.Name)
		}
		if i >= it.renamed || array.IsFolder(out.Name) {
			p.removeStaged(out)
		}
	}
	f.Unlist(it.result.Task)
	f.mu.Lock()
	defer f.mu.Unlock()
	if it.admitted && !f.closed {
		f.tasks.disclaim(it.place, it.record.outputs)
		f.tasks.unreserve(it.place, it.row)
	}
}
