package plan

import (
	"encoding/json"
	"strings"

	"clbatch/jobs"
	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

// This file gives the JSON that a job's key is the hash of. It is a stored format: no name or order
// here may change, and a new key is added only where the job gives it, by object.with.

// object is a JSON object whose members keep their order.
type object []member

type member struct {
	name  string
	value any
}

// with adds a member if the job gives it.
func (o object) with(given bool, name string, value any) object {
	if !given {
		return o
	}
	return append(o, member{name, value})
}

// MarshalJSON implements json.Marshaler.
func (o object) MarshalJSON() ([]byte, error) {
	if o == nil {
		return []byte("null"), nil
	}
	text := []byte{'{'}
	for i, m := range o {
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, `"`+m.name+`":`...)
		text = append(text, value...)
	}
	return append(text, '}'), nil
}

// encodeList keeps an absent list apart from an empty one.
func encodeList[T any](list []T, encode func(T) any) []any {
	if list == nil {
		return nil
	}
	items := make([]any, len(list))
	for i, item := range list {
		items[i] = encode(item)
	}
	return items
}

func encodeExpr(e *expr.Expr) any {
	if e == nil {
		return nil
	}
	return strings.TrimSpace(e.String())
}

func encodeExprs(list []*expr.Expr) []any { return encodeList(list, encodeExpr) }

func encodeTemplate(t *expr.Template) any {
	if t == nil {
		return nil
	}
	return t.String()
}

func encodeDefine(d jobs.Define) any {
	return object{{"Name", d.Name}, {"Value", encodeTemplate(d.Value)}}
}

func encodeAssignment(a jobs.Assignment) any {
	return object{{"Name", a.Name}, {"Value", encodeExpr(a.Value)}}
}

func encodeBuffer(b jobs.Buffer) any {
	return object{
		{"Name", b.Name}, {"Fill", encodeExpr(b.Fill)}, {"Values", encodeExprs(b.Values)}, {"Image", string(b.Image)},
		{"Rtol", encodeExpr(b.Rtol)}, {"Atol", encodeExpr(b.Atol)},
		{"Read", encodeTemplate(b.Read)}, {"Member", encodeTemplate(b.Member)},
		{"Write", encodeTemplate(b.Write)}, {"Expect", encodeTemplate(b.Expect)},
		{"Type", int(b.Type)}, {"Cast", int(b.Cast)},
		{"Shape", encodeExprs(b.Shape)}, {"Slice", encodeExprs(b.Slice)}, {"Offset", encodeExpr(b.Offset)},
		{"Like", b.Like}, {"FromJob", b.FromJob}, {"FromBuffer", b.FromBuffer}, {"Gather", b.Gather}, {"Pad", b.Pad},
	}.
		with(b.Table.Columns != nil, "Columns", encodeList(b.Table.Columns, encodeColumn)).
		with(b.Table.Header != "", "Header", b.Table.Header == array.WithHeader).
		with(b.Table.EmptyRows != "", "EmptyRows", string(b.Table.EmptyRows))
}

func encodeColumn(c array.TableColumn) any {
	if c.Name != "" {
		return c.Name
	}
	return c.Index
}

func encodeStep(s jobs.Step) any {
	var launch, fill, copying, swap, snapshot, counted, open object
	switch {
	case s.Launch != nil:
		launch = encodeLaunch(s.Launch)
	case s.Fill != nil:
		fill = object{
			{"Buffer", s.Fill.Buffer}, {"Value", encodeExpr(s.Fill.Value)},
			{"Start", encodeExpr(s.Fill.Start)}, {"Count", encodeExpr(s.Fill.Count)},
		}
	case s.Copy != nil:
		copying = object{
			{"From", s.Copy.From}, {"To", s.Copy.To},
			{"Start", encodeExpr(s.Copy.Start)}, {"Count", encodeExpr(s.Copy.Count)}, {"ToStart", encodeExpr(s.Copy.ToStart)},
		}
	case s.Swap != nil:
		swap = object{{"A", s.Swap.A}, {"B", s.Swap.B}}
	case s.Snapshot != nil:
		snapshot = object{{"Buffer", s.Snapshot.Buffer}} // its name is hashed apart, as no part of Sweep.Kind
	case s.For != nil:
		counted = object{
			{"Index", s.For.Index}, {"Start", encodeExpr(s.For.Start)}, {"Stop", encodeExpr(s.For.Stop)},
			{"Step", encodeExpr(s.For.Step)}, {"Do", encodeList(s.For.Do, encodeStep)},
		}
	case s.While != nil:
		open = object{{"Cond", encodeExpr(s.While.Cond)}, {"Limit", encodeExpr(s.While.Limit)}, {"Do", encodeList(s.While.Do, encodeStep)}}
	}
	return object{
		{"Place", s.Place}, {"If", encodeExpr(s.If)}, {"Launch", launch}, {"Fill", fill}, {"Copy", copying}, {"Swap", swap},
		{"Set", encodeList(s.Set, encodeAssignment)}, {"Snapshot", snapshot}, {"For", counted}, {"While", open},
	}
}

// encodeLaunch leaves out AnyLocal, which only permits what a launch with no local size does.
func encodeLaunch(l *jobs.Launch) object {
	return object{
		{"Kernel", l.Kernel}, {"Named", encodeNamedArgs(l.Named)}, {"Positional", encodeList(l.Positional, encodeArg)},
		{"Global", encodeExprs(l.Global)}, {"Local", encodeExprs(l.Local)}, {"Offset", encodeExprs(l.Offset)},
	}
}

func encodeNamedArgs(args map[string]jobs.Arg) map[string]any {
	if args == nil {
		return nil
	}
	encoded := make(map[string]any, len(args))
	for name, arg := range args {
		encoded[name] = encodeArg(arg)
	}
	return encoded
}

func encodeArg(a jobs.Arg) any {
	var sampler object
	if s := a.Sampler; s != nil {
		sampler = object{{"Normalized", s.Normalized}, {"Address", s.Address}, {"Filter", s.Filter}}
	}
	return object{
		{"Value", encodeExpr(a.Value)}, {"Reinterpret", a.Reinterpret}, {"List", encodeList(a.List, encodeArg)}, {"Null", a.Null},
		{"Local", encodeExpr(a.Local)}, {"Fields", encodeNamedArgs(a.Fields)}, {"Sampler", sampler},
	}
}
