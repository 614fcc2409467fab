// Package source makes the one text that a driver builds from a job's files, inline code and includes,
// and checks its build options, so that the driver never looks at a file.
package source

import (
	"sort"

	"clbatch/internal/fileid"
)

// The limits on a source. docs/job-files.md lists them.
const (
	maxSourceSize   = 16 << 20
	maxIncludes     = 10_000
	maxIncludeDepth = 64
)

// Files says what a job may read. Paths are absolute.
type Files interface {
	// Allow refuses a path that the job may not read, whether or not a file is there.
	Allow(path string) error
	// Open opens a path that Allow has let through.
	Open(path string) (fileid.File, fileid.ID, error)
	// RealPath follows symbolic links, also in a path that does not exist.
	RealPath(path string) string
}

// Source is a job's OpenCL C: its files and inline code, joined, with every #include expanded.
type Source struct {
	Text  string
	Spans []Span // in order of Start

	premises *premises // nil if all tasks have the same options and defines; only planning needs it
}

// Span says where the lines of Source.Text came from, from line Start until the next span.
type Span struct {
	Start int
	File  string
	Line  int
}

// Locate maps a line of Text, counted from 1, to the user's file and line.
func (s Source) Locate(line int) (string, int) {
	i := sort.Search(len(s.Spans), func(i int) bool { return s.Spans[i].Start > line })
	if i == 0 {
		return "", line
	}
	span := s.Spans[i-1]
	return span.File, span.Line + line - span.Start
}
