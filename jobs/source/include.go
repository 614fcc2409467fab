package source

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

const macroRule = "a macro that names a file must be defined once, as a quoted name, alike for all tasks"

// include puts a file in place of an #include line.
func (x *Expander) include(f *cFile, line cLine) error {
	place := f.name + ":" + strconv.Itoa(f.number(line.first))
	x.includes++
	if x.includes > maxIncludes {
		return fmt.Errorf("%s: more includes than the limit of %d", place, maxIncludes)
	}
	header := x.header(f, line)
	if !headerName.MatchString(header) {
		return x.refuse(f, line, macroRule)
	}
	found := x.find(f, header)
	if found.refused != nil {
		return fmt.Errorf("%s: %w", place, found.refused)
	}
	if found.path == "" {
		return x.refuseMissing(f, line, header, found.tried)
	}
	next, err := x.load(found.path)
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	switch {
	case x.timesOpen(next) == 2: // a file may include itself once, to be built again with other macros
		return x.refuse(f, line, "the file includes itself; give it an include guard")
	case !next.balanced:
		return x.refuse(f, line, "the file's #if and #endif lines do not pair up; close each #if in the file that opens it")
	}
	return x.expand(openFile{next, filepath.Dir(found.path), found.later})
}

// header returns the header name that an #include line stands for, if there is one.
func (x *Expander) header(f *cFile, line cLine) string {
	if headerName.MatchString(line.rest) {
		return line.rest
	}
	x.usedMacros = true
	seeming := x.outline.header(line.rest)
	if !x.cpp.can(always) || !x.cpp.alwaysReached() && !headerName.MatchString(seeming) {
		return seeming // perhaps no build gets here; see outline
	}
	header, sure := x.cpp.header(line.rest)
	if header != "" && !sure {
		x.emit(f, line.first, "#ifndef "+line.rest+"\n")
		x.emitError(f, line, "the macro is not defined here; define it as a quoted name")
		x.emit(f, line.first, "#endif\n")
	}
	return header
}

func (x *Expander) refuseMissing(f *cFile, line cLine, header string, tried []string) error {
	if header[0] == '<' {
		if x.find(f, `"`+bareName(header)+`"`).path != "" {
			return x.refuse(f, line, "a name in <> is looked for only in the job's include folders; put it in quotes, or add its folder to include")
		}
		if len(x.outline.branches) > 0 {
			tried = nil // a host's header in a branch for the host: nobody should wait for it
		}
	}
	for _, missing := range tried {
		if !slices.Contains(x.missing, missing) {
			x.missing = append(x.missing, missing)
		}
	}
	return x.refuse(f, line, "file not found; add its folder to the job's include")
}

func (x *Expander) timesOpen(f *cFile) (times int) {
	for _, o := range x.open {
		if o.file == f {
			times++
		}
	}
	return times
}

// expand adds a file, unless a compiler is sure to skip it.
func (x *Expander) expand(o openFile) error {
	f := o.file
	guarded := never
	if f.guard != "" {
		x.cpp.claim(f.guard)
		guarded = x.cpp.isDefined(f.guard)
	}
	// Leaving out what the compiler would skip ends cycles, and keeps the text from doubling at each level.
	if x.outline.repeats(f) && x.cpp.must(x.cpp.or(guarded, f.marked)) {
		x.usedMacros = true
		return nil
	}
	if len(x.open) == maxIncludeDepth {
		return fmt.Errorf("%s: includes are nested over the limit of %d", f.name, maxIncludeDepth)
	}
	// One text has no #pragma once, so a guard of ours stands in. It must skip just what the pragma would.
	differs := x.cpp.or(x.cpp.unless(f.wrapped, f.marked), x.cpp.unless(f.marked, f.wrapped))
	alike := !x.cpp.can(x.cpp.unless(differs, guarded))
	if x.cpp.gaveUp() {
		alike = f.wrapped == never && f.marked == never || f.plainOnce()
	}
	switch {
	case alike && f.once:
		return x.addWrapped(o)
	case alike || !x.cpp.can(f.marked):
		return x.addLines(o)
	}
	x.emit(f, 0, "#error \"this file is included again, and its #pragma once is under an #if or in a _Pragma; give it an include guard instead\"\n")
	return nil
}

// addWrapped adds a file that has #pragma once.
func (x *Expander) addWrapped(o openFile) error {
	f := o.file
	x.onceIDs[f] = cmp.Or(x.onceIDs[f], len(x.onceIDs)+1)
	x.emit(f, 0, fmt.Sprintf("#ifndef CLBATCH_ONCE_%d\n#define CLBATCH_ONCE_%[1]d\n", x.onceIDs[f]))
	x.cpp.open()
	x.cpp.enter(x.cpp.unless(always, f.wrapped))
	f.wrapped = x.cpp.or(f.wrapped, x.cpp.reached)
	err := x.addLines(o)
	x.cpp.close()
	x.emit(f, f.lines[len(f.lines)-1].first, "#endif\n")
	return err
}
