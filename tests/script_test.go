package tests

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	kit "clbatch/internal/testkit"
)

// TestScripts runs the scenarios in testdata/script, whose README lists the commands.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                "testdata/script",
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			s := &script{Project: kit.Quick(env.T().(testing.TB))}
			env.Values[scriptKey{}] = s
			env.Cd = s.Dir
			env.Setenv("OCLGRIND", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
			env.Setenv("PWD", s.Dir)
			return os.CopyFS(s.Dir, os.DirFS(env.WorkDir))
		},
		Condition: func(name string) (bool, error) {
			if name != "gpu" {
				return false, fmt.Errorf("no condition %q", name)
			}
			return kit.GPU, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"clbatch":  func(ts *testscript.TestScript, fails bool, args []string) { scriptOf(ts).clbatch(fails, args) },
			"exits":    command(1, func(s *script, args []string) { s.last.Exits(s.number(args[0])) }),
			"ends":     command(1, (*script).ends),
			"says":     command(1, func(s *script, args []string) { s.last.Says(args...) }),
			"errors":   command(0, (*script).errors),
			"save":     command(3, func(s *script, args []string) { s.arrayType(args[1]).save(s, args[0], args[1], args[2:]) }),
			"holds":    command(3, func(s *script, args []string) { s.arrayType(args[1]).holds(s, args[0], args[2:]) }),
			"record":   command(3, (*script).record),
			"replace":  command(3, (*script).replace),
			"atmost":   command(2, (*script).atMost),
			"simulate": command(1, func(s *script, args []string) { s.Simulate(s.number(args[0])) }),
			"drivers":  command(0, func(s *script, args []string) { s.Drivers(args...) }),
			"ids":      command(1, (*script).ids),
		},
	})
}

// script is the state of one scenario.
type script struct {
	*kit.Project
	ts   *testscript.TestScript
	last *kit.Process // the latest clbatch command
}

type scriptKey struct{}

func scriptOf(ts *testscript.TestScript) *script {
	s := ts.Value(scriptKey{}).(*script)
	s.ts = ts
	return s
}

// command makes a command that needs some arguments, and has no form with "!".
func command(least int, run func(*script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("the command takes at least %d arguments, and no !", least)
		}
		run(scriptOf(ts), args)
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.ts.Check(err)
	return n
}

func (s *script) clbatch(fails bool, args []string) {
	for i, arg := range args {
		if s.Has(arg) {
			args[i] = s.Path(arg) // the process starts elsewhere
		}
	}
	s.last = s.Spawn(args...).Wait()
	fmt.Fprint(s.ts.Stdout(), s.last.Out())
	fmt.Fprint(s.ts.Stderr(), s.last.Log())
	if s.last.ProcessState.Success() == fails {
		s.ts.Fatalf("unexpected %v", s.last.ProcessState)
	}
}

func (s *script) ends(args []string) {
	var want kit.Counts
	counts := map[string]*int{"done": &want.Done, "cached": &want.Cached, "failed": &want.Failed, "blocked": &want.Blocked, "cancelled": &want.Cancelled}
	for _, arg := range args {
		name, count, _ := strings.Cut(arg, "=")
		if counts[name] == nil {
			s.ts.Fatalf("no count %q", name)
		}
		*counts[name] = s.number(count)
	}
	s.last.Ends(want)
}

func (s *script) errors([]string) {
	want, job := map[string][]string{}, ""
	for line := range strings.Lines(s.Read("config.toml")) {
		line = strings.TrimSpace(line)
		if name, found := strings.CutPrefix(line, "name = "); found {
			job = strings.Trim(name, `"`)
		}
		if words, found := strings.CutPrefix(line, "# error: "); found {
			want[job] = strings.Split(words, " … ")
		}
	}
	if len(want) == 0 {
		s.ts.Fatalf("config.toml expects no error")
	}
	for job, words := range want {
		if s.last.Args[1] != "run" {
			s.last.Says(words...)
			continue
		}
		got := failures(s.last)[job]
		for _, word := range append(words, "config.toml", job) {
			if !strings.Contains(got, word) {
				s.ts.Fatalf("job %s: %q lacks %q", job, got, word)
			}
		}
	}
}

func (s *script) record(args []string) {
	header := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': (1,), }\n", strings.ReplaceAll(args[1], `"`, "'"))
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	for _, field := range args[2:] {
		name, value, _ := strings.Cut(field, "=")
		file = append(file, s.arrayType(name).encode(s, value)...)
	}
	s.Write(args[0], string(file))
}

func (s *script) replace(args []string) {
	before, after, found := strings.Cut(s.Read(args[0]), args[1])
	if !found {
		s.ts.Fatalf("%s lacks %q", args[0], args[1])
	}
	s.Write(args[0], before+args[2]+after)
}

func (s *script) atMost(args []string) {
	found, err := filepath.Glob(s.Path(args[1]))
	s.ts.Check(err)
	if len(found) > s.number(args[0]) {
		s.ts.Fatalf("found %q", found)
	}
}

func (s *script) ids(names []string) {
	var devices []struct{ ID string }
	s.ts.Check(json.Unmarshal([]byte(s.last.Out()), &devices))
	if len(devices) != len(names) {
		s.ts.Fatalf("there are %d devices", len(devices))
	}
	for i, name := range names {
		s.ts.Setenv(name, devices[i].ID)
	}
}
