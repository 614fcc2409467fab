// Package outline learns the shape of tables for the main process, which must not parse them: that
// takes time and memory that grow with the file. A subprocess does it, once for each version of a file.
package outline

import (
	"errors"

	"clbatch/internal/memo"
	"clbatch/internal/task"
	"clbatch/storage/array"
)

// ErrChanged means that the file is no longer the one with that ID.
var ErrChanged = errors.New("it changed while it was read")

type key struct {
	table   task.Input
	parsing string
}

var known memo.Map[key, Answer]

// Of gives the outline of one version of a table. Callers that ask at the same time share one parse.
func Of(table task.Input, o array.ReadOptions) (array.Outline, error) {
	k := key{table, o.Parsing()}
	answer := known.Get(k, func() Answer { return ask(Question{table.Path, table.ID, o}) })
	if answer.Changed || answer.Passing {
		known.Forget(k)
	}
	switch {
	case answer.Changed:
		return array.Outline{}, ErrChanged
	case answer.Error != "":
		return array.Outline{}, errors.New(answer.Error)
	}
	return answer.Outline, nil
}
