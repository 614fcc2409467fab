package strict

import (
	"slices"
	"strings"
	"testing"
)

func decode(t *testing.T, text string) *Table {
	t.Helper()
	top, err := Decode("f.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestRefusedFiles(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\n[[b\n":                        "bad TOML",
		"a = 1\na = 2":                        "f.toml:2",
		`a = "C:\Users"`:                      "single quotes",
		"a = 18446744073709551615":            "in quotes",
		"\na = " + strings.Repeat("[", 1e6):   "f.toml:2: nested over the limit",
		strings.Repeat("a.", 1e6) + "a = 1":   "limit",
		strings.Repeat("# long\n", MaxSize/6): "4 MiB",
	} {
		if _, err := Decode("f.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: %v; want %q", text, err, want)
		}
	}
}

func TestBracketsInStringsAndCommentsAreNotNesting(t *testing.T) {
	many := strings.Repeat("[{.", 100)
	top := decode(t, "# "+many+"\na = '''"+many+"''''\nb = \"\\\""+many+"\"\nc = ["+strings.Repeat("1.5, ", 100)+"]")
	if top.String("a") != many+"'" || top.String("b") != `"`+many {
		t.Errorf("read %q and %q", top.String("a"), top.String("b"))
	}
}

func TestLines(t *testing.T) {
	top := decode(t, `[[j]]
code = """
a\nb
c \
   d
e\\n"""
[[j]]
other.code = "x"
code = '''a\n
b'''
[[j]]
code = '''a\n
b'''`)
	for i, want := range [][]int{{3, 3, 4, 6}, {9, 10}, {12, 13}} {
		if got := top.Tables("j")[i].Lines("code"); !slices.Equal(got, want) {
			t.Errorf("string %d is on lines %v, want %v", i, got, want)
		}
	}
}

func TestKeysAsWritten(t *testing.T) {
	tables := decode(t, "[[j]]\ne.z.k = 1\ne.a = 1\n[[j]]\ne = { a = 1, z = 1, m = 1 }").Tables("j")
	for i, want := range []string{"za", "azm"} {
		if got := strings.Join(tables[i].Table("e").KeysAsWritten(), ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"global", "local", "step", "in", "n"}
	for name, want := range map[string]string{"globl": "global", "LOCAL": "local", "steps": "step", "global_size": "global", "banana": "", "x": ""} {
		if got := Nearest(name, known); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}
