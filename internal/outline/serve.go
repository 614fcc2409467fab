package outline

import (
	"errors"
	"fmt"
	"io/fs"
	"net/rpc"
	"os"

	"clbatch/internal/fileid"
	"clbatch/storage/array"
)

// Question asks for the outline of one version of a file.
type Question struct {
	Path    string
	ID      fileid.ID
	Options array.ReadOptions
}

// Answer has an outline, or says why not.
type Answer struct {
	Outline array.Outline
	Changed bool // the file has another ID
	Error   string
	Passing bool // the error does not follow from what the file holds
}

// Serve answers the questions on standard input, side by side, and exits when that closes.
func Serve() error {
	server := rpc.NewServer()
	if err := server.RegisterName("Parser", parser{}); err != nil {
		return err
	}
	server.ServeConn(pipes{parent{}, os.Stdout})
	return nil
}

// parent is standard input. ServeConn would first finish tables that nobody waits for any more.
type parent struct{}

func (parent) Read(p []byte) (int, error) {
	n, err := os.Stdin.Read(p)
	if err != nil {
		os.Exit(0)
	}
	return n, nil
}

type parser struct{}

// Outline is called by net/rpc.
func (parser) Outline(q Question, a *Answer) error {
	defer func() {
		if cause := recover(); cause != nil {
			*a = Answer{Error: fmt.Sprintf("%s: a bug in clbatch stopped its parsing: %v", q.Path, cause)}
		}
	}()
	outline, err := parse(q)
	*a = Answer{Outline: outline, Changed: errors.Is(err, ErrChanged)}
	if err != nil {
		a.Error = err.Error()
		a.Passing = errors.As(err, new(*fs.PathError))
	}
	return nil
}

// parse reads no file but the one that was identified, so the limits on where a job may read hold here too.
func parse(q Question) (array.Outline, error) {
	q.ID.Outwait()
	file, id, err := fileid.Open(q.Path)
	if err != nil {
		return array.Outline{}, err
	}
	defer file.Close()
	if id != q.ID {
		return array.Outline{}, ErrChanged
	}
	return array.OutlineTable(file, id.Size, q.Path, q.Options)
}
