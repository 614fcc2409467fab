package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"clbatch/devicepool/worker/device"
	"clbatch/internal/cl"
)

// Drivers give types as they are written, and some then take an argument of any size. So a small
// kernel is added to the source, which asks the compiler about each type and each of its members.

const maxQuestions = 4096

// question is one type, or one member or first element within it.
type question struct {
	of       string
	path     string // such as "inner.list[0]"; empty for the type itself
	name     string // empty for an element
	children []*question
	line     int // in the probe; 0 once the compiler has refused it

	size, offset, number uint64
}

type probe struct {
	declared  declarations
	questions []*question
}

func (p *probe) pose(of, path, name string, decl memberDecl, depth int) *question {
	q := &question{of: of, path: path, name: name, line: -1}
	p.questions = append(p.questions, q)
	if depth == maxStructDepth || len(p.questions) > maxQuestions {
		return q
	}
	if decl.axes > 0 {
		decl.axes--
		if path == "" { // offsetof cannot start at an array
			of = "__typeof__((*(__typeof__(" + of + ") *)0)[0])"
		} else {
			path += "[0]"
		}
		q.children = []*question{p.pose(of, path, "", decl, depth+1)}
		return q
	}
	members := p.declared.members(decl.words)
	if decl.body != nil {
		members = decl.body.members
	}
	for _, m := range members {
		m.axes += p.declared.typedefAxes(m.words)
		q.children = append(q.children, p.pose(of, strings.TrimPrefix(path+"."+m.name, "."), m.name, m, depth+1))
	}
	return q
}

// source gives each question a line of its own, so that a build error shows which to leave out.
func (p *probe) source(text string) string {
	var out strings.Builder
	out.WriteString(text + "\n\n")
	var sum string
	for n, needs := range []string{"", "cl_khr_fp16", "cl_khr_fp64"} {
		var terms string
		for i, t := range numberTypes {
			if t.needs == needs {
				terms += fmt.Sprintf(" + %d * __builtin_types_compatible_p(T, %s)", i+1, t.name)
			}
		}
		define := fmt.Sprintf("#define CLBATCH_NUMBER_%d(T)", n)
		sum += fmt.Sprintf(" CLBATCH_NUMBER_%d(T)", n)
		if needs == "" {
			fmt.Fprintln(&out, define, terms)
		} else {
			fmt.Fprintf(&out, "#ifdef %[1]s\n#pragma OPENCL EXTENSION %[1]s : enable\n%[2]s %[3]s\n#else\n%[2]s\n#endif\n", needs, define, terms)
		}
	}
	fmt.Fprintf(&out, "#define CLBATCH_NUMBER(T) (0%s)\nkernel void clbatch_probe(global ulong *clbatch_out) {\n", sum)
	line := strings.Count(out.String(), "\n")
	for i, q := range p.questions {
		if q.line == 0 {
			continue
		}
		line++
		q.line = line
		of, offset := q.of, "0"
		if q.path != "" {
			of, offset = fmt.Sprintf("__typeof__(((%s *)0)->%s)", q.of, q.path), fmt.Sprintf("__builtin_offsetof(%s, %s)", q.of, q.path)
		}
		fmt.Fprintf(&out, "clbatch_out[%d] = sizeof(%s); clbatch_out[%d] = %s; clbatch_out[%d] = CLBATCH_NUMBER(%[2]s);\n", 3*i, of, 3*i+1, offset, 3*i+2)
	}
	return out.String() + "}\n"
}

// withdraw leaves out the questions on the lines that a build log blames, and reports whether any were.
func (p *probe) withdraw(log string) (any bool) {
	for text := range strings.Lines(log) {
		if !strings.Contains(text, "error") {
			continue
		}
		mapLines(text, func(line int) string {
			for _, q := range p.questions {
				if q.line == line && line > 0 {
					q.withdraw()
					any = true
				}
			}
			return ""
		})
	}
	return any
}

func (q *question) withdraw() {
	q.line = 0
	for _, child := range q.children {
		child.withdraw()
	}
}

func (q *question) answer() ctype {
	if q.number > 0 && q.number <= uint64(len(numberTypes)) {
		return numberTypes[q.number-1].ctype
	}
	c := ctype{Size: int(q.size)}
	for _, child := range q.children {
		switch {
		case child.size == 0:
		case child.name == "":
			c.Element = new(child.answer())
		default:
			c.Members = append(c.Members, member{child.name, int(child.offset - q.offset), child.answer()})
		}
	}
	return c
}

// probeTypes fills in the types that are known only by their spelling. One that the compiler will
// not describe stays unknown, which matters only if a step uses it.
func probeTypes(d *device.Device, r recipe, declared declarations, unknown map[string][]*ctype) error {
	if len(unknown) == 0 {
		return nil
	}
	p := &probe{declared: declared}
	roots := map[string]*question{}
	for _, spelling := range slices.Sorted(maps.Keys(unknown)) {
		words := token.FindAllString(spelling, -1)
		roots[spelling] = p.pose(spelling, "", "", memberDecl{words: words, axes: strings.Count(spelling, "[") + declared.typedefAxes(words)}, 0)
	}
	options := strings.ReplaceAll(r.options, "-Werror", "")
	program, err := d.Context.Build(p.source(r.text), options)
	for failed := new(cl.BuildError); errors.As(err, &failed); {
		if !p.withdraw(failed.Log) {
			return nil
		}
		program, err = d.Context.Build(p.source(r.text), options)
	}
	if err != nil {
		return err
	}
	defer program.Release()
	answers, err := d.Ask(program, "clbatch_probe", 1, 3*len(p.questions))
	if err != nil {
		return err
	}
	for i, q := range p.questions {
		q.size, q.offset, q.number = answers[3*i], answers[3*i+1], answers[3*i+2]
	}
	for spelling, types := range unknown {
		for _, c := range types {
			*c = roots[spelling].answer()
		}
	}
	return nil
}
