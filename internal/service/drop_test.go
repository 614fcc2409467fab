package service_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestEachDropOfANameHasItsOwnResults(t *testing.T) {
	s := newSite(t).serve(watch + scale("taken", "inbox/x.npy", 1, ""))
	for i, name := range []string{"scan", "scan.2", "scan.3"} {
		s.drop("scan", scale("scale", "x.npy", i, ""))
		if r := s.ends("done/"+name, kit.Counts{Done: 1}); r.Results != s.Path("results/"+name) {
			t.Errorf("the results of %s are said to be in %s", name, r.Results)
		}
		s.holds(name+"/scale/y.npy", float32(i), float32(2*i))
	}
	s.drop("taken", double)
	s.ends("done/taken.2", kit.Counts{Done: 1})
	s.Stop(syscall.SIGTERM).Exits(0)
}

func TestDropsRunExactlyOnceAcrossKills(t *testing.T) {
	const rounds, perRound = 4, 50
	s := newSite(t)
	ran := map[string]int{}
	note := func() {
		for _, e := range s.Events("task_done") {
			ran[e.Submission]++
		}
	}
	for round := range rounds {
		s.serve(watch)
		for i := round * perRound; i < (round+1)*perRound; i++ {
			s.drop(fmt.Sprint("j", i), scale("scale", "x.npy", i, ""))
		}
		s.Await([]string{"task_done", "submission_done"}[round%2])
		s.Stop(syscall.SIGKILL)
		note()
		if done := s.Events("submission_done"); len(done) > 0 { // no later run would mend its record
			s.contains(s.Command("status", done[len(done)-1].Submission, "--json").Out(), `"state":"done"`)
		}
	}
	s.Process = s.Project.Run("", "--once").Exits(0)
	note()
	for i := range rounds * perRound {
		name := fmt.Sprint("j", i)
		if r := s.receipt("done/" + name); r.Done+r.Cached != 1 || ran[name] > 1 {
			t.Errorf("%s was reported done %d times; its receipt is %+v", name, ran[name], r)
		}
		s.holds(name+"/scale/y.npy", float32(i), float32(2*i))
	}
	for folder, want := range map[string]int{"results": rounds * perRound, "inbox/done": 2 * rounds * perRound, "inbox/failed": 0, "inbox/.running": 0} {
		if entries, _ := os.ReadDir(s.Path(folder)); len(entries) != want {
			t.Errorf("%s has %d entries, want %d", folder, len(entries), want)
		}
	}
}

func TestStoppedSubmissionGoesOnWhereItWas(t *testing.T) {
	s := newSite(t).serve(watch)
	s.drop("long", kit.NapJob("nap", 100, 30, ""))
	s.drop("waits", scale("scale", "late.npy", 2, ""))
	s.Await("submission_waiting")
	s.Await("task_done")
	before := len(s.Stop(syscall.SIGTERM).Exits(0).Events("task_done"))
	s.save("inbox/late.npy", 4)
	s.serve("")
	if r := s.receipt("done/long"); before < 100 && r.Counts != (kit.Counts{Done: 100 - before, Cached: before}) {
		t.Errorf("%d were done before, and the receipt is %+v", before, r)
	}
	s.ends("done/waits", kit.Counts{Done: 1})
}

// overtake runs a later drop to its end, which shows that the service has passed over what is older.
func (s *site) overtake() {
	s.T.Helper()
	name := fmt.Sprint("later", len(s.Events("submission_done")))
	s.drop(name, double)
	s.ends("done/"+name, kit.Counts{Done: 1})
	s.Until(name+" in the log", func() bool { return strings.Contains(s.Log(), name+" is done") })
}

// begin writes the start of a file and keeps it open. The function writes the rest and closes it.
func (s *site) begin(name, start, rest string) (finish func()) {
	file, err := os.Create(s.Path(name))
	s.Must(err)
	_, err = file.WriteString(start)
	s.Must(err)
	return func() {
		_, err := file.WriteString(rest)
		s.Must(err)
		s.Must(file.Close())
	}
}

