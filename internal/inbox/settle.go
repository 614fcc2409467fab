package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"clbatch/internal/fileid"
	"clbatch/internal/wait"
	"clbatch/storage/array"
)

// ErrUnsettled is the error for a file that has changed lately, or that a writer has open.
var ErrUnsettled = errors.New("is still being written")

const (
	rescanEvery = 5 * time.Second // for changes that bring no event
	minRest     = 10 * time.Millisecond
	rescanLimit = 2 * time.Minute
	recheckOpen = time.Second
)

// identity is a file, under any name.
type identity struct{ device, inode uint64 }

// stamp is one version of one file.
type stamp struct {
	identity
	size, mtime, ctime int64
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{identity{st.Dev, st.Ino}, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
}

// statDataset is stat, but for a dataset that is a folder it tells of all the files below. One that is
// half copied may read without an error.
func statDataset(path string, st *unix.Stat_t) error {
	if err := unix.Stat(path, st); err != nil || !isFolderDataset(path, st) {
		return err
	}
	tree, err := fileid.Tree(path)
	st.Size = tree.Size
	st.Mtim = unix.NsecToTimespec(int64(tree.Inode >> 1)) // a hash of the files
	st.Ctim = unix.NsecToTimespec(max(st.Ctim.Nano(), tree.Ctime))
	return err
}

func isFolderDataset(path string, st *unix.Stat_t) bool {
	return st.Mode&unix.S_IFMT == unix.S_IFDIR && array.IsFolder(path)
}

type sighting struct {
	stamp
	since   time.Time // unchanged at least from then on
	settled bool
}

// Settler tells which files have settled, over repeated surveys. It is for one goroutine.
type Settler struct {
	watcher *Watcher
	wake    chan struct{}
	local   map[uint64]bool // by device

	settle        time.Duration
	seen, earlier map[string]sighting // in this survey, and in the one before
	folders       map[string]watchID
	hints         *hints    // nil unless it belongs to a Tracker
	due           time.Time // when an unsettled file is worth another look
	cost          time.Duration
}

// Settler returns a Settler, which must be closed.
func (w *Watcher) Settler() *Settler {
	return &Settler{watcher: w, wake: make(chan struct{}, 1), local: map[uint64]bool{}}
}

// Survey calls look, which checks files. Files and folders that it leaves out are forgotten.
func (s *Settler) Survey(settle time.Duration, look func()) {
	began, watched := time.Now(), s.folders
	s.earlier, s.seen, s.folders = s.seen, map[string]sighting{}, map[string]watchID{}
	s.settle, s.due = settle, time.Time{}
	look()
	s.watcher.release(s, watched)
	s.earlier, s.cost = nil, time.Since(began)
}

// Close ends its watches.
func (s *Settler) Close() { s.Survey(0, func() {}) }

// Watch makes a change in a folder end Pause.
func (s *Settler) Watch(folder string) {
	if _, known := s.folders[folder]; !known && len(s.folders) < maxWatches {
		s.folders[folder] = s.watcher.add(s, folder)
	}
}

// Check returns nil if a file has settled, and else ErrUnsettled or why it cannot be looked at.
func (s *Settler) Check(path string) error {
	_, err := s.check(path, statDataset)
	return err
}

func (s *Settler) check(path string, stat func(string, *unix.Stat_t) error) (stamp, error) {
	now, again := s.seen[path]
	if !again {
		s.Watch(filepath.Dir(path))
		var st unix.Stat_t
		if err := stat(path, &st); err != nil {
			return stamp{}, &fs.PathError{Op: "read", Path: path, Err: err}
		}
		now = s.sight(path, &st, s.earlier[path])
		s.seen[path] = now
	}
	if !now.settled {
		return stamp{}, fmt.Errorf("%s %w", path, ErrUnsettled)
	}
	return now.stamp, nil
}

// sight judges a file by what was seen of it before.
func (s *Settler) sight(path string, st *unix.Stat_t, seen sighting) sighting {
	now := time.Now()
	if seen.stamp != stampOf(st) {
		seen = sighting{stamp: stampOf(st), since: now}
		// Another machine's clock says nothing about a file's age, so there it has to be seen unchanged.
		if age := now.Sub(time.Unix(0, seen.ctime)); age > 0 && st.Mode != 0 && s.isLocal(path, st.Dev) {
			seen.since = now.Add(-age)
		}
	}
	switch due := seen.since.Add(s.settle); {
	case seen.settled:
	case due.After(now):
		s.lookAgain(due)
	case st.Mode&unix.S_IFMT == unix.S_IFREG && s.hasWriter(path, st.Dev):
		s.lookAgain(now.Add(recheckOpen))
	default:
		// A writer may have added its last and closed since the file was looked at.
		var after unix.Stat_t
		seen.settled = st.Mode&unix.S_IFMT != unix.S_IFREG || unix.Stat(path, &after) == nil && stampOf(&after) == seen.stamp
		if !seen.settled {
			s.lookAgain(now)
		}
	}
	return seen
}

func (s *Settler) lookAgain(at time.Time) {
	if s.due.IsZero() || at.Before(s.due) {
		s.due = at
	}
}

// Unsettled reports whether the last survey met a file that had not settled.
func (s *Settler) Unsettled() bool { return !s.due.IsZero() }

// Wake ends Pause. Any goroutine may call it.
func (s *Settler) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Pause waits until another survey is due, and reports false if ctx ended first. The longer a
// survey takes, the rarer they are.
func (s *Settler) Pause(ctx context.Context) bool {
	return s.pause(ctx, min(max(3*s.cost, minRest), rescanEvery), time.Now().Add(s.period()))
}

// period is the time between two surveys that no event asks for.
func (s *Settler) period() time.Duration { return min(max(200*s.cost, rescanEvery), rescanLimit) }

// pause waits for rest, and then for an event, a file that may have settled, or next.
func (s *Settler) pause(ctx context.Context, rest time.Duration, next time.Time) bool {
	if s.Unsettled() && s.due.Before(next) {
		next = s.due
	}
	wait.Sleep(ctx, rest)
	select {
	case <-ctx.Done():
	case <-s.wake:
	case <-time.After(time.Until(next)):
	}
	return ctx.Err() == nil
}
