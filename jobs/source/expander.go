package source

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// Expander joins sources and puts included files in place, so that a driver never opens a file and the
// text alone says what is built. One text serves all tasks and drivers: every branch is expanded, and
// what is refused becomes an #error line, which counts only if its branch is taken.
type Expander struct {
	files    Files
	snapshot Snapshot
	folders  []string
	loaded   map[string]*cFile // by real path
	onceIDs  map[*cFile]int
	read     []string
	missing  []string

	cpp        *preprocessor
	outline    outline
	usedMacros bool // the state of some macro decided what is included
	varies     bool // options or defines differ between tasks
	open       []openFile
	includes   int

	macroWords  macroWords
	pieces      vocabulary // of watched words, in all the lines so far
	statement   []string   // the words that a macro call on the current line could take in
	parentheses int        // those open in the statement
	reachWork   int

	text  strings.Builder
	lines int
	spans []Span
}

type openFile struct {
	file  *cFile
	dir   string   // where it was found, which for a link is not where it lies
	later []string // the include folders after the one that has it
}

// NewExpander takes the build options and the #define lines that come before the text.
// Both have Varying for what differs between tasks. It adds to the snapshot, which may be nil.
func NewExpander(f Files, snapshot Snapshot, options, defines string) *Expander {
	if snapshot == nil {
		snapshot = Snapshot{}
	}
	x := &Expander{
		files: f, snapshot: snapshot, loaded: map[string]*cFile{}, onceIDs: map[*cFile]int{},
		cpp: newPreprocessor(parseGiven(options, defines)), outline: newOutline(options, defines),
		varies: strings.Contains(options+defines, Varying), macroWords: macroWords{}, pieces: vocabulary{},
	}
	for _, definition := range x.cpp.given.definitions {
		x.macroWords.add(definition)
		x.pieces.addPieces(words(definition))
	}
	return x
}

// AddFolder adds a folder to look for headers in. A relative name starts at dir.
func (x *Expander) AddFolder(dir, name string) error {
	folder, _ := x.join(dir, name)
	if err := x.files.Allow(folder); err != nil {
		return err
	}
	isFolder, err := x.isFolder(folder)
	if err != nil {
		return err
	}
	if !isFolder {
		return fmt.Errorf("%s is not a folder; a file goes in source", folder)
	}
	x.folders = append(x.folders, folder)
	return nil
}

// AddFile adds a source. A relative name starts at dir.
func (x *Expander) AddFile(dir, name string) error {
	path, _ := x.join(dir, name)
	f, err := x.load(path)
	if err != nil {
		return err
	}
	return x.expand(openFile{file: f, dir: filepath.Dir(path)})
}

// AddCode adds inline code, whose includes start at dir. numbers has the job file's line for each of its own.
func (x *Expander) AddCode(dir, jobFile, code string, numbers []int) error {
	f, err := newCFile(jobFile, dir, code)
	if err != nil {
		return err
	}
	f.numbers = numbers
	return x.expand(openFile{file: f, dir: dir})
}

// Source returns all that was added.
func (x *Expander) Source() Source {
	s := Source{Text: x.text.String(), Spans: x.spans}
	if x.varies {
		s.premises = &premises{given: x.cpp.given, macroWords: x.macroWords, pieces: x.pieces}
		if x.usedMacros {
			s.premises.assumed = x.cpp.assumed
		}
	}
	return s
}

// Paths lists the files that were read from disk, and where included files were looked for and not found anywhere.
func (x *Expander) Paths() (read, missing []string) { return x.read, x.missing }

func (x *Expander) load(path string) (*cFile, error) {
	if err := x.files.Allow(path); err != nil {
		return nil, err
	}
	resolved := x.realPath(path)
	if f := x.loaded[resolved]; f != nil {
		return f, nil
	}
	text, err := x.textOf(path)
	if err != nil {
		return nil, err
	}
	x.loaded[resolved], err = newCFile(path, filepath.Dir(path), text)
	return x.loaded[resolved], err
}

