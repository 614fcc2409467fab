package storage

import (
	"errors"
	"io/fs"
	"time"
)

const manifestName = "manifest.jsonl"

// During a run, a folder waits at least refreshAfter between manifests, and refreshRatio times as
// long as the last one took.
const (
	refreshAfter = 2 * time.Second
	refreshRatio = 20
)

// visibility is what stands under the manifest's name.
type visibility int

const (
	absent    visibility = iota
	inherited            // an earlier run's, and no task has been found stale
	fresh                // made from the draft, and none of its lines has been struck since
	outdated             // it may list a stale result, and is to be withdrawn
)

// manifest is the state of a folder's manifest.jsonl, which is always whole and never lists a
// stale result. It is guarded by Folder.mu.
type manifest struct {
	draft    draft
	visible  visibility
	unsynced bool        // it was withdrawn, and a power cut could bring it back
	timer    *time.Timer // set from a change of the draft until the refresh has ended
	changed  bool        // since the last snapshot of the draft
	cost     time.Duration
}

// list adds a task's line. The caller holds f.mu.
func (f *Folder) list(place uint32, line []byte) {
	f.tasks.entries[place].line = f.manifest.draft.add(f.store.disk, line)
	f.planRefresh()
}

// doubt unlists a task, and reports whether that has outdated the visible manifest. The caller holds f.mu.
func (f *Folder) doubt(task string) bool {
	m := &f.manifest
	mayBeListed := m.visible == inherited
	if place, ok := f.tasks.find(task); ok && f.tasks.entries[place].line != 0 {
		e := &f.tasks.entries[place]
		m.draft.strike(e.line)
		e.line = 0
		f.tasks.disclaim(place, unpack(e.packed).outputs)
		f.planRefresh()
		mayBeListed = mayBeListed || m.visible == fresh
	}
	if mayBeListed {
		m.visible = outdated
		f.planRefresh()
	}
	return mayBeListed
}

// withdraw removes an outdated manifest; the pipeline makes that durable. The caller holds f.mu.
func (f *Folder) withdraw() error {
	m := &f.manifest
	if m.visible != outdated {
		return nil
	}
	if err := f.store.disk.Remove(f.path(manifestName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m.visible, m.unsynced = absent, true
	return nil
}

// planRefresh notes a change of the draft. The caller holds f.mu.
func (f *Folder) planRefresh() {
	m := &f.manifest
	m.changed = true
	if m.timer == nil && !f.closed {
		m.timer = time.AfterFunc(max(refreshAfter, refreshRatio*m.cost), f.refresh)
	}
}

func (f *Folder) refresh() {
	start := time.Now()
	err := f.showManifest(false) // a failure that lasts is reported by Close
	f.mu.Lock()
	defer f.mu.Unlock()
	m := &f.manifest
	m.timer, m.cost = nil, time.Since(start)
	if m.changed || err != nil && f.broken == nil {
		f.planRefresh()
	}
}

// showManifest publishes the draft as it is now, and waits until that is durable.
func (f *Folder) showManifest(last bool) error {
	f.showing.Lock()
	defer f.showing.Unlock()
	f.mu.Lock()
	if f.closed && !last {
		f.mu.Unlock()
		return nil
	}
	d, visible := f.manifest.draft.snapshot(), f.manifest.visible
	f.manifest.changed = false
	f.mu.Unlock()

	var staged string
	err := f.store.inTurn(func() (err error) {
		if visible != inherited || !d.equals(f.path(manifestName)) {
			staged, err = f.stageManifest(&d, last)
		}
		return err
	})
	if err == nil && staged != "" {
		err = f.store.pipeline.publishManifest(f, staged, len(d.struck))
	}
	return explain("cannot write the manifest", err)
}

// stageManifest returns a file with the draft's lines: at the end, if it can, the draft itself.
func (f *Folder) stageManifest(d *draft, last bool) (string, error) {
	disk := f.store.disk
	if last && len(d.struck) == 0 {
		return d.path, d.flush(disk)
	}
	path := f.Staging() + "/manifest.copy"
	if err := disk.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return path, d.copyTo(disk, path)
}

// placeManifest renames a synced manifest into place, unless lines were struck since it was made.
func (f *Folder) placeManifest(staged string, struck int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.manifest.draft.struck) != struck {
		return errors.New("a result that it lists is no longer current")
	}
	err := f.store.disk.Rename(staged, f.path(manifestName))
	if err == nil {
		f.manifest.visible = fresh
	}
	return err
}
