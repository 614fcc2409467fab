// Package enginetest runs an engine on a real store and a fake worker, for tests of who runs what and when.
package enginetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"clbatch/devicepool/wire"
	"clbatch/internal/engine"
	"clbatch/storage"
)

// DeviceID names the rig's one device.
const DeviceID = "fake"

// Rig is a project folder with an engine at work in it.
type Rig struct {
	*Worker
	T      *testing.T
	Dir    string
	Engine *engine.Engine

	passes chan engine.PassEnded
}

// New starts an engine, which the end of the test closes.
func New(t *testing.T) *Rig {
	r := &Rig{T: t, Dir: t.TempDir(), passes: make(chan engine.PassEnded, 1000)}
	store, err := storage.Open(r.Path(".clbatch"), func(message string) { t.Error(message) })
	r.Must(err)
	r.Engine = engine.Start(engine.Options{Store: store, Log: zerolog.Nop(), Observers: []engine.Observer{r}})
	r.Worker = newWorker(t, r.Engine)
	t.Cleanup(func() {
		r.close()
		r.Engine.Close()
		r.Must(store.Close())
	})
	r.Engine.Added(wire.Device{ID: DeviceID, MaxBuffer: 1 << 30}, 1<<30, r.Worker)
	r.Engine.DevicesKnown()
	return r
}

// Observe implements engine.Observer.
func (r *Rig) Observe(event engine.Event) {
	if pass, ok := event.(*engine.PassEnded); ok {
		r.passes <- *pass
	}
}

// AwaitPass waits for the end of the next pass.
func (r *Rig) AwaitPass() engine.PassEnded { return <-r.passes }

// Path gives a file's place in the project.
func (r *Rig) Path(name string) string { return filepath.Join(r.Dir, name) }

// Has reports whether a file of the project exists.
func (r *Rig) Has(name string) bool {
	_, err := os.Stat(r.Path(name))
	return err == nil
}

// Write puts a file in place at one stroke.
func (r *Rig) Write(name, text string) {
	r.Must(os.MkdirAll(filepath.Dir(r.Path(name)), 0o777))
	r.Must(os.WriteFile(r.Path(".part"), []byte(text), 0o666))
	r.Must(os.Rename(r.Path(".part"), r.Path(name)))
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	if err != nil {
		r.T.Helper()
		r.T.Fatal(err)
	}
}

// Same compares two values as they are printed.
func (r *Rig) Same(got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.T.Helper()
		r.T.Fatalf("got %v, want %v", got, want)
	}
}

// Job is the text of a job whose tasks each write one file. Its lines may give it a buffer `in`.
func Job(name, write, lines string) string {
	return fmt.Sprintf(`
[[job]]
name = %q
code = "kernel void k(global uchar *out) {}"
buffers.out = { type = "u8", shape = [1], write = %q }
step = [{ kernel = "k", global = 1 }]
%s
`, name, write, lines)
}
