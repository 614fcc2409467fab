package terminal

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"clbatch/internal/engine"
	"clbatch/internal/insight"
	kit "clbatch/internal/testkit"
	"clbatch/scheduler"
)

func TestMain(m *testing.M) { kit.Main(m) }

// hostile would set the window's title, clear the screen, and turn the text that follows around.
const hostile = "x\x1b]0;title\a\u009b2J\r\u202ey"

var colourCode = regexp.MustCompile("\x1b\\[[0-9]+m")

func staysText(t *testing.T, what, text string) {
	t.Helper()
	if strings.ContainsAny(text, "\x1b\a\u009b\r\u202e") {
		t.Errorf("%s can steer a terminal: %q", what, text)
	}
}

// onTerminal runs the project on a terminal of 100 by 30, and returns all that was written to that.
func onTerminal(p *kit.Project, environment ...string) string {
	p.Env = append(append(p.Env, "SHELL=/bin/sh", "TERM=xterm", "NO_COLOR=", "CLBATCH="+kit.Binary, "PROJECT="+p.Dir), environment...)
	script := exec.Command("script", "-qec", `stty cols 100 rows 30; cd "$PROJECT"; exec "$CLBATCH" run config.toml`, "/dev/null")
	return strings.ReplaceAll(p.SpawnCmd(script).Wait().Exits(1).Out(), "\r\n", "\n")
}

// troubled is a project with a job that takes a while, one that does not build, and a hostile file name.
func troubled(t *testing.T) *kit.Project {
	p := kit.New(t)
	p.Simulate(1)
	p.Write("in/"+hostile+".npy", "torn")
	p.Write("config.toml", kit.NapJob("nap", 4, 400, "")+kit.NapJob("broken", 30, 1, `code = "int x = no_such_name;"`)+
		kit.NapJob("next", 3, 1, `needs = ["broken"]`)+kit.NapJob("torn", 1, 1, "each.f = { glob = \"in/*\" }\nbuffers.in = { read = \"{f}\" }"))
	return p
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("nothing says %q in:\n%s", word, text)
		}
	}
}

var summary = []string{": 4 done, 31 failed, 3 blocked", "30 tasks failed, such as broken[", "config.toml:13:", "3 tasks blocked", "results/nap/", "Bound by "}

func TestATerminalGetsBarsAndASummary(t *testing.T) {
	out := onTerminal(troubled(t))
	says(t, out, "\x1b["+green+"m━", "\x1b["+red+"m━")
	out = strings.NewReplacer(clearBelow, "", wrapOff, "", wrapOn, "").Replace(colourCode.ReplaceAllString(out, ""))
	out = regexp.MustCompile("\r\x1b\\[[0-9]+A").ReplaceAllString(out, "\n")
	says(t, out, append(summary, "/4 ", "● ", " in hand", "no_such_name")...)
	staysText(t, "the run", out)
	if strings.Contains(out, "] done") || strings.Count(out, "] blocked:") != 1 || strings.Count(out, "ERR broken[") > 2 {
		t.Errorf("too much scrolls by:\n%s", out)
	}
}

func TestOutputIsPlainWithoutATerminalOrWithNoColor(t *testing.T) {
	p := troubled(t)
	out := onTerminal(p, "NO_COLOR=1")
	says(t, out, append(summary, "nap[i=0] done")...)
	staysText(t, "the run with NO_COLOR", out)

	p.Env = append(p.Env, "NO_COLOR=")
	run := p.Spawn("run", p.Path("config.toml"), "--force").Wait().Exits(1)
	says(t, run.Out(), summary...)
	staysText(t, "the summary", run.Out())
	if strings.Contains(run.Log(), "\x1b") || len(run.Events("task_failed")) != 31 {
		t.Errorf("the log is not plain and whole:\n%s", run.Log())
	}
	staysText(t, "explain", p.Command("explain", "torn").Exits(0).Says("title").Out())
}

