package jobs

import "sort"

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
