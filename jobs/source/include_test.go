package source

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clbatch/internal/fileid"
)

// disk lets a job read anything.
type disk struct{}

func (disk) Allow(string) error                               { return nil }
func (disk) Open(path string) (fileid.File, fileid.ID, error) { return fileid.Open(path) }

func (disk) RealPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "lib"), 0o777))
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	return dir
}

// expandIn expands main.cl, with the include folder lib.
func expandIn(dir, options, defines string) (Source, error) {
	x := NewExpander(disk{}, nil, options, defines)
	err := x.AddFolder(dir, "lib")
	if err == nil {
		err = x.AddFile(dir, "main.cl")
	}
	return x.Source(), err
}

// headers is a project for main.cl. In both, ' stands for ".
func headers(t *testing.T, code string) string {
	files := map[string]string{
		"main.cl": code, "a.h": "a", "b.h": "b", "both.h": "beside", "lib/both.h": "lib", "sub/a.h": "sub_a", "sub/deep/x.h": "",
		"sub/near.h": "#include 'a.h'", "sub/far.h": "#include 'b.h'", "unclosed.h": "#if 1",
		"inner.h": "#ifndef INNER\n#define INNER\ninner\n#endif", "once.h": "#pragma once\nonce",
		"outer.h":    "#ifndef _G\n#define _G\n#include 'inner.h'\n#endif",
		"twin.h":     "#ifndef _G\n#define _G\ntwin\n#endif",
		"pi.h":       "#ifndef M_PI\n#define M_PI 3\n#include 'inner.h'\n#endif",
		"maybe.h":    "#ifdef ONCE\n#pragma once\n#endif\nmaybe",
		"next.h":     "#if __has_include_next(<next.h>)\nmore\n#endif",
		"lib/next.h": "#if !__has_include_next(<next.h>)\nlast\n#endif",
		"operator.h": "_Pragma('once')\noperator",
	}
	for name, text := range files {
		files[name] = strings.ReplaceAll(text, "'", `"`)
	}
	dir := folderOf(t, files)
	must(t, os.Symlink("sub/deep", filepath.Join(dir, "link")))
	must(t, os.Symlink("sub/near.h", filepath.Join(dir, "alias.h")))
	return dir
}

