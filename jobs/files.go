package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"clbatch/internal/fileid"
)

// files is where one job's paths start, where it may read, and which sources it did read.
type files struct {
	dir     string
	realDir string
	roots   []string // real paths; none means anywhere
	sources []string
	missing []string
}

func newFiles(dir string, roots []string) *files {
	f := &files{dir: dir, realDir: realPath(dir)}
	for _, root := range roots {
		f.roots = append(f.roots, realPath(root))
	}
	return f
}

// abs is Join from the job's folder, without system calls.
func (f *files) abs(path string) string {
	if strings.HasPrefix(path, "..") {
		return filepath.Join(f.realDir, path)
	}
	return Join(f.dir, path)
}

// Join makes path absolute and clean. As in a shell, ".." leads to the real parent of a linked dir.
func Join(dir, path string) string {
	switch {
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case strings.HasPrefix(path, ".."):
		dir = realPath(dir)
	}
	return filepath.Join(dir, path)
}

// allow refuses a path outside the roots, in the same words whether or not a file is there.
func (f *files) allow(path string) error {
	if len(f.roots) == 0 {
		return nil
	}
	return f.allowReal(path, realPath(path))
}

func (f *files) allowReal(path, resolved string) error {
	for _, root := range f.roots {
		if _, ok := below(root, resolved); ok {
			return nil
		}
	}
	return fmt.Errorf("%s leads outside the folders that this job may read (watch.dir and watch.read_roots)", path)
}

// open opens a file that allow has let through. A link may have been changed since, so it asks
// Linux where the open file really is.
func (f *files) open(path string) (fileid.File, fileid.ID, error) {
	file, id, err := fileid.Open(path)
	if err != nil || len(f.roots) == 0 {
		return file, id, err
	}
	resolved, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(file.FD))
	if err == nil {
		err = f.allowReal(path, resolved)
	}
	if err != nil {
		file.Close()
	}
	return file, id, err
}

// sourceFiles is files as a source.Files.
type sourceFiles struct{ *files }

func (f sourceFiles) Allow(path string) error                          { return f.allow(path) }
func (f sourceFiles) Open(path string) (fileid.File, fileid.ID, error) { return f.open(path) }
func (sourceFiles) RealPath(path string) string                        { return realPath(path) }

// identify gives the ID of a file that the job may read. A worker reads no file with another ID,
// so the roots hold there too.
func (f *files) identify(path string) (fileid.ID, error) {
	if len(f.roots) == 0 {
		return fileid.Stat(path)
	}
	if err := f.allow(path); err != nil {
		return fileid.ID{}, err
	}
	file, id, err := f.open(path)
	if err == nil {
		file.Close()
	}
	return id, err
}

// below returns path relative to dir, if it is dir or lies under it. Both are clean and absolute.
func below(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return path, false
	}
	return strings.TrimPrefix(rest, "/"), true
}

// realPath follows symbolic links. Unlike filepath.EvalSymlinks it also says where a path that
// does not exist would be.
func realPath(path string) string {
	const mostLinks = 64 // more than Linux follows
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	resolved := "/"
	for links := 0; path != ""; {
		var part string
		part, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, part)
		target, err := os.Readlink(next)
		if err != nil || links == mostLinks {
			resolved = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		path = target + "/" + path
	}
	return resolved
}