func TestUsersTextStaysText(t *testing.T) {
	report := &insight.Report{
		Running: true,
		Jobs: []insight.Job{{
			JobStatus: engine.JobStatus{
				Name: hostile, Submission: hostile, Folder: hostile, Error: hostile, Waits: []string{hostile}, Total: 2, Tasks: engine.Counts{scheduler.Done: 1},
				Problems: []engine.Problem{{Count: 1, Examples: []engine.Example{{Task: hostile, Device: hostile, Error: hostile, BuildLog: hostile}}}},
			},
			Reasons: []insight.Reason{{First: hostile, Count: 1}},
			Each:    []string{"v"}, Kernels: []insight.Kernel{{Name: hostile, Device: hostile, Values: []string{hostile}, Launches: 1, Timed: 1}},
		}},
		Devices: []insight.Device{{ID: hostile, Name: hostile, State: "aside", Problem: hostile}},
	}
	for what, text := range map[string]string{
		"status": Status(report), "explain": Explain(report.Jobs), "the summary": Summary(report, hostile, true),
		"the bars": colourCode.ReplaceAllString(strings.Join(frame(report, 200, 20), "\n"), ""),
	} {
		says(t, text, "title")
		staysText(t, what, text)
	}
}

func TestStagesAndPartialTasksShow(t *testing.T) {
	job := insight.Job{State: "running", Rate: 0.1, Left: 5, JobStatus: engine.JobStatus{
		Name: "big", Total: 1, Tasks: engine.Counts{scheduler.Running: 1}, Partial: 0.5,
		Stages: []engine.StageStatus{{Name: "first", Done: 1, Total: 1}, {Name: "second", Done: 4, Total: 8}, {Name: "third", Total: 1}},
	}}
	report := &insight.Report{Running: true, Tasks: job.Tasks, Jobs: []insight.Job{job}}
	bars := func() string { return colourCode.ReplaceAllString(frame(report, 100, 20)[0], "") }
	says(t, bars(), " "+strings.Repeat("━", 18)+strings.Repeat("─", 18)+" 0/1 second 4/8  5.0 s left")
	says(t, Status(report), "  second 4/8, 5.0 s left\n")
	says(t, Explain(report.Jobs), "first 1/1, second 4/8, third 0/1")
	says(t, Summary(report, "", true), "Stopped after", "1 waiting")

	// Nothing tells how long the last stage will take.
	job.Stages[1].Done = 8
	report.Jobs[0].Partial, report.Jobs[0].Left = 1, 0
	says(t, bars(), "━ 0/1 third 0/1")
	says(t, Status(report), "  third 0/1\n")
}

func TestBarsFitEveryTerminal(t *testing.T) {
	report := &insight.Report{Submissions: engine.Submissions{Running: 1}}
	for i := range 12 {
		status := engine.JobStatus{Name: strings.Repeat("長い名前\n", i), Total: 1e6, Waits: []string{strings.Repeat("wait ", 50)}}
		report.Jobs = append(report.Jobs, insight.Job{JobStatus: status, State: "waiting"})
		report.Devices = append(report.Devices, insight.Device{ID: fmt.Sprint("agent/a-card-with-a-long-name-", i), State: "up", InHand: i})
	}
	busy := engine.JobStatus{Name: "busy", Total: 2000, Tasks: engine.Counts{scheduler.Done: 900, scheduler.Failed: 100}}
	report.Jobs[11] = insight.Job{JobStatus: busy, State: "running", Rate: 12.5, Left: 80}
	for width := range 130 {
		for _, height := range []int{0, 1, 2, 3, 8, 24, 50} {
			lines := frame(report, width, height)
			if len(lines) > max(height-1, 1) {
				t.Fatalf("%d lines for a height of %d", len(lines), height)
			}
			for _, line := range lines {
				line = colourCode.ReplaceAllString(line, "")
				if columns(line) > width || strings.Contains(line, "\n") {
					t.Fatalf("%q does not fit in %d columns", line, width)
				}
			}
		}
	}
	says(t, colourCode.ReplaceAllString(strings.Join(frame(report, 100, 8), "\n"), ""),
		strings.Repeat("━", 18)+strings.Repeat("─", 18), "1,000/2,000", "13/s  1 min 20 s left  100 failed", "and 10 more jobs", "and 10 more devices")
}

func TestDurationsHaveNoExponent(t *testing.T) {
	for seconds, want := range map[float64]string{0.0123: "12.3 ms", 0.9994: "999 ms", 0.9996: "1.0 s", 59.6: "1 min 0 s"} {
		if got := duration(seconds); got != want {
			t.Errorf("%v s is shown as %q, want %q", seconds, got, want)
		}
	}
}