func TestWhichFileIsTaken(t *testing.T) {
	const byDefault, redefined = "#ifndef H\n#define H 'a.h'\n#endif\n#include H", "#undef H\n#define H 'b.h'\n"
	for _, c := range []struct{ options, defines, code, want, refusal string }{
		{code: byDefault, want: "a"},
		{options: "-DH='b.h'", code: byDefault, want: "b"},
		{options: "-DH='b.h' -DN=…", code: byDefault, want: "b"},
		{options: "-D H='b.h' -U H", code: byDefault, want: "a"},
		{options: "-UH -DH='a.h' -DH='b.h'", code: byDefault, want: "b"},
		{options: "-DH='a.h'", defines: "#define H 'b.h' // why\n", code: "#include H", want: "b"},
		{options: "-DH='….h'", code: byDefault, refusal: "alike for all tasks"},
		{options: "-DH='….h'", code: redefined + "#include H", want: "b"},
		{options: "-DH='a.h'", code: "#include H\n" + redefined + "#include H", want: "a b"},
		{options: "-DH='a.h' -DN=3", code: "#if N * 2 > 0x5 && !(N % 3)\n" + redefined + "#endif\n#include H", want: "b"},
		{options: "-DH='a.h'", code: "#ifdef OTHER\n" + redefined + "#endif\n#include H", want: "a"},
		{options: "-DH='a.h'", code: "#ifdef cl_khr_fp16\n" + redefined + "#endif\n#include H", refusal: "alike for all tasks"},
		{options: "-DH='a.h' -DN=…", code: "#if N\n" + redefined + "#endif\n#include H", refusal: "alike for all tasks"},
		{code: "#ifdef cl_khr_fp16\n#define H 'a.h'\n#endif\n#include H", refusal: "not defined here"},
		{code: "#define H I\n#define I 'b.h'\n#include H", want: "b"},
		{code: "#define H H\n#include H", refusal: "quoted name"},
		{code: "#define both b\n#define H <both.h>\n#include H", refusal: "quoted name"},
		{code: "#define H 'a.h'\n#pragma push_macro('H')\n" + redefined + "#include H\n#pragma pop_macro('H')\n#include H", want: "b a"},

		{code: "#include 'both.h'\n#include <both.h>", want: "beside lib"},
		{code: "#include <a.h>", refusal: "put it in quotes"},
		{code: "#include 'sub/far.h'", refusal: "file not found"},
		{code: "#include 'link/../a.h'", want: "sub_a"},
		{code: "#include 'nowhere/../a.h'", refusal: "file not found"},
		{code: "#include 'sub/near.h'\n#include 'alias.h'", want: "sub_a a"},
		{code: "#include 'unclosed.h'\n#endif", refusal: "do not pair up"},

		{code: "#include 'twin.h'\n#include 'outer.h'\n#include 'inner.h'", want: "twin inner"},
		{options: "-D_G", code: "#include 'outer.h'\n#include 'inner.h'", want: "inner"},
		{code: "#pragma push_macro('INNER')\n#include 'inner.h'\n#pragma pop_macro('INNER')\n#include 'inner.h'", want: "inner inner"},
		{code: "#include 'maybe.h'\n#include 'maybe.h'", want: "maybe maybe"},
		{options: "-DONCE", code: "#include 'maybe.h'\n#include 'maybe.h'", want: "maybe"},
		{code: "#include 'operator.h'\n#include 'operator.h'", refusal: "include guard instead"},

		{options: "-DH='a.h'", code: "#if __has_include(H) && !__has_include(<a.h>)\nyes\n#endif", want: "yes"},
		{options: "-DH='….h'", code: "#if __has_include(H)\n#endif", refusal: "alike for all tasks"},
		{code: "#define HAS(x) __has_include(x)\n#if defined(__has_include) && defined HAS\nyes\n#endif", want: "yes"},
		{code: "#define HAS(x) __has_include(x)\n#if 1\nyes\n#elif HAS('a.h')\n#endif", want: "yes"},
		{code: "#define HAS(x) __has_include(x)\n#if 0\n#elif HAS('a.h')\n#endif", refusal: "not in a macro"},
		{options: "-DHAS=__has_include", code: "#if HAS('a.h')\n#endif", refusal: "not in a macro"},
		{code: "#define CAT(a, b) a##b\n#if CAT(__has_, include)('a.h')\n#endif", refusal: "not in a macro"},
		{code: "#define CAT(a, b) a##b\n#define HAS __has_include('a.h')\n#if CAT(H, AS)\n#endif", refusal: "not in a macro"},
		{code: "#if __has_embed('a.h')\n#endif", refusal: "use only __has_include"},
		{code: "#include 'next.h'\n#include <next.h>", want: "more last"},
		{code: "#pragma GCC dependency 'a.h'", refusal: "remove the pragma"},
		{code: "#define DO(x) _Pragma(#x)\nDO(GCC\ndependency 'a.h'\n)", refusal: "_Pragma about a file"},
		{code: "#define DO(x) _Pragma(#x)\nDO(GCC diagnostic push)\nint dependency;", want: "#pragma GCC diagnostic push int dependency;"},
		{code: "// ??/\n#include 'a.h'", refusal: "compilers differ"},
	} {
		spell := strings.NewReplacer("'", `"`, "…", Varying)
		s, err := expandIn(headers(t, c.code), spell.Replace(c.options), spell.Replace(c.defines))
		must(t, err)
		spell = strings.NewReplacer("'", `"`, "…", "1")
		got, refusal := preprocess(t.TempDir(), spell.Replace(c.defines)+s.Text, spell.Replace(c.options))
		if got != c.want || !strings.Contains(refusal, c.refusal) {
			t.Errorf("%+v\ngives %q %s", c, got, refusal)
		}
	}
}

