package source

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Besides #include, a few operators and pragmas make a compiler look at a file. This file keeps them from it.

// maxReachWork bounds the search for them among macros, in words visited.
const maxReachWork = 10_000_000

var (
	probeOperators = []string{"__has_include", "__has_include_next", "__has_embed"}
	hasInclude     = regexp.MustCompile(`\b__has_include(_next)?\s*\(\s*("[^"]+"|<[^>]+>|\w+)\s*\)`)
	definedTest    = regexp.MustCompile(`\bdefined[\s(]*\w+`)
	filePragma     = regexp.MustCompile(`^((GCC|clang)\s+(dependency|module)|include_alias)\b`)
)

// watched has the words that this file looks for, to tell quickly whether another is a piece of one.
const watched = "__has_include_next __has_embed _Pragma GCC clang dependency module include_alias push_macro pop_macro once ##"

func (v vocabulary) probes() bool { return v.spells(probeOperators...) }

func (v vocabulary) makesFilePragma() bool {
	return v.spells("_Pragma") && (v.spells("include_alias") || v.spells("GCC", "clang") && v.spells("dependency", "module"))
}

// addPieces keeps the words that could be part of a pragma, or be pasted into a probe.
func (v vocabulary) addPieces(list []string) {
	for _, word := range list {
		if !v[word] && strings.Contains(watched, word) && !slices.Contains(probeOperators, word) {
			v[word] = true
		}
	}
}

func (x *Expander) reach(start []string) vocabulary {
	reached, work := x.macroWords.reach(start)
	x.reachWork += work
	return reached
}

// answerProbes puts 1 or 0 for each __has_include in a condition. It says why if a probe is left.
func (x *Expander) answerProbes(f *cFile, test string) (answered, refusal string) {
	answered = hasInclude.ReplaceAllStringFunc(test, func(call string) string {
		match := hasInclude.FindStringSubmatch(call)
		header, sure := x.cpp.header(match[2])
		if header != match[2] {
			x.usedMacros = true
		}
		if !sure {
			refusal = macroRule
			return call
		}
		find := x.find
		if match[1] != "" {
			find = x.findNext
		}
		if find(f, header).path == "" {
			return "0"
		}
		return "1"
	})
	reached := x.reach(words(definedTest.ReplaceAllString(answered, "")))
	if refusal == "" && (reached.probes() || reached.makesFilePragma()) {
		refusal = `the compiler must not look for files itself; use only __has_include, and write it in the #if, not in a macro`
	}
	return answered, refusal
}

// followPragmaOperators takes a line of code, and reports whether it could make a pragma about a file.
// Macros are not replaced, so what a _Pragma could do to macros or to f becomes unknown.
func (x *Expander) followPragmaOperators(f *cFile, line cLine) (makesFilePragma bool) {
	if x.parentheses <= 0 && !strings.HasPrefix(line.code, "(") {
		x.statement = nil
		x.parentheses = 0
	}
	x.parentheses += strings.Count(line.code, "(") - strings.Count(line.code, ")")
	x.statement = append(x.statement, words(line.code)...)
	if !x.pieces.makesFilePragma() && (!x.pieces.spells("_Pragma") || !x.pieces.spells("push_macro", "pop_macro", "once")) {
		return false
	}
	reached := x.reach(x.statement)
	if !reached.spells("_Pragma") {
		return false
	}
	if reached.spells("once") {
		f.marked = x.cpp.or(f.marked, x.cpp.and(x.cpp.reached, x.cpp.unknown()))
	}
	if reached.spells("push_macro", "pop_macro") {
		for _, name := range slices.Sorted(maps.Keys(reached)) {
			x.cpp.loseStack(name)
			if reached.spells("pop_macro") {
				x.cpp.set(name, x.cpp.anything()...)
			}
		}
	}
	return reached.makesFilePragma()
}
