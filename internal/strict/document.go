// Package strict reads TOML by hand, key by key, so that nothing is guessed or passed over: an unknown
// key, a key in the wrong case and a number without its unit are all errors that say where they are.
package strict

import (
	"errors"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"

	"clbatch/internal/fileid"
)

// The limits on a TOML file.
const (
	MaxSize  = 4 << 20
	MaxDepth = 64 // of brackets, and of the parts of a dotted key
)

// document is what the tables of one file share.
type document struct {
	err      error
	literals []literal
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) { return ReadWith(fileid.Open, path, limit) }

// ReadWith is ReadFile with another way to open the file.
func ReadWith(open func(string) (fileid.File, fileid.ID, error), path string, limit int64) ([]byte, error) {
	file, id, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if id.Size > limit {
		return nil, tooLarge(path, limit)
	}
	text := make([]byte, id.Size)
	if _, err := file.ReadAt(text, 0); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return text, nil
}

func tooLarge(path string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
}

// Decode parses a file's text and returns its top table. The path is for messages.
func Decode(path string, text []byte) (*Table, error) {
	if len(text) > MaxSize {
		return nil, tooLarge(path, MaxSize)
	}
	source := string(text)
	literals, err := scan(source)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	top := &Table{place: path, doc: &document{literals: literals}}
	meta, err := toml.Decode(source, &top.values)
	if bad, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s:%d: bad TOML: %s%s", path, bad.Position.Line, bad.Message, syntaxHint(bad.Message))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	top.written = meta.Keys
	return top, nil
}

func syntaxHint(message string) string {
	switch {
	case strings.Contains(message, "out of range for int64"):
		return "; put the number in quotes"
	case strings.Contains(message, "escape"), strings.Contains(message, "hexadecimal digits"):
		return "; a backslash is plain only between 'single quotes'"
	}
	return ""
}
