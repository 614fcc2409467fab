package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"clbatch/jobs"
)

// encodeArg lays a value out as the device's compiler does.
func encodeArg(dst []byte, scope *jobs.Scope, arg *jobs.Arg, c *ctype) error {
	switch {
	case c.Scalar != 0 && c.Width == 1:
		if arg.Value == nil {
			return errors.New("it takes a number or an expression")
		}
		return scope.Encode(dst, c.Scalar, arg.Value)
	case c.Scalar != 0:
		return encodeList(dst, scope, arg, &ctype{Scalar: c.Scalar, Width: 1, Size: c.Scalar.Size()}, c.Width)
	case c.Element != nil:
		return encodeList(dst, scope, arg, c.Element, c.Size/c.Element.Size)
	case len(c.Members) > 0:
		return encodeFields(dst, scope, arg, c)
	}
	return errors.New("its layout could not be worked out; a struct's members must be declared without macros")
}

func encodeList(dst []byte, scope *jobs.Scope, arg *jobs.Arg, of *ctype, count int) error {
	if arg.Value != nil && of.Width == 1 {
		value, err := scope.Eval(arg.Value)
		if err != nil {
			return err
		}
		if value.IsList() && len(value.Items()) == count {
			for i, item := range value.Items() {
				err = errors.Join(err, jobs.Encode(dst[i*of.Size:], of.Scalar, item))
			}
			return err
		}
	}
	if len(arg.List) != count {
		return fmt.Errorf("it takes a list of %d values", count)
	}
	for i := range arg.List {
		if err := encodeArg(dst[i*of.Size:], scope, &arg.List[i], of); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func encodeFields(dst []byte, scope *jobs.Scope, arg *jobs.Arg, c *ctype) error {
	names := func() (list []string) {
		for _, m := range c.Members {
			list = append(list, m.Name)
		}
		return list
	}
	if len(arg.Fields) == 0 {
		return fmt.Errorf("it is a struct, so give it { fields = { … } } with %s", strings.Join(names(), ", "))
	}
	given := 0
	for i := range c.Members {
		m := &c.Members[i]
		if field, ok := arg.Fields[m.Name]; ok {
			given++
			if err := encodeArg(dst[m.Offset:], scope, &field, &m.Of); err != nil {
				return fmt.Errorf("field %q: %w", m.Name, err)
			}
		}
	}
	if given < len(arg.Fields) {
		for _, name := range slices.Sorted(maps.Keys(arg.Fields)) {
			if !slices.Contains(names(), name) {
				return fmt.Errorf("the struct has no field %q%s", name, jobs.Nearest(name, names()))
			}
		}
	}
	for _, m := range c.Members {
		// One member of a union stands for the others.
		covered := slices.ContainsFunc(c.Members, func(other member) bool {
			_, ok := arg.Fields[other.Name]
			return ok && other.Offset < m.Offset+m.Of.Size && m.Offset < other.Offset+other.Of.Size
		})
		if !covered {
			return fmt.Errorf("field %q is not given", m.Name)
		}
	}
	return nil
}