// The text is in every task's key, so it must not change where a compiler would not mind either.
func TestIdleText(t *testing.T) {
	const inner = "#ifndef INNER\n#define INNER\ninner\n#endif\n"
	const outer = "#ifndef _G\n#define _G\n"
	for code, want := range map[string]string{
		"#ifdef HOST\n#include <stdio.h>\n#endif":                             "#ifdef HOST\n#error \"#include <stdio.h>: file not found; add its folder to the job's include\"\n#endif\n",
		"#if 0\n#include <a.h>\n#endif":                                       "#if 0\na\n#endif\n",
		"#define H I\n#if __x\n#include H\n#endif":                            "#define H I\n#if __x\n#error \"#include H: " + macroRule + "\"\n#endif\n",
		"#include 'once.h'\n#include 'once.h'":                                "#ifndef CLBATCH_ONCE_1\n#define CLBATCH_ONCE_1\n\nonce\n#endif\n",
		"#include 'pi.h'\n#include 'inner.h'":                                 "#ifndef M_PI\n#define M_PI 3\n" + inner + "#endif\n" + inner,
		"#ifdef __x\n#define H 'a.h'\n#endif\n#ifdef __x\n#include H\n#endif": "#ifdef __x\n#define H \"a.h\"\n#endif\n#ifdef __x\na\n#endif\n",
		"#if !defined _G && __x\n#include 'outer.h'\n#endif\n#include 'outer.h'\n#include 'inner.h'": "#if !defined _G && __x\n" +
			outer + inner + "#endif\n#endif\n" + outer + inner + "#endif\n",
	} {
		s, err := expandIn(headers(t, code), "", "")
		must(t, err)
		if s.Text != want {
			t.Errorf("%s\ngives\n%s\nwant\n%s", code, s.Text, want)
		}
	}
}

func TestTasksThatTheTextDoesNotHoldFor(t *testing.T) {
	code := "#define CAT(a, b) a##b\n#define HAS __has_include('a.h')\n#define START __has_\n#ifndef H\n#define H 'a.h'\n#endif\n#include H"
	s, err := expandIn(headers(t, code), Varying, "#define V "+Varying+"\n")
	must(t, err)
	for _, c := range []struct{ options, value, refusal string }{
		{"-DOTHER -w", "float", ""},
		{`-DH="b.h"`, "1", "the macro H"},
		{"-include a.h", "1", "must not read files"},
		{`-DX=__has_include("a.h")`, "1", "look for files"},
		{"", "HAS", "look for files"},
		{"", "include", "look for files"},
		{"", `_Pragma("GCC dependency \"a.h\"")`, "look for files"},
	} {
		err := s.CheckTask(c.options, "#define V "+c.value+"\n")
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestAValueStaysOnItsLine(t *testing.T) {
	for value, good := range map[string]bool{"1 /* c */": true, `"/*"`: true, "/*/": false, `1 \ `: false, "1 // ??/": false, "1\n2": false} {
		if err := CheckMacro(value); (err == nil) != good {
			t.Errorf("%q gives %v", value, err)
		}
	}
}

func TestTangledConditionsEndInARefusal(t *testing.T) {
	var code strings.Builder
	for i := range 40 {
		fmt.Fprintf(&code, "#ifdef __a%d\n#endif\n", i)
	}
	for i := range 40 {
		fmt.Fprintf(&code, "#if defined __a%d && defined __b%[1]d\n#undef H\n#define H 'b.h'\n#endif\n", i)
	}
	s, err := expandIn(headers(t, code.String()+"#include H\n#include 'once.h'\n#include 'once.h'"), `-DH="a.h"`, "")
	must(t, err)
	if !strings.HasSuffix(s.Text, macroRule+"\"\n"+strings.Repeat("#ifndef CLBATCH_ONCE_1\n#define CLBATCH_ONCE_1\n\nonce\n#endif\n", 2)) {
		t.Error(s.Text)
	}
}

func TestCompiledSourcesAreNamed(t *testing.T) {
	for start, want := range map[string]string{
		"\x03\x02\x23\x07\x00": "is SPIR-V", "BC\xc0\xde\x00": "LLVM bitcode", "\x7fELF\x00": "compiled binary",
		"\xff\xfek\x00": "UTF-16", "\x01\x00": "binary or not UTF-8",
	} {
		if _, err := expandIn(headers(t, start), "", ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %q", start, err, want)
		}
	}
}
