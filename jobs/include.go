package jobs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clbatch/internal/strict"
)

// expander joins sources and puts included files in place, so that a driver never opens a file and the
// text alone says what is built. It does not evaluate #if: every branch is expanded, and what would
// stop a compiler becomes an #error line, which counts only if its branch is taken.
type expander struct {
	files   *files
	folders []string
	given   map[string]string // macros from defines and options
	defined map[string]string // macros from the source; empty if defined in several ways
	loaded  map[string]*cFile // by real path
	onceIDs map[*cFile]int

	open     []*cFile
	included []*cFile // guarded files that are sure to have been included by this point
	branches []int    // the length of included where each open #if began
	includes int

	text  strings.Builder
	lines int
	spans []Span
}

var (
	headerName = regexp.MustCompile(`^(?:"([^"]+)"|<([^>]+)>)`)
	hasInclude = regexp.MustCompile(`__has_include(?:_next)?\s*\(\s*("[^"]+"|<[^>]+>)\s*\)`)
)

func newExpander(f *files, macros map[string]string) *expander {
	return &expander{files: f, given: macros, defined: map[string]string{}, loaded: map[string]*cFile{}, onceIDs: map[*cFile]int{}}
}

func (x *expander) addCode(jobFile, code string, numbers []int) error {
	f, err := newCFile(jobFile, x.files.dir, code)
	if err != nil {
		return err
	}
	f.numbers = numbers
	return x.expand(f)
}

func (x *expander) addFile(path string) error {
	f, err := x.load(path)
	if err != nil {
		return err
	}
	return x.expand(f)
}

func (x *expander) load(path string) (*cFile, error) {
	if err := x.files.allow(path); err != nil {
		return nil, err
	}
	resolved := realPath(path)
	if f := x.loaded[resolved]; f != nil {
		return f, nil
	}
	text, err := strict.ReadWith(x.files.open, path, maxSourceSize)
	if err != nil {
		return nil, err
	}
	x.files.sources = append(x.files.sources, path)
	x.loaded[resolved], err = newCFile(path, filepath.Dir(path), string(text))
	return x.loaded[resolved], err
}

// emit adds whole lines that stand at or after a line of f.
func (x *expander) emit(f *cFile, line int, text string) {
	for part := range strings.Lines(text) {
		x.lines++
		if file, number := (Source{Spans: x.spans}).Locate(x.lines); file != f.name || number != f.number(line) {
			x.spans = append(x.spans, Span{x.lines, f.name, f.number(line)})
		}
		x.text.WriteString(part)
		line++
	}
}

// guarded reports whether f's include guard can be trusted to have been set by f alone.
func (x *expander) guarded(f *cFile) bool {
	_, given := x.given[f.guard]
	_, defined := x.defined[f.guard]
	return f.guard != "" && !given && !defined
}

func (x *expander) expand(f *cFile) error {
	guarded := x.guarded(f)
	if f.once || guarded {
		// Leaving out what the compiler would skip ends cycles, and keeps the text from doubling at each level.
		if slices.Contains(x.included, f) {
			return nil
		}
		x.included = append(x.included, f)
	}
	if len(x.open) == maxIncludeDepth {
		return fmt.Errorf("%s: includes are nested over the limit of %d", f.name, maxIncludeDepth)
	}
	x.open = append(x.open, f)
	defer func() { x.open = x.open[:len(x.open)-1] }()
	if f.once {
		x.onceIDs[f] = cmp.Or(x.onceIDs[f], len(x.onceIDs)+1)
		x.emit(f, 0, fmt.Sprintf("#ifndef CLBATCH_ONCE_%d\n#define CLBATCH_ONCE_%[1]d\n", x.onceIDs[f]))
		defer x.emit(f, f.lines[len(f.lines)-1].first, "#endif\n")
	}
	outside, guardLines := len(x.branches), 0
	if guarded {
		guardLines = 2 // its #ifndef and #define
	}
	for _, line := range f.lines {
		if !line.blank && guardLines > 0 {
			guardLines--
			line.directive = ""
		}
		x.follow(line, outside)
		if err := x.line(f, line); err != nil {
			return err
		}
		if x.text.Len() > maxSourceSize {
			return fmt.Errorf("with its includes, the source is over the limit of %d MiB", maxSourceSize>>20)
		}
	}
	return nil
}

