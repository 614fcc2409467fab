package jobs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"clbatch/internal/fileid"
)

// Files is where one job's paths start, where it may read, and which sources it did read.
type Files struct {
	Dir     string   // where relative paths start
	RealDir string   // Dir with its links followed
	roots   []string // real paths; none means anywhere
	sources []string
	missing []string
}

// Files returns what the job may read.
func (j *Job) Files() *Files { return j.files }

// NewFiles starts relative paths at dir, and allows only those under roots, if there are any.
func NewFiles(dir string, roots []string) *Files {
	f := &Files{Dir: filepath.Clean(dir), RealDir: RealPath(dir)}
	for _, root := range roots {
		f.roots = append(f.roots, RealPath(root))
	}
	return f
}

// Abs is Join from the job's folder, without system calls.
func (f *Files) Abs(path string) string {
	if strings.HasPrefix(path, "..") {
		return filepath.Join(f.RealDir, path)
	}
	if len(f.Dir) > 1 && path != "." && fs.ValidPath(path) { // nothing to clean
		return f.Dir + "/" + path
	}
	return Join(f.Dir, path)
}

// Join makes path absolute and clean. As in a shell, ".." leads to the real parent of a linked dir.
func Join(dir, path string) string {
	switch {
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case strings.HasPrefix(path, ".."):
		dir = RealPath(dir)
	}
	return filepath.Join(dir, path)
}

// Allow refuses a path outside the roots, in the same words whether or not a file is there.
func (f *Files) Allow(path string) error {
	if len(f.roots) == 0 {
		return nil
	}
	return f.allowReal(path, RealPath(path))
}

func (f *Files) allowReal(path, resolved string) error {
	for _, root := range f.roots {
		if _, ok := Below(root, resolved); ok {
			return nil
		}
	}
	return fmt.Errorf("%s leads outside the folders that this job may read (watch.dir and watch.read_roots)", path)
}

// Open opens a file that allow has let through. A link may have been changed since, so it asks
// Linux where the open file really is.
func (f *Files) Open(path string) (fileid.File, fileid.ID, error) {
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

// RealPath implements source.Files.
func (*Files) RealPath(path string) string { return RealPath(path) }

// Identify gives the ID of a file that the job may read. A worker reads no file with another ID,
// so the roots hold there too.
func (f *Files) Identify(path string) (fileid.ID, error) {
	if len(f.roots) == 0 {
		return fileid.Stat(path)
	}
	if err := f.Allow(path); err != nil {
		return fileid.ID{}, err
	}
	file, id, err := f.Open(path)
	if err == nil {
		file.Close()
	}
	return id, err
}

// Below returns path relative to dir, if it is dir or lies under it. Both are clean and absolute.
func Below(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return path, false
	}
	return strings.TrimPrefix(rest, "/"), true
}

// RealPath follows symbolic links. Unlike filepath.EvalSymlinks it also says where a path that
// does not exist would be.
func RealPath(path string) string {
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
