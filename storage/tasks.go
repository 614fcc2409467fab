package storage

import (
	"hash/maphash"
	"slices"
	"strings"
)

// taskTable holds what a folder knows of its tasks, in as little memory as is practical.
type taskTable struct {
	places  map[nameHash]uint32 // by task, into entries
	entries []entry
	origins []origin
	owners  map[nameHash]uint32 // by output name, into entries; only with LateNames
	nextRow uint32
}

type entry struct {
	packed   string // a record, or empty if there is none
	row      uint32 // in the journal
	origin   uint32
	line     uint32 // in the manifest's draft, from 1; 0 if it is not listed
	revision uint16 // the latest array.Revision that is known to read its files alike
}

// nameHash stands for a name of any length. With 128 bits and random seeds, two never meet.
type nameHash [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func hashName(name string) nameHash {
	return nameHash{maphash.String(seeds[0], name), maphash.String(seeds[1], name)}
}

func newTaskTable() *taskTable { return &taskTable{places: map[nameHash]uint32{}} }

func (t *taskTable) find(task string) (place uint32, ok bool) {
	place, ok = t.places[hashName(task)]
	return place, ok
}

// place finds a task's entry, or adds one with the next row.
func (t *taskTable) place(task string) uint32 {
	hash := hashName(task)
	place, ok := t.places[hash]
	if !ok {
		place = uint32(len(t.entries))
		t.places[hash] = place
		t.entries = append(t.entries, entry{row: t.nextRow})
		t.nextRow++
	}
	return place
}

func (t *taskTable) set(place uint32, from origin, packed string, revision uint16) {
	i := slices.Index(t.origins, from)
	if i < 0 {
		i = len(t.origins)
		t.origins = append(t.origins, origin{strings.Clone(from.device), strings.Clone(from.driver)})
	}
	e := &t.entries[place]
	e.packed = packed
	e.origin = uint32(i)
	e.revision = revision
}

// claim gives a task all of the output names, or none and the first that another task has.
func (t *taskTable) claim(place uint32, outputs []published) (taken string, ok bool) {
	if t.owners == nil {
		return "", true
	}
	for _, out := range outputs {
		if owner, ok := t.owners[hashName(out.name)]; ok && owner != place {
			return out.name, false
		}
	}
	for _, out := range outputs {
		t.owners[hashName(out.name)] = place
	}
	return "", true
}

func (t *taskTable) disclaim(place uint32, outputs []published) {
	for _, out := range outputs {
		if hash := hashName(out.name); t.owners[hash] == place {
			delete(t.owners, hash)
		}
	}
}
