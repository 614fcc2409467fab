package inbox

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clbatch/internal/fileid"
)

func (s *Settler) isLocal(path string, device uint64) bool {
	local, known := s.local[device]
	if !known {
		var st unix.Statfs_t
		if unix.Statfs(path, &st) != nil {
			return false
		}
		local = fileid.SystemOf(&st) != fileid.Other
		s.local[device] = local
	}
	return local
}

// hasWriter reports whether a process on this machine has the file open for writing. A lease tells
// for certain, but needs a local disk, and the file's owner or CAP_LEASE. The other two ways each see a part.
func (s *Settler) hasWriter(path string, device uint64) bool {
	if s.isLocal(path, device) {
		if open, known := askLease(path); known {
			return open
		}
	}
	return s.watcher.sawWriter(s.folders[filepath.Dir(path)], filepath.Base(path)) || s.watcher.processes.write(path)
}

func askLease(path string) (open, known bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		// Samba and the NFS server hold a write lease for a client that is caching its writes.
		return true, errors.Is(err, unix.EWOULDBLOCK)
	}
	defer unix.Close(fd)
	return fileid.File{FD: fd}.HasWriter()
}

// processes knows which files are open for writing in the processes that /proc lets us look into.
type processes struct {
	mu      sync.Mutex
	paths   map[string]bool
	expires time.Time
}

func (p *processes) write(path string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if began := time.Now(); began.After(p.expires) {
		p.paths = map[string]bool{}
		links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
		for _, link := range links {
			// The link's own mode tells how the file was opened.
			if info, err := os.Lstat(link); err == nil && info.Mode()&0o200 != 0 {
				target, _ := os.Readlink(link)
				p.paths[target] = true
			}
		}
		p.expires = time.Now().Add(4 * time.Since(began))
	}
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && p.paths[resolved]
}
