package source

import (
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// maker makes up sources that choose their headers in awkward ways.
type maker struct {
	*rand.Rand
	marks int
}

func (m *maker) pick(list ...string) string { return list[m.Intn(len(list))] }

func (m *maker) header() string {
	return m.pick(`"a.h"`, `"b.h"`, `"c.h"`, `"a.h"`, `"b.h"`, `<c.h>`, `<b.h>`, `"sub/d.h"`, `"link/../c.h"`, `"alias.h"`)
}

func (m *maker) name() string { return m.pick("H", "H", "I", "A", "G1", "G2", "_G3") }

func (m *maker) test() string {
	return m.pick("defined("+m.name()+")", "!defined "+m.name(), "A + 1 == 2", "V == 1", "defined cl_x", "defined cl_x && A", "0",
		"__has_include("+m.header()+")", m.pick("__has_include(H)", "__has_include_next(<c.h>)", "HAS", "1"))
}

// lines makes up to count lines, of which includes may be.
func (m *maker) lines(count int, includes *int) string {
	var text strings.Builder
	for range 1 + m.Intn(count) {
		m.marks++
		line := fmt.Sprint("mark", m.marks)
		switch kind := m.Intn(20); {
		case kind < 7 && *includes > 0:
			*includes--
			line = "#include " + m.pick(m.header(), m.header(), "H")
		case kind == 7 || kind == 8:
			line = "#undef H\n#define H " + m.pick(m.header(), m.header(), "I")
		case kind == 9:
			line = m.pick("#undef "+m.name(), "#define A 1", "#define G1", "#define I "+m.header(), `#define HAS __has_include("a.h")`)
		case kind == 10:
			line = m.pick(`#pragma push_macro("%s")`, `#pragma pop_macro("%s")`, `_Pragma("pop_macro(\"%s\")")`,
				"#pragma push_macro(\"%s\")\n#undef %[1]s\n#pragma pop_macro(\"%[1]s\")")
			line = fmt.Sprintf(line, m.name())
		case kind == 11:
			line = "#ifndef H\n#define H " + m.header() + "\n#endif"
		case kind < 16 && count > 1:
			line = "#if " + m.test() + "\n" + m.lines(count/2, includes) + m.pick("#else\n", "#elif "+m.test()+"\n") + m.lines(count/2, includes) + "#endif"
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

// files makes up a project, with main.cl and the include folder lib.
func (m *maker) files() map[string]string {
	files := map[string]string{}
	for _, name := range []string{"a.h", "b.h", "c.h", "lib/a.h", "lib/b.h", "lib/c.h", "sub/d.h", "sub/a.h", "sub/c.h"} {
		guard := m.pick("G1", "G2", "_G3", fmt.Sprint("OWN", m.marks))
		m.marks++
		body := fmt.Sprintf("file%d\n%s", m.marks, m.lines(3, new(m.Intn(2))))
		guarded := fmt.Sprintf("#ifndef %s\n#define %[1]s\n%s#endif\n", guard, body)
		once := m.pick("#pragma once\n", "#pragma once\n", "#if "+m.test()+"\n#pragma once\n#endif\n", "_Pragma(\"once\")\n")
		files[name] = m.pick(body, guarded, guarded, once+body, once+guarded)
	}
	files["main.cl"] = "#ifndef H\n#define H " + m.header() + "\n#endif\n" + m.lines(8, new(8))
	return files
}

// macros makes up options and #define lines.
func (m *maker) macros() (options, defines string) {
	for range m.Intn(4) {
		options += m.pick("-DH="+m.header(), "-D I="+m.header(), "-DH=I", "-U"+m.name(), "-DG1", "-D_G3", "-DA", "-DV="+Varying,
			`-DH="`+Varying+`.h"`, "-DG"+Varying) + " "
	}
	return options, m.pick("", "", "#define H "+m.header()+"\n", "#define V "+Varying+"\n", "#define G2 1\n")
}

// preprocess returns the tokens that gcc makes of text in dir, or its complaints.
func preprocess(dir, text, options string) (tokens, complaints string) {
	gcc := exec.Command("gcc", append(strings.Fields("-E -P -w -undef -nostdinc -fmax-include-depth=12 -xc "+options), "-")...)
	var stderr strings.Builder
	gcc.Dir, gcc.Stdin, gcc.Stderr = dir, strings.NewReader(text), &stderr
	out, err := gcc.Output()
	if err != nil {
		return "", err.Error() + ": " + stderr.String()
	}
	return strings.Join(strings.Fields(string(out)), " "), ""
}

func (m *maker) project(t *testing.T) (dir string, files map[string]string) {
	files = m.files()
	dir = folderOf(t, files)
	must(t, os.Mkdir(filepath.Join(dir, "sub/deep"), 0o777))
	must(t, os.Symlink("sub/deep", filepath.Join(dir, "link")))
	must(t, os.Symlink("sub/d.h", filepath.Join(dir, "alias.h")))
	for _, name := range []string{"1.h", "2.h"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("file_"+name), 0o666))
	}
	return dir, files
}

func TestTheTextIsWhatGCCWouldTakeOrIsRefused(t *testing.T) {
	rounds := 100
	if testing.Short() {
		rounds = 20
	}
	empty, alike := t.TempDir(), 0
	for seed := range int64(rounds) {
		m := maker{Rand: rand.New(rand.NewSource(seed))}
		dir, files := m.project(t)
		options, defines := m.macros()
		s, err := expandIn(dir, options, defines)
		must(t, err)
		task := strings.NewReplacer(Varying, m.pick("1", "2"))
		options, defines = task.Replace(options), task.Replace(defines)
		if s.CheckTask(options, defines) != nil {
			continue
		}
		options += m.pick("", "-Dcl_x") // the driver's
		got, refusal := preprocess(empty, defines+s.Text, options)
		if strings.Contains(refusal, "#error") {
			continue
		}
		// The empty last folder keeps gcc 12 from failing on a __has_include_next in lib.
		want, failure := preprocess(dir, defines+"#include \"main.cl\"\n", options+" -Ilib -Isub/deep")
		if got != want || refusal != "" || failure != "" {
			t.Fatalf("seed %d, with %s\n%s\ngot  %s %s\nwant %s %s\n%q\n%s", seed, options, defines, got, refusal, want, failure, files, s.Text)
		}
		alike++
	}
	if alike < rounds/2 {
		t.Errorf("only %d of %d sources were not refused", alike, rounds)
	}
}
