package inbox

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxHints bounds what waits for a Tracker that is busy. Past it, that surveys all its files.
const maxHints = 1 << 16

// hints are the events that a Tracker has yet to hear of. They are guarded by Watcher.mu.
type hints struct {
	files     map[hint]bool
	newFolder bool
	anything  bool
}

type hint struct {
	folder watchID
	file   string
}

func (folder *watched) hint(about hint, mask uint32) {
	const gone = unix.IN_MOVED_FROM | unix.IN_DELETE
	for s := range folder.settlers {
		switch h, isFolder := s.hints, mask&unix.IN_ISDIR != 0; {
		case h == nil:
		case mask&unix.IN_Q_OVERFLOW != 0, isFolder && mask&gone != 0, len(h.files) == maxHints:
			h.anything = true
		case isFolder:
			h.newFolder = true
		default:
			h.files[about] = true
		}
	}
}

func (w *Watcher) takeHints(s *Settler) News {
	w.mu.Lock()
	taken := *s.hints
	*s.hints = hints{files: map[hint]bool{}}
	w.mu.Unlock()
	paths := map[watchID][]string{} // links can give a folder several
	for path, id := range s.folders {
		paths[id] = append(paths[id], path)
	}
	news := News{NewFolder: taken.newFolder, Anything: taken.anything}
	for h := range taken.files {
		for _, folder := range paths[h.folder] {
			news.Paths = append(news.Paths, filepath.Join(folder, h.file))
		}
	}
	return news
}
