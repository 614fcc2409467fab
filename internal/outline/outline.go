// Package outline learns the shape of tables for the main process, which must not parse them: that
// takes time and memory that grow with the file. A subprocess does it, once for each version of a file.
package outline

import (
	"errors"
	"sync"

	"clbatch/internal/fileid"
	"clbatch/storage/array"
)

// generation is how many outlines are kept at least. Twice as many may be.
const generation = 1 << 14

// ErrChanged means that the file is no longer the one with that ID.
var ErrChanged = errors.New("it changed while it was read")

type key struct {
	path    string
	id      fileid.ID
	parsing string
}

var known = struct {
	sync.Mutex
	recent, older map[key]func() Answer
}{recent: map[key]func() Answer{}}

// Of gives the outline of one version of a table. Callers that ask at the same time share one parse.
func Of(path string, id fileid.ID, o array.ReadOptions) (array.Outline, error) {
	k := key{path, id, o.Parsing()}
	answer := remember(k, func() Answer { return ask(Question{path, id, o}) })()
	if answer.Changed || answer.Passing {
		forget(k)
	}
	switch {
	case answer.Changed:
		return array.Outline{}, ErrChanged
	case answer.Error != "":
		return array.Outline{}, errors.New(answer.Error)
	}
	return answer.Outline, nil
}

func remember(k key, find func() Answer) func() Answer {
	known.Lock()
	defer known.Unlock()
	if once := known.recent[k]; once != nil {
		return once
	}
	once := known.older[k]
	if once == nil {
		once = sync.OnceValue(find)
	}
	if len(known.recent) == generation {
		known.older = known.recent
		known.recent = map[key]func() Answer{}
	}
	known.recent[k] = once
	return once
}

func forget(k key) {
	known.Lock()
	defer known.Unlock()
	delete(known.recent, k)
	delete(known.older, k)
}
