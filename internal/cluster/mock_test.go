package cluster

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clbatch/devicepool/wire"
	"clbatch/internal/task"
	kit "clbatch/internal/testkit"
)

// mock is an agent with one device, which says what a test tells it to.
type mock struct {
	*rig
	link   *link
	job    wire.Job
	inHand []wire.Task
}

func (r *rig) mock(name string) *mock {
	l, _, err := join(r.T.Context(), r.client().Conn(), hello{Protocol: protocol, Name: name, Cache: 1 << 30})
	r.Must(err)
	m := &mock{rig: r, link: l}
	m.say(note{Added: &added{wire.Device{ID: "mock"}, 1 << 30}})
	return m
}

func (m *mock) say(notes ...note) {
	for i := range notes {
		notes[i].Worker = 1
	}
	_ = m.link.send(&dispatch{notes}) // the coordinator may hang up first
}

// take waits for the next task. Several may come in one message.
func (m *mock) take() wire.Task {
	for len(m.inHand) == 0 {
		var d delivery
		m.Must(m.link.receive(&d))
		if o := d.Orders[1]; o != nil {
			m.inHand = o.Tasks
			if len(o.Jobs) > 0 {
				m.job = o.Jobs[0]
			}
		}
	}
	next := m.inHand[0]
	m.inHand = m.inHand[1:]
	return next
}

// finish sends pieces for a task, and says that it went well.
func (m *mock) finish(task task.ID, pieces ...outputPiece) {
	var notes []note
	for _, piece := range pieces {
		piece.Task = task
		notes = append(notes, note{Piece: &piece})
	}
	m.say(append(notes, note{Ended: &wire.Result{Task: task, Cost: 1}})...)
}

func whole(name string) outputPiece {
	return outputPiece{Name: name, Data: []byte("forged"), Last: true}
}

// forgeries lists the files of a test that hold what whole sends.
func (r *rig) forgeries() (paths []string) {
	r.Must(filepath.WalkDir(filepath.Dir(filepath.Dir(r.Dir)), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.HasPrefix(string(content), "forged") {
				paths = append(paths, path)
			}
		}
		return err
	}))
	return paths
}

const snapshots = `
[[job]]
name = "job"
source = "nap.cl"
each.i = { range = [0, 16] }
buffers.out = { type = "i32", shape = [1], write = "{i}.npy" }
step = [{ for = "t", range = [0, 2], do = [{ write = "out", to = "snap-{i}-{t}.npy" }] }]
`

func TestAgentCannotWriteOutsideItsTasksOutputs(t *testing.T) {
	r := parallelRig(t)
	beside := func(name string) func(own string) []outputPiece {
		return func(own string) []outputPiece { return []outputPiece{whole(own), whole(name)} }
	}
	only := func(change func(*outputPiece)) func(own string) []outputPiece {
		return func(own string) []outputPiece {
			piece := whole(own)
			change(&piece)
			return []outputPiece{piece}
		}
	}
	replies := []func(own string) []outputPiece{
		beside("../escaped.npy"), beside("../../scale.cl"), beside(r.Path("absolute.npy")), beside("a/../../b.npy"),
		beside("manifest.jsonl"), beside(".staging/x.npy"), beside("unasked.npy"), beside(""),
		beside("15.npy"), beside("snap-15-0.npy"), // another task's
		func(own string) []outputPiece { return []outputPiece{whole(own), whole(own)} },
		func(string) []outputPiece { return nil },
		only(func(p *outputPiece) { p.Last = false }),
		only(func(p *outputPiece) { p.Data = append(p.Data, make([]byte, 2<<20)...) }),
		only(func(p *outputPiece) { p.Staged = "../../../../nap.cl" }),
		func(own string) []outputPiece { return []outputPiece{whole(own), whole("snap-15-1.npy")} }, // its own
	}
	run, m := r.coordinate(snapshots), r.mock("rogue")
	for range replies {
		task := m.take()
		m.finish(task.ID(), replies[task.Task.Index](task.Task.Buffers[0].Write)...)
	}
	for _, f := range run.Wait().Ends(kit.Counts{Done: 1, Failed: len(replies) - 1}).Summary().Failures {
		if !strings.Contains(f.Error, "agent rogue") {
			t.Errorf("%s: %s", f.Task, f.Error)
		}
	}
	if got := r.forgeries(); !slices.Equal(got, []string{r.Path("results/job/15.npy"), r.Path("results/job/snap-15-1.npy")}) {
		t.Errorf("the agent wrote %q", got)
	}
}

