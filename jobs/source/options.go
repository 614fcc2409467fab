package source

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
)

// Varying stands for a part of the options or of a macro's value that differs between tasks.
const Varying = "\x00"

var (
	includeOption = regexp.MustCompile(`(?:^|\s)-I\s*("[^"]*"|'[^']*'|\S+)`)

	// Compilers have too many options that read files to list them, so the harmless ones are listed.
	harmlessOption = regexp.MustCompile(`^-([DU][A-Za-z_].*|(cl|nv|ffp)-[\w.=+,-]+|w|g|O\w*|W[\w=-]+|[fm][\w-]+)$`)
	readingOption  = regexp.MustCompile(`^-(fprofile|fmodule|fplugin|fauto-profile|mllvm|mlink|main-file)`)
)

// CutFolders takes the -I options out, as the compiler never sees them.
func CutFolders(options string) (folders []string, rest string) {
	for _, match := range includeOption.FindAllStringSubmatch(options, -1) {
		folders = append(folders, strings.Trim(match[1], `"'`))
	}
	return folders, strings.TrimSpace(includeOption.ReplaceAllString(options, ""))
}

// splitOptions gives each option as one word: -D N=1 becomes -DN=1.
func splitOptions(options string) (list []string) {
	for word := range strings.FieldsSeq(options) {
		if last := len(list) - 1; last >= 0 && (list[last] == "-D" || list[last] == "-U") {
			list[last] += word
		} else {
			list = append(list, word)
		}
	}
	return list
}

// CheckOptions refuses the options that could make a compiler read a file.
func CheckOptions(options string) error {
	for _, word := range splitOptions(options) {
		if strings.Count(word, `"`)%2 != 0 || strings.ContainsRune(word, 0) {
			return fmt.Errorf("drivers split %q in different ways; put it in defines", options)
		}
		if !harmlessOption.MatchString(word) || readingOption.MatchString(word) {
			return fmt.Errorf("%q is refused, as the compiler must not read files itself; use source, include or #include "+
				"(allowed: -D, -U, -cl-…, -nv-…, -w, -W…, -g, -O…, and -f… and -m… switches)", word)
		}
	}
	return nil
}

// CheckMacro keeps a macro's value on its own line, so that it cannot add or hide code.
func CheckMacro(value string) error {
	_, _, ending := logicalLine(value + "\n")
	if ending != "" || strings.ContainsAny(value, "\n\r\x00") {
		return fmt.Errorf("%q does not stay on one line; put longer macros in the source", value)
	}
	return nil
}

// given is the macros that a build starts with.
type given struct {
	macros      map[string]macro // those of -U too
	definitions map[string]string
	namesVary   bool // a task may set others
}

// parseGiven reads options from left to right, and then #define lines, as a compiler does.
func parseGiven(options, defines string) given {
	g := given{macros: map[string]macro{}, definitions: map[string]string{}}
	for _, option := range splitOptions(options) {
		head, value, hasValue := strings.Cut(option, "=")
		if !hasValue {
			value = "1"
		}
		switch {
		case strings.Contains(head, Varying):
			g.namesVary = true
		case strings.HasPrefix(head, "-D"):
			g.define(head[2:] + " " + value)
		case strings.HasPrefix(head, "-U"):
			g.macros[head[2:]] = macro{}
			delete(g.definitions, head[2:])
		}
	}
	for line := range strings.Lines(defines) {
		g.define(strings.TrimPrefix(line, "#define "))
	}
	return g
}

func (g given) define(text string) {
	_, code, _ := logicalLine(text)
	name, m := parseDefinition(code)
	g.macros[name] = m
	g.definitions[name] = code
}

// premises is what the expansion of a source took for granted about every task's macros.
type premises struct {
	given      given
	assumed    map[string]macro // the state before the first line, if an include depends on any macro
	macroWords macroWords
	pieces     vocabulary
}

// CheckTask refuses a task's options and #define lines if the text does not hold for them,
// or if they could make the compiler look at a file.
func (s Source) CheckTask(options, defines string) error {
	if err := CheckOptions(options); err != nil {
		return fmt.Errorf("options: %w", err)
	}
	if s.premises == nil {
		return nil
	}
	task := parseGiven(options, defines)
	var own []string // the words that only this task has
	for name, m := range task.macros {
		if assumed, ok := s.premises.assumed[name]; ok && assumed != m && (!assumed.opaque || !m.defined) {
			return fmt.Errorf("options: the macro %s can decide what is included, so it must be alike for all tasks; give each value a job of its own", name)
		}
		if definition := task.definitions[name]; definition != s.premises.given.definitions[name] {
			own = append(own, words(strings.TrimPrefix(definition, name))...)
		}
	}
	if s.premises.looksAtFiles(own) {
		return fmt.Errorf(`defines and options must not make the compiler look for files; write __has_include("name") in the source's #if`)
	}
	return nil
}

func (p *premises) looksAtFiles(own []string) bool {
	reached, _ := p.macroWords.reach(own)
	if reached.probes() || reached.makesFilePragma() {
		return true
	}
	for word := range reached {
		if !p.pieces[word] && strings.Contains(watched, word) {
			maps.Copy(reached, p.pieces)
			return reached.probes() && !p.pieces.probes() || reached.makesFilePragma() && !p.pieces.makesFilePragma()
		}
	}
	return false
}
