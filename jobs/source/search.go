package source

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
)

var headerName = regexp.MustCompile(`^(?:"([^"]+)"|<([^>]+)>)`)

// search is how looking for a header ended.
type search struct {
	path    string   // empty if it was not found
	later   []string // the folders after the one that has it
	tried   []string
	refused error // why one of the paths may not be read
}

// find looks for a header of f, given with its quotes or angle brackets.
func (x *Expander) find(f *cFile, header string) search {
	name := bareName(header)
	switch {
	case !x.cpp.can(always): // any file will do; see outline
		return x.look(append([]string{f.dir}, x.folders...), filepath.Clean(name))
	case header[0] == '"' || filepath.IsAbs(name):
		return x.look(append([]string{x.open[len(x.open)-1].dir}, x.folders...), name)
	}
	return x.look(x.folders, name)
}

// findNext goes on from the folder that has f, as __has_include_next does in a header.
func (x *Expander) findNext(f *cFile, header string) search {
	if len(x.open) == 1 || !x.cpp.can(always) || filepath.IsAbs(bareName(header)) {
		return x.find(f, header)
	}
	return x.look(x.open[len(x.open)-1].later, bareName(header))
}

func bareName(header string) string {
	match := headerName.FindStringSubmatch(header)
	return match[1] + match[2]
}

// look tries each folder in turn. It never looks at a path that the job may not read.
func (x *Expander) look(folders []string, name string) (s search) {
	reachable := x.cpp.can(always)
	for i, folder := range folders {
		path, leads := x.join(folder, name)
		s.tried = append(s.tried, path)
		if err := x.files.Allow(path); err != nil {
			s.refused = err
			if reachable && x.files.Allow(filepath.Dir(path)) == nil {
				break // a link: a compiler would take it, and not a later file
			}
			continue
		}
		isFolder, err := x.isFolder(path)
		if leads && (err == nil && !isFolder || reachable && errors.Is(err, fs.ErrPermission)) {
			return search{path: path, later: folders[i+1:]}
		}
	}
	return s
}

// join makes a clean path of one that may have "..", which Linux takes from where a link leads.
// It reports whether the folders before each ".." are there.
func (x *Expander) join(dir, name string) (path string, leads bool) {
	path, leads = dir, true
	if filepath.IsAbs(name) {
		path = "/"
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			path = x.realPath(path)
			if leads && x.files.Allow(path) == nil {
				leads, _ = x.isFolder(path)
			}
		}
		path = filepath.Join(path, part)
	}
	return path, leads
}
