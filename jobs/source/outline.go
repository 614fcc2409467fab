package source

import (
	"regexp"
	"slices"
	"strings"
)

// outline is a reading of the source that evaluates no condition. It settles the text where a compiler
// would not mind: what stands in a branch that is not taken, and which idle copy of a header is left
// out. The text is part of every task's key, so a change to these rules runs users' work again.
type outline struct {
	given    map[string]string // macros from defines and options; empty if they vary
	defined  map[string]string // macros from the source; empty if defined in several ways
	included []*cFile          // guarded files that seem to have been included by this point
	branches []int             // the length of included where each open #if began
}

// undefined is the value of a macro after an #undef that is sure to happen.
const undefined = "\n"

var defineOption = regexp.MustCompile(`(?:^|\s)-D\s*(\w+)=(\S+)`)

func newOutline(options, defines string) outline {
	o := outline{given: map[string]string{}, defined: map[string]string{}}
	if !strings.Contains(options, Varying) {
		for _, match := range defineOption.FindAllStringSubmatch(options, -1) {
			o.given[match[1]] = match[2]
		}
	}
	for line := range strings.Lines(defines) {
		name, value, _ := strings.Cut(strings.TrimPrefix(line, "#define "), " ")
		if strings.Contains(value, Varying) {
			value = ""
		}
		o.given[name] = strings.TrimSuffix(value, "\n")
	}
	return o
}

// guarded reports whether f's include guard seems to be set by f alone.
func (o *outline) guarded(f *cFile) bool {
	_, given := o.given[f.guard]
	_, defined := o.defined[f.guard]
	return f.guard != "" && !given && !defined
}

// repeats notes that f is included, and reports whether a compiler seems sure to skip it.
func (o *outline) repeats(f *cFile) bool {
	if !f.once && !o.guarded(f) {
		return false
	}
	if slices.Contains(o.included, f) {
		return true
	}
	o.included = append(o.included, f)
	return false
}

// header returns what the text after #include seems to stand for.
func (o *outline) header(text string) string {
	if value, ok := o.given[text]; ok {
		return value
	}
	if value, ok := o.defined[text]; ok {
		return value
	}
	return text
}

// follow keeps track of branches and macros. The first outside branches belong to other files.
func (o *outline) follow(line cLine, outside int) {
	switch last := len(o.branches) - 1; {
	case line.opens():
		o.branches = append(o.branches, len(o.included))
	case line.turns() && last >= outside:
		o.included = o.included[:o.branches[last]]
	case line.directive == "endif" && last >= outside:
		o.included = o.included[:o.branches[last]]
		o.branches = o.branches[:last]
	case line.directive == "define":
		name, value := splitMacro(line.rest)
		if before, ok := o.defined[name]; ok && before != value && before != undefined {
			value = ""
		}
		o.defined[name] = value
	case line.directive == "undef" && len(o.branches) == 0:
		o.defined[line.rest] = undefined
	case line.directive == "undef":
		o.defined[line.rest] = ""
	}
}
