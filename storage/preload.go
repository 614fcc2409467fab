package storage

import (
	"path/filepath"
	"sync"
)

type loadedTasks = func() (*taskTable, error)

// Preload starts reading a folder's records, which takes a while if there are many, so that Folder
// finds them ready. It does not block.
func (s *Store) Preload(dir string) {
	path, err := filepath.Rel(s.dir, dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if id, known := s.known[path]; err == nil && known && s.open[path] == nil {
		load := sync.OnceValues(func() (*taskTable, error) { return s.journal.loadResults(id) })
		s.preloaded[id] = load
		go load() //nolint:errcheck // records asks again
	}
}

func (s *Store) records(folder int64) (*taskTable, error) {
	s.mu.Lock()
	load := s.preloaded[folder]
	delete(s.preloaded, folder)
	s.mu.Unlock()
	if load != nil {
		return load()
	}
	return s.journal.loadResults(folder)
}
