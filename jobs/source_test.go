package jobs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clbatch/jobs/internal/jobtest"
	"clbatch/jobs/source"
)

func sourceOf(p *jobtest.Project, lines ...string) source.Source {
	p.Helper()
	list, err := p.Parse(jobtest.Job("a", lines...))
	p.Must(err)
	return list[0].Source
}

// where gives the user's file and line for the first line of a source that has word.
func where(s source.Source, word string) string {
	file, line := s.Locate(1 + slices.IndexFunc(strings.Split(s.Text, "\n"), func(l string) bool { return strings.Contains(l, word) }))
	return fmt.Sprint(filepath.Base(file), ":", line)
}

func TestLinesLeadBackToTheUsersFiles(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Put("a.cl", "\ufeffONE\r\n # include \\\r\n\"my headers/h.h\" /* a\r\nb */\r\nTWO")
	p.Put("my headers/h.h", "\ufeff#pragma once\n#include \"near.h\"\nTHREE\n#include \"far.h\"")
	p.Put("my headers/near.h", "FOUR \\")
	p.Put("lib/near.h", "WRONG")
	p.Put("other lib/far.h", "\n\nFIVE\n")
	list, err := p.Parse(jobtest.Job("a", "source = ['a.cl']", "include = 'lib'", `options = '-w -I "other lib" -g'`, "code = '''\n\nSIX'''"))
	p.Must(err)
	j := list[0]
	for word, want := range map[string]string{"ONE": "a.cl:1", "TWO": "a.cl:5", "THREE": "h.h:3", "FOUR": "near.h:1", "FIVE": "far.h:3", "SIX": "jobs.toml:8"} {
		p.Same(where(j.Source, word), want)
	}
	for _, gone := range []string{"\ufeff", "\r", "include", "pragma", "WRONG", "*/", "\\\nTHREE"} {
		if strings.Contains(j.Source.Text, gone) {
			t.Errorf("%q is in %q", gone, j.Source.Text)
		}
	}
	p.Same(j.Options, "-w -g")
	p.Same(len(j.SourceFiles()), 4)
}

func TestIncludes(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Put("plain.h", "BODY\n")
	p.Put("once.h", "#pragma once\nBODY\n#include \"once.h\"\n")
	p.Put("ping.h", "// c\n#ifndef PING\n#define PING\n#include \"pong.h\"\nBODY\n#endif // PING\n")
	p.Put("pong.h", "#if !defined(PONG)\n#define PONG\n#include \"ping.h\"\n#endif\n")
	p.Put("self.h", "BODY\n#include \"self.h\"\n")
	for code, want := range map[string][2]int{ // copies of the body, and #error lines
		"#include 'plain.h'\n#include 'plain.h'":                                        {2, 0},
		"#include 'once.h'\n#include './once.h'":                                        {1, 0},
		"#include 'ping.h'\n#include 'pong.h'\n#include 'ping.h'":                       {1, 0},
		"#if A\n#include 'ping.h'\n#else\n#include 'ping.h'\n#endif\n#include 'ping.h'": {3, 0},
		"#include 'ping.h'\n#undef PING\n#include 'ping.h'":                             {2, 0},
		"#include 'self.h'": {2, 1},
		"/*\n#include 'plain.h'\n*/ // \\\n#include 'plain.h'":                   {0, 0},
		"s = '/*';\n#include 'plain.h'":                                          {1, 0},
		"/**/ %: /**/ inc\\\nlude 'plain.h'":                                     {1, 0},
		"#ifdef NEVER\n#include <cuda.h>\n#endif":                                {0, 1},
		"#define H 'plain.h'\n#include H\n#include GIVEN":                        {2, 0},
		"#if A\n#define H 'plain.h'\n#else\n#define H 'b.h'\n#endif\n#include H": {0, 1},
		"#include NAME(x)\n#import 'plain.h'\n#include_next 'plain.h'":           {0, 3},
	} {
		text := sourceOf(p, `defines.GIVEN = '"plain.h"'`, fmt.Sprintf("code = %q", strings.ReplaceAll(code, "'", `"`))).Text
		if got := [2]int{strings.Count(text, "BODY"), strings.Count(text, "#error")}; got != want {
			t.Errorf("%s\ngives %v, want %v:\n%s", code, got, want, text)
		}
	}
	p.Same(sourceOf(p, `code = '#if __has_include("plain.h") && !__has_include(<no.h>)'`).Text, "#if 1 && !0\n")

	list, err := p.Parse(jobtest.Job("a", `code = '#include "late.h"'`))
	p.Must(err)
	p.Same(list[0].MissingIncludes(), []string{p.Path("late.h")})
}

func TestIncludesDoNotDoubleAtEachLevel(t *testing.T) {
	p := jobtest.NewProject(t)
	for i := range 40 {
		twice := strings.Repeat(fmt.Sprintf("#include \"%d.h\"\n", i+1), 2)
		p.Put(fmt.Sprintf("guarded/%d.h", i), fmt.Sprintf("#ifndef H%d\n#define H%[1]d\n%s#endif\n", i, twice))
		p.Put(fmt.Sprintf("bare/%d.h", i), twice)
	}
	p.Same(strings.Count(sourceOf(p, "source = 'guarded/0.h'").Text, "#define"), 40)
	_, err := p.Parse(jobtest.Job("a", "source = 'bare/0.h'"))
	p.Refused(err, "limit")
}

func TestRoots(t *testing.T) {
	p := jobtest.NewProject(t)
	p.Options.Roots = []string{p.Dir, p.Path("../allowed")}
	p.Npy("../allowed/x.npy", 1)
	p.Npy("x.npy", 1)
	p.Must(os.Symlink("..", p.Path("up")))
	p.Must(os.Symlink("../outside/x.npy", p.Path("link.npy")))
	p.Task(p.Last(jobtest.Buffers("read = 'up/allowed/x.npy', expect = '../allowed/x.npy'")), 0)

	refusals := func() (all []string) {
		for _, line := range []string{
			"source = '../outside/x.h'", "source = 'up/outside/x.h'", "include = '../outside'", "options = '-I../outside'",
			`code = '#include "../outside/x.h"'`, "each.f.glob = '../outside/*'", "each.f.glob = '*.npy'", "each.f.glob = 'u*/outside/*'",
			"buffers.b.read = 'link.npy'", "buffers.b = { read = 'x.npy', expect = 'up/outside/x.npy' }",
			`buffers = { a.read = 'x.npy', b.read = "{a.size ? '../outside' : ''}/x.npy" }`,
		} {
			planned, err := p.TryPlan(jobtest.Job("a", line))
			if err == nil {
				_, err = jobtest.TryTask(planned.Sweeps[0], 0)
			}
			p.Refused(err, "may read")
			if errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s would be waited for", line)
			}
			all = append(all, fmt.Sprint(err))
		}
		return all
	}
	whenAbsent := refusals()
	p.Npy("../outside/x.npy", 1)
	p.Put("../outside/x.h", "")
	p.Same(refusals(), whenAbsent)
}