// follow keeps track of branches and macros. The first outside branches belong to other files.
func (x *expander) follow(line cLine, outside int) {
	switch last := len(x.branches) - 1; {
	case line.opens():
		x.branches = append(x.branches, len(x.included))
	case line.turns() && last >= outside:
		x.included = x.included[:x.branches[last]]
	case line.directive == "endif" && last >= outside:
		x.included, x.branches = x.included[:x.branches[last]], x.branches[:last]
	case line.directive == "define":
		name, value := splitMacro(line.rest)
		if before, ok := x.defined[name]; ok && before != value && before != undefined {
			value = ""
		}
		x.defined[name] = value
	case line.directive == "undef" && len(x.branches) == 0:
		x.defined[line.rest] = undefined
	case line.directive == "undef":
		x.defined[line.rest] = ""
	}
}

// undefined is the value of a macro after an #undef that is sure to happen.
const undefined = "\n"

func (x *expander) line(f *cFile, line cLine) error {
	switch line.directive {
	case "include":
		return x.include(f, line)
	case "include_next", "import", "embed":
		x.emit(f, line.first, "#error #"+line.directive+" is not supported; use #include\n")
		return nil
	case "if", "elif":
		if hasInclude.MatchString(line.rest) {
			line.text = "#" + line.directive + " " + hasInclude.ReplaceAllStringFunc(line.rest, func(call string) string {
				if found, _, _ := x.find(f, hasInclude.FindStringSubmatch(call)[1]); found != "" {
					return "1"
				}
				return "0"
			}) + "\n"
		}
	}
	x.emit(f, line.first, line.text)
	return nil
}

func (x *expander) include(f *cFile, line cLine) error {
	place := f.name + ":" + strconv.Itoa(f.number(line.first))
	if x.includes++; x.includes > maxIncludes {
		return fmt.Errorf("%s: more includes than the limit of %d", place, maxIncludes)
	}
	refuse := func(why string) error {
		x.emit(f, line.first, "#error "+strconv.Quote("#include "+strings.ReplaceAll(line.rest, `"`, "'")+": "+why)+"\n")
		return nil
	}
	header := line.rest
	if value, ok := x.given[header]; ok {
		header = value
	} else if value, ok := x.defined[header]; ok {
		header = value
	}
	if !headerName.MatchString(header) {
		return refuse("a macro that names a file must be defined once, as a quoted name, alike for all tasks")
	}
	path, tried, err := x.find(f, header)
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	if path == "" {
		if header[0] == '<' && len(x.branches) > 0 {
			tried = nil // a host's header in a branch for the host: nobody should wait for it
		}
		for _, missing := range tried {
			if !slices.Contains(x.files.missing, missing) {
				x.files.missing = append(x.files.missing, missing)
			}
		}
		return refuse("file not found; add its folder to the job's include")
	}
	next, err := x.load(path)
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	// A file may include itself once, to be built again with other macros.
	if first := slices.Index(x.open, next); first >= 0 && slices.Contains(x.open[first+1:], next) {
		return refuse("the file includes itself; give it an include guard")
	}
	return x.expand(next)
}

// find looks for a header, given with its quotes or angle brackets. It never looks outside the roots.
func (x *expander) find(f *cFile, header string) (found string, tried []string, refused error) {
	match := headerName.FindStringSubmatch(header)
	for _, folder := range append([]string{f.dir}, x.folders...) {
		path := Join(folder, match[1]+match[2])
		if err := x.files.allow(path); err != nil {
			refused = err
		} else if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path, nil, nil
		}
		tried = append(tried, path)
	}
	return "", tried, refused
}
