package service_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestMain(m *testing.M) { kit.Main(m) }

// watch is a config. Its wait for inputs is never reached.
const watch = `watch.dir = "inbox"
watch.settle = "50ms"
watch.input_wait = "1h"
`

// forever is how long a nap lasts that only a cancel can end, in milliseconds.
const forever = 3_600_000

// site is a project whose inbox holds the kernels, and x.npy with the values 1 and 2.
type site struct {
	*kit.Project
	*kit.Process // the service
}

func newSite(t testing.TB) *site {
	s := &site{Project: kit.New(t)}
	s.Write("inbox/scale.cl", kit.Scale)
	s.Write("inbox/nap.cl", kit.Nap)
	s.save("inbox/x.npy", 1, 2)
	return s
}

// serve starts the service. An empty config keeps the last.
func (s *site) serve(config string) *site {
	s.T.Helper()
	s.Process = s.Start(config)
	s.Await("ready")
	return s
}

func (s *site) save(name string, values ...float32) { kit.Save(s.Project, name, values) }

func (s *site) holds(name string, want ...float32) {
	s.T.Helper()
	kit.Holds(s.Project, "results/"+name, want...)
}

func (s *site) drop(name, text string) {
	s.Write("inbox/.part", text)
	s.Must(os.Rename(s.Path("inbox/.part"), s.Path("inbox/"+name+".toml")))
}

func (s *site) awaitFile(name string) {
	s.T.Helper()
	s.Until(name, func() bool { return s.Has(name) })
}

func (s *site) awaitEvents(kind string, count int) []kit.Event {
	s.T.Helper()
	s.Until(fmt.Sprint(count, " of ", kind), func() bool { return len(s.Events(kind)) >= count })
	return s.Events(kind)
}

type receipt struct {
	kit.Summary
	Results string
}

// receipt waits for a submission's end, which is given as done/NAME or failed/NAME.
func (s *site) receipt(end string) (r receipt) {
	s.T.Helper()
	_, name, _ := strings.Cut(end, "/")
	s.Until("the receipt "+end, func() bool { return s.Has("inbox/done/"+name+".json") || s.Has("inbox/failed/"+name+".json") })
	if !s.Has("inbox/" + end + ".toml") {
		s.T.Fatalf("there is no %s; the log is\n%s", end, s.Log())
	}
	s.Must(json.Unmarshal([]byte(s.Read("inbox/"+end+".json")), &r))
	return r
}

func (s *site) ends(end string, want kit.Counts) receipt {
	s.T.Helper()
	r := s.receipt(end)
	if r.Counts != want {
		s.T.Fatalf("%s: got %+v, want %+v", end, r, want)
	}
	return r
}

func (s *site) contains(text, word string) {
	if !strings.Contains(text, word) {
		s.T.Helper()
		s.T.Errorf("%q does not say %q", text, word)
	}
}

// awaitRunning waits until a task of the job or submission is on a device.
func (s *site) awaitRunning(name string) {
	s.T.Helper()
	s.Until(name+" to run", func() bool { return strings.Contains(s.Command("explain", name).Out(), "on devices") })
}

// scale is a job that writes y.npy.
func scale(name, read string, gain int, extra string) string {
	return fmt.Sprintf(`
[[job]]
name = %q
source = "scale.cl"
%s
buffers.in = { read = %q }
buffers.out = { like = "in", write = "y.npy" }
step = [{ kernel = "scale", args = { gain = %d }, global = "in.size" }]
`, name, extra, read, gain)
}

// double is the usual job.
var double = scale("scale", "x.npy", 2, "")

// each is a job that doubles the files of a glob.
func each(name, glob string, follow bool) string {
	job := scale(name, "{f}", 2, fmt.Sprintf("each.f = { glob = %q, follow = %t }", glob, follow))
	return strings.Replace(job, "y.npy", "{f.name}", 1)
}
