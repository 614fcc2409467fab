// Package fileid tells whether a file is still the one that was seen before, without reading it.
package fileid

import (
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// ID is one version of one file. Ctime is part of it because no program can set it back.
type ID struct {
	Size  int64
	Mtime int64 // nanoseconds since 1970
	Ctime int64
	Inode uint64
}

// ErrNotRegular is returned for folders, pipes and devices, which cannot be read twice alike.
var ErrNotRegular = errors.New("not a regular file")

// Stat identifies the regular file at path, following symbolic links.
func Stat(path string) (ID, error) {
	var st unix.Stat_t
	return identify(path, &st, unix.Stat(path, &st))
}

// Of identifies an open regular file. The path is for messages.
func Of(fd int, path string) (ID, error) {
	var st unix.Stat_t
	return identify(path, &st, unix.Fstat(fd, &st))
}

func identify(path string, st *unix.Stat_t, err error) (ID, error) {
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = ErrNotRegular
	}
	if err != nil {
		return ID{}, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return ID{Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino}, nil
}

// NextLook says until when a look at many files, which began at that time and has just ended, is
// taken to hold. Looking again only then costs a twentieth of the time, however many tasks ask.
func NextLook(began time.Time) time.Time { return began.Add(20 * time.Since(began)) }

// Outwait waits until a further change to the file would give it a new timestamp. File
// systems' clocks move in ticks, so two changes in quick succession can look like one.
func (id ID) Outwait() {
	tick := 10 * time.Millisecond
	if id.Ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if age := time.Since(time.Unix(0, id.Ctime)); age > -tick && age < tick {
		time.Sleep(tick - age)
	}
}
