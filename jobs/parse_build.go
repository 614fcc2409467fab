package jobs

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
)

var (
	macroName     = regexp.MustCompile(`^[A-Za-z_]\w*(\([\w ,.]*\))?$`)
	includeOption = regexp.MustCompile(`(?:^|\s)-I\s*("[^"]*"|'[^']*'|\S+)`)
	defineOption  = regexp.MustCompile(`(?:^|\s)-D\s*(\w+)=(\S+)`)

	// Compilers have too many options that read files to list them, so the harmless ones are listed.
	harmlessOption = regexp.MustCompile(`^-([DU][A-Za-z_].*|(cl|nv|ffp)-[\w.=+,-]+|w|g|O\w*|W[\w=-]+|[fm][\w-]+)$`)
	readingOption  = regexp.MustCompile(`^-(fprofile|fmodule|fplugin|fauto-profile|mllvm|mlink|main-file)`)

	nonFiniteInC = map[string]string{"inf": "INFINITY", "-inf": "(-INFINITY)", "nan": "NAN"}
)

func (p *parser) parseDefines(t *strict.Table) {
	for _, name := range limited(t, t.Keys(), maxVars) {
		if !macroName.MatchString(name) {
			t.Failf("", "%q is not a macro's name", name)
		}
		value := t.Value(name)
		text, isText := value.(string)
		if n, ok := number(value); ok {
			if text = n.String(); nonFiniteInC[text] != "" {
				text = nonFiniteInC[text]
			}
		} else if !isText {
			t.Mismatch(name, "a number, or text in quotes", value)
		}
		t.Check(name, checkMacro(text))
		p.job.Defines = append(p.job.Defines, Define{name, p.template(t, name, text)})
	}
}

// checkMacro keeps a macro's value on its own line, so that it cannot add or hide code.
func checkMacro(value string) error {
	end := strings.TrimSpace(value)
	if strings.ContainsAny(value, "\n\r\x00") || strings.HasSuffix(end, `\`) || strings.HasSuffix(end, "??/") ||
		strings.LastIndex(value, "/*") > strings.LastIndex(value, "*/") {
		return fmt.Errorf("%q does not stay on one line; put longer macros in the source", value)
	}
	return nil
}

// defines returns a task's #define lines.
func (j *Job) defines(scope *Scope) (string, error) {
	var lines strings.Builder
	for _, d := range j.Defines {
		value, err := scope.Text(d.Value)
		if err == nil {
			err = checkMacro(value)
		}
		if err != nil {
			return "", fmt.Errorf("defines: %s: %w", d.Name, err)
		}
		lines.WriteString("#define " + d.Name + " " + value + "\n")
	}
	return lines.String(), nil
}

// parseOptions returns the folders that -I options name, which the compiler never sees.
func (p *parser) parseOptions(t *strict.Table) (folders []string) {
	text := strings.Join(t.Strings("options"), " ")
	for _, match := range includeOption.FindAllStringSubmatch(text, -1) {
		folders = append(folders, strings.Trim(match[1], `"'`))
	}
	if text = strings.TrimSpace(includeOption.ReplaceAllString(text, "")); text == "" {
		return folders
	}
	p.job.Options = p.template(t, "options", text)
	if fixed, err := p.job.scopeBeforeInputs(nil).Text(p.job.Options); err == nil {
		t.Check("options", checkOptions(fixed))
	}
	return folders
}

func checkOptions(options string) error {
	words := strings.Fields(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if (word == "-D" || word == "-U") && i+1 < len(words) {
			i++
			word += words[i]
		}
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

// fixedMacros returns the macros from defines and options that are the same for all tasks.
func (j *Job) fixedMacros() map[string]string {
	macros := map[string]string{}
	text := func(t *expr.Template) string {
		s, _ := j.scopeBeforeInputs(nil).Text(t) // one that varies is left empty
		return s
	}
	for _, match := range defineOption.FindAllStringSubmatch(text(j.Options), -1) {
		macros[match[1]] = match[2]
	}
	for _, d := range j.Defines {
		macros[d.Name] = text(d.Value)
	}
	return macros
}

func (p *parser) parseSource(t *strict.Table, optionFolders []string) {
	j := p.job
	x := newExpander(j.files, j.fixedMacros())
	for _, text := range limited(t.Within("include", nil), append(t.Strings("include"), optionFolders...), maxSources) {
		folder := j.files.abs(p.fixedPath(t, "include", text))
		if t.Check("include", j.files.allow(folder)); t.Err() != nil {
			return
		}
		if info, err := os.Stat(folder); err != nil {
			t.Check("include", err)
		} else if !info.IsDir() {
			t.Failf("include", "%s is not a folder; a file goes in source", folder)
		}
		x.folders = append(x.folders, folder)
	}
	sources, code := limited(t.Within("source", nil), t.Strings("source"), maxSources), t.String("code")
	if len(sources) == 0 && code == "" {
		t.Failf("", "give its OpenCL C in source (files) or code (inline)")
	}
	for _, text := range sources {
		if path := j.files.abs(p.fixedPath(t, "source", text)); t.Err() == nil {
			t.Check("source", x.addFile(path))
		}
	}
	if code != "" && t.Err() == nil {
		t.Check("code", x.addCode(j.File, code, t.Lines("code")))
	}
	j.Source = Source{x.text.String(), x.spans}
}

// SourceFiles lists the sources and included files that were read.
func (j *Job) SourceFiles() []string { return j.files.sources }

// MissingIncludes lists the paths at which included files were looked for and not found anywhere.
func (j *Job) MissingIncludes() []string { return j.files.missing }
