package source

import (
	"regexp"
	"slices"
	"strings"
)

// macro is what a name stands for. The zero value is a name that is not defined.
type macro struct {
	defined bool
	opaque  bool   // it takes arguments, or its body is the driver's or differs between tasks
	body    string // empty if opaque
}

// alternative is what a name stands for in some builds.
type alternative struct {
	macro
	when formula
}

// pushed is what one #pragma push_macro saved.
type pushed struct {
	alternatives []alternative
	when         formula
}

// conditional is an open #if.
type conditional struct {
	outside formula // when the #if is reached
	untaken formula // when none of its branches so far is taken
}

// preprocessor follows macros and conditionals for every driver and task at once.
type preprocessor struct {
	*logic
	given      given
	builds     formula            // which builds there can be
	predefined map[string]formula // when a name is defined by the driver, or by options whose names vary
	assumed    map[string]macro   // the names whose state before the first line was used as known

	reached      formula // when the current line is reached
	conditionals []conditional
	macros       map[string][]alternative
	stacks       map[string][]pushed
}

var (
	// A driver may define the names that C reserves, those in lower case (a built-in function may be
	// a macro), OpenCL C's constants and extensions, and PoCL's own.
	reservedName = regexp.MustCompile(`^[_a-z]`)
	standardName = regexp.MustCompile(`^((cl|__opencl_c|CLK?|FLT|DBL|HALF|FP|M|ATOMIC|HUGE|POCL|LLVM|CLANG|IMG)_|` +
		`(NULL|NAN|INFINITY|MAXFLOAT|CHAR_BIT|MAX_WORK_DIM|[SU]?(CHAR|SHRT|INT|LONG)_(MAX|MIN))$)`)
	headerWord = regexp.MustCompile(`(?i)_(h|hpp|cl|clh|header|inc|included?)(_|$)`)

	stackPragma = regexp.MustCompile(`^(push|pop)_macro\s*\(\s*"(\w+)"`)
)

func newPreprocessor(g given) *preprocessor {
	driver := []alternative{{macro{defined: true, opaque: true}, always}}
	return &preprocessor{
		logic: newLogic(), given: g, assumed: map[string]macro{}, builds: always, reached: always,
		predefined: map[string]formula{},
		macros:     map[string][]alternative{"__OPENCL_VERSION__": driver}, stacks: map[string][]pushed{},
	}
}

// can reports whether f holds in some build that reaches the current line.
func (p *preprocessor) can(f formula) bool { return p.possible(p.and(p.and(p.builds, p.reached), f)) }

// must reports whether f holds in every build that reaches the current line.
func (p *preprocessor) must(f formula) bool { return !p.can(p.unless(always, f)) }

// alwaysReached reports whether every build reaches the current line.
func (p *preprocessor) alwaysReached() bool { return !p.possible(p.unless(p.builds, p.reached)) }

func (p *preprocessor) lookup(name string) []alternative {
	if p.macros[name] != nil {
		return p.macros[name]
	}
	m, isGiven := p.given.macros[name]
	if !isGiven && (p.given.namesVary || reservedName.MatchString(name) || standardName.MatchString(name)) {
		p.macros[name] = p.anything()
		p.predefined[name] = p.isDefined(name)
	} else {
		p.macros[name] = []alternative{{m, always}}
		p.assumed[name] = m
	}
	return p.macros[name]
}

// claim rules out that the driver defines a name, since the source uses it as an include guard or
// to name a file. A file that only stands in for M_PI looks guarded too, so such a name stays open.
func (p *preprocessor) claim(name string) {
	p.lookup(name)
	if when, ok := p.predefined[name]; ok && (!standardName.MatchString(name) || headerWord.MatchString(name)) {
		p.builds = p.unless(p.builds, when)
		p.assumed[name] = macro{}
		delete(p.predefined, name)
	}
}

func (p *preprocessor) anything() []alternative {
	defined := p.unknown()
	return []alternative{{macro{defined: true, opaque: true}, defined}, {macro{}, p.unless(always, defined)}}
}

// isDefined says when a name is a macro.
func (p *preprocessor) isDefined(name string) formula {
	when := never
	for _, a := range p.lookup(name) {
		if a.defined {
			when = p.or(when, a.when)
		}
	}
	return when
}

