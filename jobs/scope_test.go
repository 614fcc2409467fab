package jobs_test

import (
	"encoding/hex"
	"testing"

	"clbatch/jobs"
	"clbatch/jobs/expr"
	"clbatch/jobs/internal/jobtest"
	"clbatch/storage/array"
)

func TestScopeFollowsSteps(t *testing.T) {
	p := jobtest.NewProject(t)
	s := p.Last(jobtest.Job("a", "each.i = [5]", "vars = { n = 'a.size', twice = 'n * 2', odd = 'n / 2' }",
		"buffers = { a = { type = 'u8', shape = 3 }, b = { type = 'u8', shape = [2, 'i'] } }"))
	scope := s.Job.Scope(p.Task(s, 0))
	scope.Element = func(buffer int, i int64) (expr.Value, error) { return expr.Int(int64(buffer)*100 + i), nil }
	eval := func(text string) any {
		e, err := expr.Parse(text)
		p.Must(err)
		v, err := scope.Eval(e)
		if err != nil {
			return err
		}
		return v
	}
	scope.Swap(0, 1)
	scope.Set("n", expr.Int(7))
	scope.Set("t", expr.Int(1))
	p.Same(eval("[n, twice, a.size, b.size, a[9], b[t]]"), "[7,6,10,3,9,101]")
	p.Refused(eval("b[3]").(error), "3 elements")
	p.Refused(eval("odd").(error), "vars: odd", "ceil_div")

	sizes, _ := expr.Parse("twice + a.width + t")
	list, dst := []*expr.Expr{sizes}, make([]int64, 0, 3)
	p.Same(testing.AllocsPerRun(10, func() {
		scope.Set("t", expr.Int(2))
		_, _ = scope.Ints(dst, list)
	}), 0)

	p.Same([]bool{scope.Has("t"), scope.Has("i"), scope.Has("odd"), scope.Has("a")}, "[true true true false]")
	scope.Unset("t")
	p.Same(scope.Has("t"), false)
}

func TestElements(t *testing.T) {
	for _, c := range []struct {
		typ                array.Type
		value, bytes, back string // no bytes: refused
	}{
		{array.I8, "-128", "80", "-128"}, {array.I8, "128", "", ""}, {array.I8, "-129", "", ""},
		{array.U8, "255.0", "ff", "255"}, {array.U8, "-1", "", ""}, {array.U8, "1.5", "", ""}, {array.I32, "nan", "", ""},
		{array.U16, "258", "0201", "258"}, {array.I32, "-2", "feffffff", "-2"},
		{array.I64, "-9223372036854775808", "0000000000000080", "-9223372036854775808"}, {array.I64, "9223372036854775808", "", ""},
		{array.U64, "18446744073709551615", "ffffffffffffffff", "18446744073709551615"},
		{array.F32, "3", "00004040", "3.0"}, {array.F32, "1e+39", "", ""}, {array.F32, "-inf", "000080ff", "-inf"},
		{array.F16, "65504", "ff7b", "65504.0"}, {array.F16, "65520", "", ""},
		{array.F16, "1 + pow(2.0, -11) + pow(2.0, -40)", "013c", "1.0009765625"}, // just above a tie
		{array.F64, "0.1", "9a9999999999b93f", "0.1"},
	} {
		p := &jobtest.Project{TB: t}
		e, err := expr.Parse(c.value)
		p.Must(err)
		v, err := new(jobs.Job).Scope(&jobs.Task{}).Eval(e)
		p.Must(err)
		element := make([]byte, c.typ.Size())
		if err := jobs.Encode(element, c.typ, v); c.bytes == "" {
			p.Refused(err, c.value)
		} else {
			p.Same([]any{err, hex.EncodeToString(element), jobs.Decode(element, c.typ)}, []any{nil, c.bytes, c.back})
		}
	}
}
