package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"clbatch/jobs/expr"
)

// glob is a pattern for files. As in a shell, wildcards pass over names that start with a dot,
// and ** does not follow links to folders.
type glob struct {
	files   *files
	text    string
	start   string // the folders before the first wildcard, as written: empty, or ending in a slash
	dir     string // start, absolute
	pattern string // the rest
}

func newGlob(f *files, text string) (*glob, error) {
	start, pattern := doublestar.SplitPattern(filepath.Clean(text))
	if pattern == "**" || strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	for part := range strings.SplitSeq(pattern, "/") {
		if !doublestar.ValidatePattern(part) {
			return nil, fmt.Errorf("%q is not a valid glob", text)
		}
	}
	g := &glob{files: f, text: text, dir: f.abs(start), pattern: pattern}
	if start != "." {
		g.start = strings.TrimSuffix(start, "/") + "/"
	}
	return g, nil
}

// Glob returns the files that a pattern matches, starting at dir, as absolute paths in natural order.
func Glob(dir, pattern string) ([]string, error) {
	g, err := newGlob(newFiles(dir, nil), pattern)
	if err != nil {
		return nil, err
	}
	paths, _, err := g.match()
	for i, path := range paths {
		paths[i] = g.files.abs(path)
	}
	return paths, err
}

// value makes an each value of a match. For a job in another folder, the path is made to hold from there.
func (g *glob) value(path string, f *files) expr.Value {
	rest := len(path) - len(g.start)
	if f.dir != g.files.dir && !filepath.IsAbs(path) {
		if moved, err := filepath.Rel(f.realDir, filepath.Join(g.files.realDir, path)); err == nil && strings.HasSuffix(moved, path[len(g.start):]) {
			path = moved
		} else {
			path = g.files.abs(path)
		}
	}
	return expr.Path(path, len(path)-rest)
}

// match returns the matching files in natural order, and again those of them that are symbolic links.
// It asks the file system only for the lists of folders, and about links.
func (g *glob) match() (paths, links []string, err error) {
	if err := g.files.allow(g.dir); err != nil {
		return nil, nil, err
	}
	w := globWalk{glob: g, parts: strings.Split(g.pattern, "/"), visited: map[globVisit]bool{}}
	if err := w.visit(g.start, 0); err != nil {
		return nil, nil, err
	}
	sortInParallel(w.paths, naturalOrder)
	return w.paths, w.links, nil
}

type globWalk struct {
	*glob
	parts        []string
	visited      map[globVisit]bool // two ** can reach a folder in many ways
	paths, links []string
}

type globVisit struct {
	folder string
	part   int
}

func (w *globWalk) visit(folder string, part int) error {
	if w.visited[globVisit{folder, part}] {
		return nil
	}
	w.visited[globVisit{folder, part}] = true
	entries, err := readFolder(w.files.abs(folder))
	if err != nil {
		return err
	}
	pattern := w.parts[part]
	if pattern == "**" {
		err = w.visit(folder, part+1)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		switch name := entries[i].Name(); {
		case name[0] == '.' && !strings.HasPrefix(pattern, "."):
		case pattern == "**" && entries[i].IsDir():
			err = w.visit(folder+name+"/", part)
		case pattern != "**" && doublestar.MatchUnvalidated(pattern, name):
			err = w.take(folder+name, entries[i].Type(), part)
		}
	}
	return err
}

func (w *globWalk) take(path string, kind fs.FileMode, part int) error {
	linked := kind&fs.ModeSymlink != 0
	if linked {
		if err := w.files.allow(w.files.abs(path)); err != nil {
			return err
		}
		kind = 0 // a broken link becomes a task, which fails and says so
		if info, err := os.Stat(w.files.abs(path)); err == nil {
			kind = info.Mode()
		}
	}
	switch last := part == len(w.parts)-1; {
	case !last && kind.IsDir():
		return w.visit(path+"/", part+1)
	case last && kind.IsRegular():
		if w.paths = append(w.paths, path); linked {
			w.links = append(w.links, path)
		}
		if len(w.paths) > MaxTasks {
			return fmt.Errorf("%q matches more files than the limit of %d", w.text, MaxTasks)
		}
	}
	return nil
}

// readFolder lists a folder, unsorted. One that is not there is empty.
func readFolder(path string) ([]fs.DirEntry, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// naturalOrder compares runs of digits by their value, so that f2 comes before f10.
func naturalOrder(a, b string) int {
	common := 0
	for common < len(a) && common < len(b) && a[common] == b[common] {
		common++
	}
	for common > 0 && isDigit(a[common-1]) {
		common--
	}
	x, y := a[common:], b[common:]
	for x != "" && y != "" {
		order := cmp.Compare(x[0], y[0])
		if isDigit(x[0]) && isDigit(y[0]) {
			var m, n string
			m, x = cutNumber(x)
			n, y = cutNumber(y)
			if order = cmp.Compare(len(m), len(n)); order == 0 {
				order = strings.Compare(m, n)
			}
		} else {
			x, y = x[1:], y[1:]
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(a, b))
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutNumber splits off the leading digits, without their leading zeros.
func cutNumber(s string) (digits, rest string) {
	start := 0
	for start < len(s) && s[start] == '0' {
		start++
	}
	end := start
	for end < len(s) && isDigit(s[end]) {
		end++
	}
	return s[start:end], s[end:]
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// FollowGlobs returns the absolute patterns of the globs that the sweep follows.
func (s *Sweep) FollowGlobs() (patterns []string) {
	for _, a := range s.axes {
		if a.follow {
			patterns = append(patterns, filepath.Join(globEscaper.Replace(a.glob.dir), a.glob.pattern))
		}
	}
	return patterns
}
