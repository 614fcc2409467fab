package plan

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"clbatch/jobs"
)

// namesBeforeListing is how many names in one folder are asked about singly. One listing then answers for the rest.
const namesBeforeListing = 8

// linkFinder follows symbolic links, with system calls for each folder and each link but not for
// each file. It remembers what it has seen, so it serves one look at the files. It is safe for concurrent use.
type linkFinder struct {
	mu      sync.Mutex
	folders map[string]*folder // by absolute path
	listed  folderLinks        // the folders that globs have listed already
}

// folderLinks gives the names of the links in some folders, by absolute path.
type folderLinks map[string]map[string]bool

// folder is what is known of the links in one folder.
type folder struct {
	real string // its path, with links followed

	mu     sync.Mutex
	asked  int  // number of names asked about
	listed bool // links is complete
	links  map[string]bool
}

func newLinkFinder() *linkFinder {
	return &linkFinder{folders: map[string]*folder{}, listed: folderLinks{}}
}

// folder takes a clean, absolute path.
func (f *linkFinder) folder(path string) *folder {
	f.mu.Lock()
	known := f.folders[path]
	f.mu.Unlock()
	if known == nil {
		known = &folder{real: f.realPath(path)}
		known.links, known.listed = f.listed[path]
		f.mu.Lock()
		f.folders[path] = known
		f.mu.Unlock()
	}
	return known
}

// realPath is jobs.RealPath for a clean, absolute path.
func (f *linkFinder) realPath(path string) string {
	if path == "/" {
		return path
	}
	parent, name := f.folder(filepath.Dir(path)), filepath.Base(path)
	path = filepath.Join(parent.real, name)
	if _, isLink := parent.target(name); isLink {
		return jobs.RealPath(path)
	}
	return path
}

// target gives the clean, absolute path that a name in the folder points to, if it is a link.
func (d *folder) target(name string) (path string, isLink bool) {
	if !d.mayBeLink(name) {
		return "", false
	}
	link := filepath.Join(d.real, name)
	target, err := os.Readlink(link)
	switch {
	case err != nil:
		return "", false
	case target != filepath.Clean(target):
		return jobs.RealPath(link), true // a ".." in it may follow another link
	case filepath.IsAbs(target):
		return target, true
	}
	return filepath.Join(d.real, target), true
}

func (d *folder) mayBeLink(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asked++
	if !d.listed && d.asked == namesBeforeListing {
		d.links, d.listed = listLinks(d.real)
	}
	return !d.listed || d.links[name]
}

// listLinks gives the names of the links in a folder. One that is not there has none.
func listLinks(path string) (links map[string]bool, complete bool) {
	const entriesAtOnce = 4096
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, errors.Is(err, fs.ErrNotExist)
	}
	defer dir.Close()
	for err == nil {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(entriesAtOnce)
		links = addLinks(links, entries)
	}
	return links, errors.Is(err, io.EOF)
}

// addLinks adds the links among entries to a set, which may be nil.
func addLinks(links map[string]bool, entries []fs.DirEntry) map[string]bool {
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		if links == nil {
			links = map[string]bool{}
		}
		links[entry.Name()] = true
	}
	return links
}
