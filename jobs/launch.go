package jobs

import (
	"maps"
	"slices"
	"strconv"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
)

// Launch runs a kernel. Each of Global, Local and Offset is empty, one to three numbers, or one
// expression that gives a list; Scope.Ints flattens them.
type Launch struct {
	Kernel                string
	Named                 map[string]Arg
	Positional            []Arg
	Global, Local, Offset []*expr.Expr
	AnyLocal              bool // local = "auto": the result does not depend on the work-group size
}

// Arg is an argument as written. What it means depends on the parameter, which only a worker knows.
type Arg struct {
	Value       *expr.Expr // a number or expression; a buffer's name, also from { buffer = … }
	Reinterpret bool
	List        []Arg
	Null        bool
	Local       *expr.Expr
	Fields      map[string]Arg
	Sampler     *Sampler
}

// Sampler says how a kernel reads an image. The defaults are filled in.
type Sampler struct {
	Normalized bool
	Address    string // none, clamp_to_edge, clamp, repeat or mirrored_repeat
	Filter     string // nearest or linear
}

func (l *Launch) run(b Backend) error { return b.Launch(l) }

// writes is empty, since only the kernel's signature can tell.
func (l *Launch) writes() []string { return nil }

// encode leaves out AnyLocal, which only permits what a launch with no local size does.
func (l *Launch) encode() member {
	return member{"Launch", object{
		{"Kernel", l.Kernel}, {"Named", encodeNamedArgs(l.Named)}, {"Positional", encodeList(l.Positional, encodeArg)},
		{"Global", encodeExprs(l.Global)}, {"Local", encodeExprs(l.Local)}, {"Offset", encodeExprs(l.Offset)},
	}}
}

func encodeNamedArgs(args map[string]Arg) map[string]any {
	if args == nil {
		return nil
	}
	encoded := make(map[string]any, len(args))
	for name, arg := range args {
		encoded[name] = encodeArg(arg)
	}
	return encoded
}

func encodeArg(a Arg) any {
	var sampler object
	if s := a.Sampler; s != nil {
		sampler = object{{"Normalized", s.Normalized}, {"Address", s.Address}, {"Filter", s.Filter}}
	}
	return object{
		{"Value", encodeExpr(a.Value)}, {"Reinterpret", a.Reinterpret}, {"List", encodeList(a.List, encodeArg)}, {"Null", a.Null},
		{"Local", encodeExpr(a.Local)}, {"Fields", encodeNamedArgs(a.Fields)}, {"Sampler", sampler},
	}
}

func (p *parser) parseLaunch(t *strict.Table) *Launch {
	const sizes = "one to three sizes"
	l := &Launch{
		Kernel: t.String("kernel"),
		Global: p.numbers(t, "global", 1, 3, sizes),
		Offset: p.numbers(t, "offset", 1, 3, sizes),
	}
	// A job that has a name auto means that.
	l.AnyLocal = t.Value("local") == "auto" && p.job.Meaning("auto") == "" && !slices.Contains(p.at.loops, "auto")
	if !l.AnyLocal {
		l.Local = p.numbers(t, "local", 1, 3, sizes+`, or "auto"`)
	}
	if !identifier.MatchString(l.Kernel) {
		t.Mismatch("kernel", "the name of a kernel function", l.Kernel)
	}
	switch args := t.Value("args").(type) {
	case nil:
	case []any:
		for i, value := range args {
			l.Positional = append(l.Positional, p.parseArg(t, "argument "+strconv.Itoa(i+1), value))
		}
	case map[string]any:
		l.Named = map[string]Arg{}
		for _, name := range slices.Sorted(maps.Keys(args)) {
			l.Named[name] = p.parseArg(t, "parameter "+strconv.Quote(name), args[name])
		}
	default:
		t.Mismatch("args", "a table by parameter name, or a list by position", args)
	}
	return l
}

func (p *parser) parseArg(step *strict.Table, place string, value any) (arg Arg) {
	if _, ok := value.(string); ok {
		p.at.isArgument = true
		defer func() { p.at.isArgument = false }()
	}
	if _, ok := value.(map[string]any); !ok {
		return p.parseData(step, place, value)
	}
	t := step.Within(place, value)
	t.Allow("buffer", "reinterpret", "null", "local", "fields", "sampler")
	if t.Has("reinterpret") {
		t.Require("buffer")
	}
	switch t.OneOf("buffer", "null", "local", "fields", "sampler") {
	case "buffer":
		arg = p.parseArg(t, "buffer", p.bufferName(t, "buffer", t.String("buffer")))
		arg.Reinterpret = t.Bool("reinterpret")
	case "null":
		arg.Null = t.Bool("null")
		if !arg.Null {
			t.Failf("null", "write null = true, or give a buffer's name")
		}
	case "local":
		arg.Local = p.number(t, "local")
	case "fields":
		t.Table("fields") // refuses anything else
		arg = p.parseData(step, place, value)
	case "sampler":
		arg.Sampler = parseSampler(t.Table("sampler"))
	default:
		t.Failf("", "give one of buffer, null, local, fields and sampler")
	}
	return arg
}

// parseData reads what is passed by value: a number, a list, or a struct's fields.
// A struct inside another may leave out the word fields.
func (p *parser) parseData(t *strict.Table, place string, value any) (arg Arg) {
	switch v := strict.Plain(value).(type) {
	case []any:
		for _, item := range v {
			arg.List = append(arg.List, p.parseData(t, place, item))
		}
	case map[string]any:
		if fields, ok := v["fields"].(map[string]any); ok && len(v) == 1 {
			v = fields
		}
		arg.Fields = map[string]Arg{}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			arg.Fields[name] = p.parseData(t, place+"."+name, v[name])
		}
	default:
		return Arg{Value: p.expression(t, place, value)}
	}
	if len(arg.List)+len(arg.Fields) == 0 {
		t.Failf(place, "it is empty")
	}
	return arg
}

func parseSampler(t *strict.Table) *Sampler {
	t.Allow("normalized", "address", "filter")
	s := &Sampler{
		Normalized: t.Bool("normalized"),
		Address:    t.Choice("address", "clamp_to_edge", "none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"),
		Filter:     t.Choice("filter", "nearest", "nearest", "linear"),
	}
	if !s.Normalized && (s.Address == "repeat" || s.Address == "mirrored_repeat") {
		t.Failf("address", "OpenCL allows %q only with normalized = true", s.Address)
	}
	return s
}
