// Package inbox is the watch folder on disk: it tells when files have settled, claims dropped job
// files, and files them with their receipts.
//
// A job file's place is its state. It moves by rename from the folder itself to .running, where it
// gets its final name, and from there to done or failed. So it is in one state whenever the process dies.
package inbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Place is a folder of the inbox.
type Place string

// The places of a job file.
const (
	Dropped Place = "."
	Running Place = ".running"
	Done    Place = "done"
	Failed  Place = "failed"
)

const (
	jobSuffix     = ".toml"
	receiptSuffix = ".json"
)

// Inbox is a watch folder. It holds no descriptors, so the folder may be mounted anew meanwhile.
type Inbox struct {
	Dir string

	lock   atomic.Pointer[os.File]
	naming sync.Mutex // held from choosing a name until it is taken
	syncs  sharedSync
	writes chan struct{} // bounds the threads that wait for the disk
}

// At returns the inbox in a folder, without touching it.
func At(dir string) *Inbox { return &Inbox{Dir: dir, writes: make(chan struct{}, 16)} }

// Own makes the inbox's folders, and keeps other services on this machine away until Close.
func (in *Inbox) Own() error {
	if err := os.MkdirAll(in.Dir, 0o777); err != nil {
		return err
	}
	if err := in.sync(); err != nil {
		return err
	}
	return in.Relock()
}

// Relock moves the lock to the folder that is now at Dir, which may have been removed and made anew.
func (in *Inbox) Relock() error {
	folder, err := in.open(Dropped)
	if err != nil {
		return err
	}
	held, _ := in.lock.Load().Stat()
	if now, _ := folder.Stat(); os.SameFile(held, now) {
		return folder.Close()
	}
	if errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		folder.Close()
		return fmt.Errorf("another clbatch is already watching %s", in.Dir)
	}
	in.lock.Swap(folder).Close()
	return nil
}

// Close lets another service have the folder.
func (in *Inbox) Close() { in.lock.Swap(nil).Close() }

// open opens a place, making it if need be. A link or file that has taken its name is moved aside.
func (in *Inbox) open(place Place) (*os.File, error) {
	path := filepath.Join(in.Dir, string(place))
	if place == Dropped {
		return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	}
	const flags = os.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW
	if folder, err := os.OpenFile(path, flags, 0); err == nil {
		return folder, nil
	}
	mending.Lock()
	defer mending.Unlock()
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		if err := os.Rename(path, path+".displaced-"+strconv.FormatInt(time.Now().UnixNano(), 36)); err != nil {
			return nil, err
		}
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenFile(path, flags, 0)
}

var mending sync.Mutex

// within calls do with a descriptor of a place.
func (in *Inbox) within(place Place, op, name string, do func(folder int) error) error {
	folder, err := in.open(place)
	if err != nil {
		return err
	}
	defer folder.Close()
	err = do(int(folder.Fd()))
	if number, bare := err.(unix.Errno); bare { //nolint:errorlint // wrapped errors have their path
		return &fs.PathError{Op: op, Path: in.path(place, name), Err: number}
	}
	return err
}

func (in *Inbox) path(place Place, file string) string {
	return filepath.Join(in.Dir, string(place), file)
}

func (in *Inbox) move(from Place, file string, to Place, newName string) error {
	return in.within(from, "move", file, func(source int) error {
		return in.within(to, "move "+file+" to", newName, func(target int) error {
			return unix.Renameat(source, file, target, newName)
		})
	})
}

func (in *Inbox) remove(place Place, file string) error {
	return in.within(place, "remove", file, func(folder int) error { return unix.Unlinkat(folder, file, 0) })
}

func (in *Inbox) list(place Place) ([]fs.DirEntry, error) {
	folder, err := in.open(place)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// write makes a new file durable, but for its name.
func (in *Inbox) write(place Place, file string, content []byte) error {
	in.writes <- struct{}{}
	defer func() { <-in.writes }()
	return in.within(place, "write", file, func(folder int) error {
		_ = unix.Unlinkat(folder, file, 0) // left by a crash
		fd, err := unix.Openat(folder, file, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
		if err != nil {
			return err
		}
		out := os.NewFile(uintptr(fd), in.path(place, file))
		_, err = out.Write(content)
		err = errors.Join(err, out.Sync(), out.Close())
		if err != nil {
			_ = unix.Unlinkat(folder, file, 0)
		}
		return err
	})
}

// read reads a regular file that is no link.
func (in *Inbox) read(place Place, file string, limit int64) (content []byte, err error) {
	err = in.within(place, "read", file, func(folder int) error {
		var st unix.Stat_t
		switch err := unix.Fstatat(folder, file, &st, unix.AT_SYMLINK_NOFOLLOW); {
		case err != nil:
			return err
		case st.Mode&unix.S_IFMT == unix.S_IFLNK:
			return fmt.Errorf("%s is a symbolic link; drop a copy of the file, or use clbatch submit", file)
		case st.Mode&unix.S_IFMT != unix.S_IFREG:
			return fmt.Errorf("%s is not a regular file", file)
		case st.Size > limit:
			return fmt.Errorf("%s is over the limit of %d MiB", file, limit>>20)
		}
		fd, err := unix.Openat(folder, file, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		source := os.NewFile(uintptr(fd), in.path(place, file))
		defer source.Close()
		content = make([]byte, st.Size)
		_, err = source.ReadAt(content, 0)
		return err
	})
	return content, err
}

// sync makes the renames so far durable.
func (in *Inbox) sync() error {
	return in.syncs.do(func() error {
		for _, place := range []Place{Done, Failed, Running, Dropped} {
			// Some network file systems cannot sync a folder, and need not.
			if err := in.within(place, "sync", "", unix.Fsync); err != nil && !errors.Is(err, unix.EINVAL) {
				return err
			}
		}
		return nil
	})
}

// sharedSync lets all who ask during one sync share the next.
type sharedSync struct {
	running sync.Mutex
	mu      sync.Mutex
	next    func() error
}

func (s *sharedSync) do(work func() error) error {
	s.mu.Lock()
	if s.next == nil {
		s.next = sync.OnceValue(func() error {
			s.running.Lock()
			defer s.running.Unlock()
			s.mu.Lock()
			s.next = nil
			s.mu.Unlock()
			return work()
		})
	}
	next := s.next
	s.mu.Unlock()
	return next()
}

// Find says where the submission of that name is. One that has not been claimed has no name yet.
func (in *Inbox) Find(name string) (Place, bool) {
	if name == "" || strings.ContainsRune(name, '/') {
		return "", false
	}
	// In the order in which a file moves, so that it is not missed on its way.
	for _, place := range []Place{Running, Done, Failed} {
		if exists(in.path(place, name+jobSuffix)) || exists(in.path(place, name+receiptSuffix)) {
			return place, true
		}
	}
	return "", false
}

// JobFile is the path of a submission's job file, in a given place.
func (in *Inbox) JobFile(place Place, name string) string { return in.path(place, name+jobSuffix) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