func TestNothingIsReadWhileItsWriterHasItOpen(t *testing.T) {
	s := newSite(t)
	// Each first part would be valid by itself.
	finishers := []func(){
		s.begin("inbox/job.toml", scale("a", "x.npy", 2, ""), scale("b", "x.npy", 2, "")),
		s.begin("inbox/slow.txt", "1\n", "2\n"),
		s.begin("inbox/gain.h", "#define gain_of(g) 0\n", "#undef gain_of\n#define gain_of(g) g\n"),
	}
	s.Write("inbox/headed.cl", "#include \"gain.h\"\n"+strings.Replace(kit.Scale, "* gain", "* gain_of(gain)", 1))
	s.drop("input", strings.Replace(double, `"x.npy"`, `"slow.txt", type = "f32"`, 1))
	s.drop("header", strings.Replace(double, "scale.cl", "headed.cl", 1))
	s.serve(watch).awaitEvents("submission_waiting", 2)
	s.overtake()
	for _, finish := range finishers {
		finish()
	}
	s.ends("done/job", kit.Counts{Done: 2})
	for _, name := range []string{"input", "header"} {
		s.ends("done/"+name, kit.Counts{Done: 1})
		s.holds(name+"/scale/y.npy", 2, 4)
	}
}

func TestFilesMayArriveAfterTheirJob(t *testing.T) {
	s := newSite(t).serve(watch)
	s.drop("input", scale("scale", "new/y.npy", 2, ""))
	s.drop("glob", each("scale", "new/*.npy", false))
	s.drop("source", strings.Replace(double, "scale.cl", "new/k.cl", 1))
	s.drop("header", strings.Replace(double, `source = "scale.cl"`, `code = '#include "new/k.cl"'`, 1))
	s.awaitEvents("submission_waiting", 4)
	s.overtake()
	s.save("new/y.npy", 1, 2)
	s.Write("new/k.cl", kit.Scale)
	s.Must(os.Rename(s.Path("new"), s.Path("inbox/new")))
	for _, name := range []string{"input", "glob", "source", "header"} {
		s.ends("done/"+name, kit.Counts{Done: 1})
		s.holds(name+"/scale/y.npy", 2, 4)
	}
}

func TestWaitForFilesEnds(t *testing.T) {
	s := newSite(t).serve(strings.Replace(watch, "1h", "0s", 1))
	defer s.begin("inbox/open.txt", "1\n", "")()
	s.drop("missing", scale("scale", "none.npy", 2, "")+scale("other", "x.npy", 2, ""))
	s.drop("open", strings.Replace(double, `"x.npy"`, `"open.txt", type = "f32"`, 1))
	s.drop("source", strings.Replace(double, "scale.cl", "none.cl", 1))
	s.contains(s.ends("failed/missing", kit.Counts{Done: 1, Failed: 1}).Failures[0].Error, "none.npy")
	s.contains(s.ends("failed/open", kit.Counts{Failed: 1}).Failures[0].Error, "still being written")
	s.contains(s.receipt("failed/source").Error, "watch.input_wait")
}

