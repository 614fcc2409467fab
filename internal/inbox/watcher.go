package inbox

import (
	"bytes"
	"encoding/binary"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	changes = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM | unix.IN_DELETE | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	uses    = unix.IN_OPEN | unix.IN_MODIFY | unix.IN_CLOSE_NOWRITE

	maxWatches = 4096 // further folders are left to the timer
	maxUses    = 4096 // remembered in one folder
)

// watchID is inotify's number for a folder; 0 if it is not watched.
type watchID int32

// Watcher hears of changes in folders. It uses inotify itself, since portable wrappers leave out
// the events for opening and closing a file.
type Watcher struct {
	events    *os.File
	processes processes

	mu      sync.Mutex
	fd      int // -1 if there are no events
	folders map[watchID]*watched
	moving  use // of the file in the latest rename
}

type watched struct {
	settlers map[*Settler]bool
	uses     map[string]use
}

// use is what the events have told about a file.
type use struct {
	opens   int
	written bool // created, or changed while open, and not closed since
	cookie  uint32
}

// NewWatcher starts listening. Even with an error the Watcher works, by the timer alone.
func NewWatcher() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	w := &Watcher{fd: fd, folders: map[watchID]*watched{}}
	if err != nil {
		return w, os.NewSyscallError("inotify_init1", err)
	}
	w.events = os.NewFile(uintptr(fd), "inotify")
	go w.listen()
	return w, nil
}

// Close stops listening.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fd = -1
	w.events.Close()
}

func (w *Watcher) add(s *Settler, folder string) watchID {
	w.mu.Lock()
	defer w.mu.Unlock()
	number, err := unix.InotifyAddWatch(w.fd, folder, changes|uses|unix.IN_ONLYDIR|unix.IN_EXCL_UNLINK)
	if err != nil {
		return 0
	}
	id := watchID(number)
	if w.folders[id] == nil {
		if len(w.folders) == maxWatches {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(id))
			return 0
		}
		w.folders[id] = &watched{map[*Settler]bool{}, map[string]use{}}
	}
	w.folders[id].settlers[s] = true
	return id
}

// release ends those of a settler's former watches that it has not renewed.
func (w *Watcher) release(s *Settler, former map[string]watchID) {
	kept := map[watchID]bool{}
	for _, id := range s.folders {
		kept[id] = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range former {
		if folder := w.folders[id]; folder != nil && !kept[id] {
			delete(folder.settlers, s)
			if len(folder.settlers) == 0 {
				delete(w.folders, id)
				_, _ = unix.InotifyRmWatch(w.fd, uint32(id))
			}
		}
	}
}

// sawWriter reports whether the file was seen to be opened and written, and not yet to be closed.
func (w *Watcher) sawWriter(id watchID, file string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	folder := w.folders[id]
	return folder != nil && folder.uses[file].opens > 0 && folder.uses[file].written
}

func (w *Watcher) listen() {
	buffer := make([]byte, 256<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			return
		}
		changed := map[*watched]bool{}
		w.mu.Lock()
		for rest := buffer[:n]; len(rest) > 0; {
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			end := unix.SizeofInotifyEvent + int(field(3))
			file := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			w.note(watchID(field(0)), field(1), field(2), file, changed)
			rest = rest[end:]
		}
		for folder := range changed {
			for s := range folder.settlers {
				s.Wake()
			}
		}
		w.mu.Unlock()
		if n < len(buffer)/2 {
			time.Sleep(10 * time.Millisecond) // lets Linux merge the events of a long write
		}
	}
}

func (w *Watcher) note(id watchID, mask, cookie uint32, file string, changed map[*watched]bool) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		for _, folder := range w.folders {
			folder.uses = map[string]use{}
			changed[folder] = true
			folder.hint(hint{}, mask)
		}
	}
	folder := w.folders[id]
	if folder == nil {
		return
	}
	if mask&changes != 0 {
		changed[folder] = true
		folder.hint(hint{id, file}, mask)
	}
	u := folder.uses[file]
	switch {
	case mask&unix.IN_ISDIR != 0:
		return
	case mask&unix.IN_CREATE != 0:
		u = use{written: true}
	case mask&unix.IN_OPEN != 0:
		u.opens++
	case mask&unix.IN_MODIFY != 0: // which setting a file's time also brings
		u.written = u.opens > 0
	case mask&unix.IN_CLOSE_NOWRITE != 0 && u.opens > 1:
		u.opens--
	case mask&unix.IN_MOVED_FROM != 0:
		w.moving, u = use{u.opens, u.written, cookie}, use{}
	case mask&unix.IN_MOVED_TO != 0 && cookie == w.moving.cookie:
		u = use{opens: w.moving.opens, written: w.moving.written}
	case mask&unix.IN_ATTRIB == 0:
		u = use{}
	}
	if u == (use{}) {
		delete(folder.uses, file)
		return
	}
	if len(folder.uses) == maxUses { // links are created and never closed
		clear(folder.uses)
	}
	folder.uses[file] = u
}