func (x *Expander) addLines(o openFile) error {
	f := o.file
	x.open = append(x.open, o)
	defer func() { x.open = x.open[:len(x.open)-1] }()
	for _, name := range f.headerMacros {
		x.cpp.claim(name) // no driver defines a macro that names a file
	}
	outside, guardLines := len(x.outline.branches), 0
	if x.outline.guarded(f) {
		guardLines = 2 // its #ifndef and #define
	}
	for _, line := range f.lines {
		if line.code != "" && guardLines > 0 {
			guardLines--
		} else {
			x.outline.follow(line, outside)
		}
		if err := x.addLine(f, line); err != nil {
			return err
		}
		if x.text.Len() > maxSourceSize {
			return fmt.Errorf("with its includes, the source is over the limit of %d MiB", maxSourceSize>>20)
		}
		if x.reachWork > maxReachWork {
			return fmt.Errorf("%s:%d: too many macros are used in #if and _Pragma to check them all; use fewer", f.name, f.number(line.first))
		}
	}
	return nil
}

func (x *Expander) addLine(f *cFile, line cLine) error {
	if line.hidesDirective() {
		x.emit(f, line.first, "#error \"compilers differ on whether a directive here is inside a comment or a string; remove it\"\n")
		return nil
	}
	x.pieces.addPieces(words(cmp.Or(line.rest, line.code)))
	switch line.directive {
	case "include":
		return x.include(f, line)
	case "include_next", "import", "embed":
		x.emit(f, line.first, "#error #"+line.directive+" is not supported; use #include\n")
		return nil
	case "if", "elif":
		x.addCondition(f, line)
		return nil
	case "define":
		x.macroWords.add(line.rest)
	case "", "pragma", "line":
		if line.directive == "pragma" && filePragma.MatchString(line.rest) {
			return x.refuse(f, line, "the compiler must not look at files itself; remove the pragma")
		}
		if line.code != "" && x.followPragmaOperators(f, line) {
			x.emit(f, line.first, "#error \"this could make a _Pragma about a file, and the compiler must not look at files itself; remove it\"\n")
			return nil
		}
	}
	if line.once {
		f.marked = x.cpp.or(f.marked, x.cpp.reached)
	}
	x.cpp.follow(line)
	x.emit(f, line.first, line.text)
	return nil
}

// addCondition adds an #if or #elif.
func (x *Expander) addCondition(f *cFile, line cLine) {
	if last := len(x.cpp.conditionals) - 1; line.turns() && last >= 0 {
		x.cpp.reached = x.cpp.conditionals[last].untaken
	}
	test, refusal := x.answerProbes(f, line.rest)
	if refusal != "" {
		test = "1"
	}
	if test != line.rest {
		line.text = "#" + line.directive + " " + test + "\n"
	}
	x.cpp.follow(cLine{directive: line.directive, rest: test})
	x.emit(f, line.first, line.text)
	if refusal != "" {
		x.emitError(f, line, refusal)
	}
}

// refuse puts an #error in place of a directive. The expansion goes on, so it returns nil.
func (x *Expander) refuse(f *cFile, line cLine, why string) error {
	x.emitError(f, line, why)
	return nil
}

func (x *Expander) emitError(f *cFile, line cLine, why string) {
	x.emit(f, line.first, "#error "+strconv.Quote("#"+line.directive+" "+strings.ReplaceAll(line.rest, `"`, "'")+": "+why)+"\n")
}

// emit adds whole lines that stand at or after a line of f.
func (x *Expander) emit(f *cFile, line int, text string) {
	for part := range strings.Lines(text) {
		x.lines++
		if file, number := (Source{Spans: x.spans}).Locate(x.lines); file != f.name || number != f.number(line) {
			x.spans = append(x.spans, Span{x.lines, f.name, f.number(line)})
		}
		x.text.WriteString(part)
		line++
	}
}