func TestRefusedFilesGetAReceiptThatSaysWhy(t *testing.T) {
	s := newSite(t)
	s.Write("elsewhere.toml", double)
	s.Must(os.Symlink("../elsewhere.toml", s.Path("inbox/link.toml")))
	s.Must(syscall.Mkfifo(s.Path("inbox/pipe.toml"), 0o666))
	s.Must(syscall.Mkfifo(s.Path("inbox/pipe.cl"), 0o666))
	s.Write("inbox/huge.toml", "")
	s.Must(os.Truncate(s.Path("inbox/huge.toml"), 1<<32))
	why := map[string]string{"link": "symbolic link", "pipe": "not a regular file", "huge": "over the limit"}
	for name, c := range map[string][2]string{
		"syntax":   {"[[job\n", "syntax.toml"},
		"empty":    {"", "job"},
		"binary":   {"\x00\xff", "binary.toml"},
		"settings": {`results = "/elsewhere"` + double, "results"},
		"key":      {scale("scale", "x.npy", 2, "retrys = 1"), "retries"},
		"follow":   {each("scale", "*.npy", true), "follow = true"},
		"piped":    {strings.Replace(double, "scale.cl", "pipe.cl", 1), "pipe.cl"},
		"many":     {kit.NapJob("nap", 1e9, 0, ""), "limit"},
	} {
		s.drop(name, c[0])
		why[name] = c[1]
	}
	s.serve(watch)
	for name, word := range why {
		s.contains(s.ends("failed/"+name, kit.Counts{}).Error, word)
	}
	if s.Has("results") {
		t.Error("a refused file has made a results folder")
	}
	s.overtake()
}

func TestDroppedJobKeepsToItsFolders(t *testing.T) {
	s := newSite(t)
	s.save("private/x.npy", 7)
	s.Write("private/k.cl", kit.Scale)
	s.save("inbox-too/x.npy", 7)
	s.save("allowed/x.npy", 3)
	for link, target := range map[string]string{
		"inbox/file.npy": "../private/x.npy", "inbox/folder": "../private", "allowed/back": "../private", "inbox/fine": "../allowed",
	} {
		s.Must(os.Symlink(target, s.Path(link)))
	}
	read := func(path string) string { return scale("scale", path, 2, "") }
	with := func(line string) string { return scale("scale", "x.npy", 2, line) }
	const outside = "may read"
	cases := [][2]string{
		{read("../private/x.npy"), outside},
		{read("../private/none.npy"), outside},
		{read(s.Path("private/x.npy")), outside},
		{read("../inbox-too/x.npy"), outside},
		{read("file.npy"), outside},
		{read("folder/x.npy"), outside},
		{read("fine/back/x.npy"), outside},
		{scale("scale", "{d}/x.npy", 2, `each.d = ["../private"]`), outside},
		{read("../private/x.npy") + "\n# clbatch submit: relative paths start at " + fmt.Sprintf("%q", s.Path("private")), outside},
		{strings.Replace(double, `write = "y.npy"`, `expect = "file.npy"`, 1), outside},
		{strings.Replace(double, "scale.cl", "folder/k.cl", 1), outside},
		{each("scale", "../private/*.npy", false), outside},
		{each("scale", "f*/x.npy", false), outside},
		{with("each.s.table = '../private/k.cl'"), outside},
		{with("each.s.table = 'folder/none.csv'"), outside},
		{with("each.d.glob = '../private/*/'"), outside},
		{with("each.d = ['../private']\neach.f.glob = '{d}/*'"), outside},
		{with(`where = "shape('file.npy')[0] > 0"`), outside},
		{with(`defines.N = "{shape('../private/x.npy')[0]}"`), outside},
		{with(`code = '#include "../private/k.cl"'`), outside},
		{with("defines.H = '\"folder/k.cl\"'\ncode = '#include H'"), outside},
		{with(`include = "folder"`), outside},
		{with(`options = "-I ../private"`), outside},
		{with(`options = "-include ../private/k.cl"`), "refused"},
		{with("each.o = ['-include']\noptions = '{o} ../private/k.cl'"), "refused"},
		{strings.Replace(double, "y.npy", "../y.npy", 1), "folder"},
		{strings.Replace(double, "y.npy", s.Path("private/y.npy"), 1), "folder"},
		{scale("../up", "x.npy", 2, ""), "name"},
	}
	for i, c := range cases {
		s.drop(fmt.Sprint(i), c[0])
	}
	s.drop("root", read("fine/x.npy"))
	s.serve(watch + `watch.read_roots = ["allowed"]`)
	for i, c := range cases {
		r := s.receipt(fmt.Sprint("failed/", i))
		s.contains(fmt.Sprint(i, r.Error, r.Failures), c[1])
	}
	s.ends("done/root", kit.Counts{Done: 1})
	s.holds("root/scale/y.npy", 6)
	s.Must(filepath.WalkDir(s.Path(""), func(path string, _ os.DirEntry, err error) error {
		if filepath.Base(path) == "y.npy" && path != s.Path("results/root/scale/y.npy") {
			t.Errorf("%s was written", path)
		}
		return err
	}))
}