func TestAgentCannotHaveOtherFilesPublishedFromASharedFolder(t *testing.T) {
	for name, stage := range map[string]func(r *rig, own string) string{
		"path":        func(*rig, string) string { return "../../../../nap.cl" },
		"link":        func(r *rig, own string) string { r.Must(os.Symlink(r.Path("nap.cl"), own+"/x")); return "x" },
		"folder link": func(r *rig, own string) string { r.Must(os.Symlink(r.Dir, own+"/x")); return "x/nap.cl" },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			run, m := r.coordinate(`cluster.shared = ["results"]`+kit.NapJob("job", 1, 0, "")), r.mock("rogue")
			task := m.take()
			own := filepath.Join(m.job.Staging, m.link.session)
			r.Must(os.Mkdir(own, 0o777))
			m.finish(task.ID(), outputPiece{Name: "0.npy", Staged: stage(r, own), Last: true})
			run.Wait().Ends(kit.Counts{Failed: 1}).Says("agent rogue")
			if r.Has("results/job/0.npy") || r.Read("nap.cl") != kit.Nap {
				t.Error("the source was published")
			}
		})
	}
}

func TestAFolderFromAnAgentHoldsOnlyItsOwnFiles(t *testing.T) {
	r := parallelRig(t)
	replies := [][]string{
		{"../escaped"}, {r.Path("absolute")}, {"."}, {""}, {strings.Repeat("a/", 600) + "a"}, slices.Repeat([]string{"c/0"}, 200), {},
		{"zarr.json", "c/0"}, // as it should be
	}
	run, m := r.coordinate(strings.ReplaceAll(kit.NapJob("job", len(replies), 0, ""), ".npy", ".zarr")), r.mock("one")
	for range replies {
		task := m.take()
		name := task.Task.Buffers[0].Write
		var pieces []outputPiece
		for _, file := range replies[task.Task.Index] {
			pieces = append(pieces, outputPiece{Name: name, File: file, Data: []byte("forged")})
		}
		m.finish(task.ID(), append(pieces, outputPiece{Name: name, Last: true})...)
	}
	run.Wait().Ends(kit.Counts{Done: 1, Failed: len(replies) - 1})
	if got := r.forgeries(); !slices.Equal(got, []string{r.Path("results/job/7.zarr/c/0"), r.Path("results/job/7.zarr/zarr.json")}) {
		t.Errorf("the agent wrote %q", got)
	}
}

func TestAgentThatBreaksTheProtocolIsSentAway(t *testing.T) {
	for name, misbehave := range map[string]func(*rig, *mock, task.ID){
		"names its own paths": func(r *rig, m *mock, id task.ID) {
			m.say(note{Ended: &wire.Result{Task: id, Outputs: []task.Output{{Staged: r.Path("nap.cl"), Name: "0.npy"}}}})
		},
		"names its own paths as snapshots": func(r *rig, m *mock, id task.ID) {
			m.say(note{Progress: &wire.Progress{Task: id, News: wire.Snapshots, Files: []task.Output{{Staged: r.Path("nap.cl"), Name: "0.npy"}}}})
		},
		"holds what is no temporary": func(_ *rig, m *mock, id task.ID) {
			m.say(note{Ended: &wire.Result{Task: id, Held: []int{0}, Unwritten: []int{0}}})
		},
		"ends a task that it was not given": func(_ *rig, m *mock, id task.ID) {
			m.finish(task.ID{Job: id.Job, Index: 1}, whole("1.npy"))
		},
		"ends a task twice": func(_ *rig, m *mock, id task.ID) {
			m.say(note{Ended: &wire.Result{Task: id, Verdict: wire.Returned}},
				note{Piece: &outputPiece{Task: id, Name: "0.npy", Data: []byte("forged"), Last: true}},
				note{Ended: &wire.Result{Task: id}})
		},
		"sends nonsense": func(_ *rig, m *mock, _ task.ID) { m.link.sendBytes([]byte("\x03abc")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			run, m := r.coordinate(kit.NapJob("nap", 2, 1, "")), r.mock("rogue")
			misbehave(r, m, m.take().ID())
			run.Await("agent_lost")
			r.agent("sound")
			r.endsOnce(run, 2)
			r.holdsNaps(2, 1)
		})
	}
}
