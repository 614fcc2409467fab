package jobs

import (
	"maps"
	"slices"
	"strconv"

	"clbatch/internal/strict"
)

// stepKeys gives, for the key that makes a kind of step, the other keys that it must and may have.
var stepKeys = map[string]struct{ required, optional []string }{
	"kernel": {[]string{"global"}, []string{"args", "local", "offset"}},
	"fill":   {[]string{"value"}, []string{"start", "count"}},
	"copy":   {[]string{"to"}, []string{"start", "count", "to_start"}},
	"swap":   {},
	"set":    {},
	"write":  {required: []string{"to"}},
	"for":    {required: []string{"range", "do"}},
	"while":  {required: []string{"limit", "do"}},
}

var stepKinds = slices.Sorted(maps.Keys(stepKeys))

// parseSteps reads the list at key of t, which is job or one of its loops.
func (p *parser) parseSteps(job, t *strict.Table, key, prefix string) (steps []Step) {
	tables := t.Tables(key)
	if len(tables) == 0 {
		t.Failf("", "%q must list at least one step", key)
	}
	if p.steps += len(tables); p.steps > maxSteps {
		job.Failf("", "it has more steps than the limit of %d; use a loop", maxSteps)
		return nil
	}
	for i, table := range tables {
		place := prefix + strconv.Itoa(i+1)
		steps = append(steps, p.parseStep(job, table.Called(job.Place(place)), place))
	}
	return steps
}

func stepKind(t *strict.Table) string {
	kind := t.OneOf(stepKinds...)
	if kind != "" {
		keys := stepKeys[kind]
		t.Allow(slices.Concat([]string{kind}, keys.required, keys.optional, []string{"if"})...)
		t.Require(keys.required...)
		return kind
	}
	known := append([]string{"if"}, stepKinds...)
	for _, keys := range stepKeys {
		known = slices.Concat(known, keys.required, keys.optional)
	}
	slices.Sort(known)
	t.Allow(slices.Compact(known)...)
	t.Failf("", "a step needs one of kernel, fill, copy, swap, set, write, for and while")
	return ""
}

func (p *parser) parseStep(job, t *strict.Table, place string) Step {
	kind := stepKind(t)
	s := Step{Place: place, If: p.number(t, "if")}
	buffer := func(key string) string { return p.bufferName(t, key, t.String(key)) }
	switch kind {
	case "kernel":
		s.Launch = p.parseLaunch(t)
	case "fill":
		s.Fill = &Fill{buffer("fill"), p.number(t, "value"), p.number(t, "start"), p.number(t, "count")}
	case "copy":
		s.Copy = &Copy{buffer("copy"), buffer("to"), p.number(t, "start"), p.number(t, "count"), p.number(t, "to_start")}
	case "swap":
		if names := t.Strings("swap"); len(names) == 2 && names[0] != names[1] {
			s.Swap = &Swap{p.bufferName(t, "swap", names[0]), p.bufferName(t, "swap", names[1])}
		} else {
			t.Failf("swap", "give the names of two different buffers")
		}
	case "set":
		s.Set = p.parseSet(t.Table("set"))
	case "write":
		s.Snapshot = &Snapshot{buffer("write"), p.path(t, "to", checkOutput)}
	case "for":
		bounds := p.bounds(t)
		s.For = &For{Index: t.String("for"), Start: bounds[0], Stop: bounds[1], Step: bounds[2]}
		p.declare(t, s.For.Index)
		s.For.Do = p.parseLoop(job, t, place, s.For.Index)
	case "while":
		s.While = &While{p.number(t, "while"), p.number(t, "limit"), p.parseLoop(job, t, place, "")}
	}
	return s
}

func (p *parser) parseLoop(job, t *strict.Table, place, index string) []Step {
	outer := p.at.loops
	if len(outer) == maxLoopDepth {
		t.Failf("", "loops are nested over the limit of %d", maxLoopDepth)
		return nil
	}
	p.at.loops = append(slices.Clip(outer), index)
	defer func() { p.at.loops = outer }()
	return p.parseSteps(job, t, "do", place+".")
}

func (p *parser) parseSet(t *strict.Table) (set []Assignment) {
	for _, name := range t.Keys() {
		if p.job.varIndex(name) < 0 {
			t.Failf("", "only vars can be set, and %q is not among them%s", name, Nearest(name, p.job.varNames()))
			return nil
		}
		set = append(set, Assignment{name, p.numberOrList(t, name, t.Value(name))})
	}
	if set == nil {
		t.Failf("", "it sets nothing")
	}
	return set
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
		if arg.Null = t.Bool("null"); !arg.Null {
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

// Walk visits steps and all the steps in their loops.
func Walk(steps []Step, visit func(*Step)) {
	for i := range steps {
		s := &steps[i]
		visit(s)
		if s.For != nil {
			Walk(s.For.Do, visit)
		}
		if s.While != nil {
			Walk(s.While.Do, visit)
		}
	}
}
