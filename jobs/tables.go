package jobs

import (
	"errors"
	"fmt"

	"clbatch/internal/outline"
	"clbatch/internal/strict"
	"clbatch/storage/array"
)

const maxColumnIndex = 1 << 30

// tableKeys describe the file in a buffer's read or, if that is no table, in its expect.
var tableKeys = []string{"columns", "header", "empty_rows"}

func parseTableKeys(t *strict.Table) (keys array.TableKeys) {
	for _, key := range tableKeys {
		if t.Has(key) && !t.Has("read") && !t.Has("expect") {
			t.Failf(key, "it goes only with a table in read or expect")
		}
	}
	if t.Has("header") {
		keys.Header = array.NoHeader
	}
	if t.Bool("header") {
		keys.Header = array.WithHeader
	}
	keys.EmptyRows = array.EmptyRows(t.Choice("empty_rows", "", string(array.SkipEmpty), string(array.NaNEmpty)))
	items, _ := t.Value("columns").([]any)
	if t.Has("columns") && len(items) == 0 {
		t.Mismatch("columns", `a list such as ["x", "y"] or [1, 2]`, t.Value("columns"))
	}
	for _, item := range items {
		name, _ := item.(string)
		index, isNumber := item.(int64)
		if name == "" && (!isNumber || index < 0 || index > maxColumnIndex) {
			t.Mismatch("columns", "a column's name, or its number from 0", item)
		}
		keys.Columns = append(keys.Columns, array.TableColumn{Name: name, Index: int(index)})
	}
	return keys
}

// placeTableKeys gives a buffer's table keys to the file that they describe, once its name is known.
func (r *resolver) placeTableKeys(b int) error {
	spec, buffer := &r.Job.Buffers[b], &r.task.Buffers[b]
	switch {
	case !spec.Table.Given(), r.readsTable(b):
	case buffer.Expect != nil && array.IsTable(buffer.Expect.Path):
		buffer.ExpectTable = spec.Table
	default:
		return array.ErrNotTable
	}
	return nil
}

func (r *resolver) readsTable(b int) bool {
	return r.Job.Buffers[b].Read != nil && array.IsTable(r.task.Buffers[b].Inputs[0].Path)
}

// describeTable is readHeader for a table, which another process parses.
func describeTable(open opener, path string, o array.ReadOptions) (description, error) {
	table, err := outlineOf(open, path, o)
	if err != nil {
		return description{}, err
	}
	h, err := table.Apply(path, o)
	return description{h, table.Since, table.Warning}, err
}

func outlineOf(open opener, path string, o array.ReadOptions) (array.Outline, error) {
	if o.Written && len(o.Shape) > 0 { // the worker that parses it will check that
		return array.Outline{Header: array.Header{Type: o.Type, Shape: o.Shape}}, nil
	}
	const tries = 3
	for range tries {
		file, id, err := open(path)
		if err != nil {
			return array.Outline{}, err
		}
		file.Close()
		table, err := outline.Of(path, id, o)
		if !errors.Is(err, outline.ErrChanged) {
			return table, err
		}
	}
	return array.Outline{}, fmt.Errorf("%s keeps changing; wait until it has been written", path)
}

// Warning is a doubt about one version of a file, which is read all the same.
type Warning struct {
	File Input
	Text string // it names the file
}

// Warnings gives the doubts about the inputs of a task that has been resolved.
func (t *Task) Warnings() (warnings []Warning) {
	for i := range t.Buffers {
		if b := &t.Buffers[i]; b.warning != "" {
			warnings = append(warnings, Warning{b.Inputs[0], b.warning})
		}
	}
	return warnings
}