// set changes a name in the builds that reach the current line.
func (p *preprocessor) set(name string, to ...alternative) {
	if p.gaveUp() {
		return
	}
	var merged []alternative
	add := func(m macro, when formula) {
		if i := slices.IndexFunc(merged, func(a alternative) bool { return a.macro == m }); i >= 0 {
			merged[i].when = p.or(merged[i].when, when)
		} else if when != never {
			merged = append(merged, alternative{m, when})
		}
	}
	if p.reached != always {
		for _, a := range p.lookup(name) {
			add(a.macro, p.unless(a.when, p.reached))
		}
	}
	for _, a := range to {
		add(a.macro, p.and(a.when, p.reached))
	}
	p.macros[name] = merged
}

// follow takes the effect of one line.
func (p *preprocessor) follow(line cLine) {
	switch last := len(p.conditionals) - 1; {
	case line.opens():
		p.open()
		p.enter(p.test(line))
	case line.turns() && last >= 0:
		p.reached = p.conditionals[last].untaken
		p.enter(p.test(line))
	case line.directive == "endif" && last >= 0:
		p.close()
	case line.directive == "define":
		name, m := parseDefinition(line.rest)
		p.set(name, alternative{m, always})
	case line.directive == "undef":
		p.set(firstWord(line.rest), alternative{macro{}, always})
	case line.directive == "pragma" && p.can(always):
		if match := stackPragma.FindStringSubmatch(line.rest); match != nil && match[1] == "push" {
			p.stacks[match[2]] = append(p.stacks[match[2]], pushed{p.lookup(match[2]), p.reached})
		} else if match != nil {
			p.pop(match[2])
		}
	}
}

func (p *preprocessor) open() {
	p.conditionals = append(p.conditionals, conditional{p.reached, p.reached})
}

// enter begins a branch of the innermost conditional.
func (p *preprocessor) enter(test formula) {
	c := &p.conditionals[len(p.conditionals)-1]
	p.reached = p.and(c.untaken, test)
	c.untaken = p.unless(c.untaken, test)
}

func (p *preprocessor) close() {
	if last := len(p.conditionals) - 1; last >= 0 {
		p.reached = p.conditionals[last].outside
		p.conditionals = p.conditionals[:last]
	}
}

func (p *preprocessor) pop(name string) {
	stack := p.stacks[name]
	switch last := len(stack) - 1; {
	case last < 0:
	case stack[last].when == p.reached:
		p.set(name, stack[last].alternatives...)
		p.stacks[name] = stack[:last]
	default:
		p.set(name, p.anything()...)
		p.loseStack(name)
	}
}

// loseStack leaves an entry that no pop matches, as the stack's depth now differs between builds.
func (p *preprocessor) loseStack(name string) { p.stacks[name] = []pushed{{when: never}} }

// header returns the one header name that text stands for at the current line, or "".
// In some builds the macro may also be not defined at all: then sure is false.
func (p *preprocessor) header(text string) (header string, sure bool) {
	sure = true
	for depth := 0; !headerName.MatchString(text); depth++ {
		if text == "" || text != firstWord(text) || depth == maxIncludeDepth || p.gaveUp() {
			return "", false
		}
		bodies := slices.DeleteFunc(slices.Clone(p.lookup(text)), func(a alternative) bool { return !a.defined || !p.can(a.when) })
		if len(bodies) != 1 {
			return "", false
		}
		if !p.must(bodies[0].when) {
			if depth > 0 {
				return "", false
			}
			sure = false
		}
		text = bodies[0].body
		if strings.HasPrefix(text, "<") && slices.ContainsFunc(words(text), p.isJobsMacro) {
			return "", false // a compiler would replace the word
		}
	}
	return text, sure
}

func (p *preprocessor) isJobsMacro(name string) bool {
	_, isGiven := p.given.macros[name]
	if !isGiven && p.macros[name] == nil {
		p.assumed[name] = macro{}
		return false
	}
	return p.can(p.isDefined(name))
}

// parseDefinition reads what follows #define.
func parseDefinition(text string) (string, macro) {
	name := firstWord(text)
	body := text[len(name):]
	if strings.HasPrefix(body, "(") || strings.Contains(body, Varying) {
		return name, macro{defined: true, opaque: true}
	}
	return name, macro{defined: true, body: strings.TrimSpace(body)}
}