func TestLinkThatChangesInTheQueueLeadsNowhere(t *testing.T) {
	s := newSite(t)
	s.Simulate(1)
	s.save("private/x.npy", 7, 7)
	s.Must(os.Symlink("x.npy", s.Path("inbox/link.npy")))
	s.serve(watch)
	device := s.Await("worker_started").Device
	s.Command("devices", "pause", device).Exits(0)
	s.drop("swap", scale("scale", "link.npy", 2, ""))
	s.Until("the task to be ready", func() bool { return strings.Contains(s.Command("explain", "swap").Out(), "the next needs") })
	s.Must(os.Remove(s.Path("inbox/link.npy")))
	s.Must(os.Symlink("../private/x.npy", s.Path("inbox/link.npy")))
	s.Command("devices", "resume", device).Exits(0)
	s.contains(s.ends("failed/swap", kit.Counts{Failed: 1}).Failures[0].Error, "may read")
}

func TestHugeAndCrashingSubmissionsHoldUpNoOther(t *testing.T) {
	s := newSite(t).serve(watch)
	s.drop("huge", kit.NapJob("nap", 200_000, 20, ""))
	s.Await("task_done")
	s.Write("inbox/wild.cl", strings.Replace(kit.Scale, "out[i]", "out[i + (1L << 40)]", 1))
	s.drop("wild", strings.Replace(double, "scale.cl", "wild.cl", 1))
	s.overtake()
	s.ends("failed/wild", kit.Counts{Failed: 1})
	s.overtake()
	s.Command("cancel", "huge").Exits(0)
	if r := s.receipt("failed/huge"); r.Failed > 0 || r.Done+r.Cancelled != 200_000 {
		t.Errorf("got %+v", r)
	}
	// A sweep starts with its first task, whichever of them were prepared first.
	if !s.Has("results/huge/nap/0.npy") {
		t.Error("task 0 has not run")
	}
}

func TestOnceEmptiesTheFolderAndExitsAsABatch(t *testing.T) {
	s := newSite(t)
	s.Project.Run(watch, "--once").Ends(kit.Counts{})
	s.drop("good", double)
	s.save("frames/a.npy", 1)
	s.Project.Run(watch+each("own", "frames/*.npy", true), "--once").Ends(kit.Counts{Done: 2})
	s.drop("bad", "[[job")
	s.Project.Run(watch, "--once").Exits(1).Says("bad.toml")
	s.drop("nowhere", scale("scale", "x.npy", 2, `devices = ["no such card"]`))
	s.Project.Run(watch, "--once").Ends(kit.Counts{Failed: 1})

	defer s.begin("inbox/open.toml", double, "")()
	s.Project.Run(strings.Replace(watch, "1h", "0s", 1), "--once").Exits(0).Await("drop_left")
	if !s.Has("inbox/open.toml") {
		t.Error("the open file was taken")
	}
	s.Drivers()
	s.Project.Run(watch, "--once").Exits(3)
	s.Project.Run(double, "--once").Exits(2).Says("watch.dir")
}

func TestConfigAndItsJobFilesAreNeverTaken(t *testing.T) {
	s := newSite(t)
	s.Project.Run(`watch.dir = "."`).Exits(2).Says("would itself be taken")
	s.drop("standing", double)
	s.Project.Run(watch + `jobs = "inbox/*.toml"`).Exits(2).Says("standing.toml is in the watch folder")
}
