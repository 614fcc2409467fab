// Package terminal shows a run as text: moving bars while it lasts, and tables when asked.
package terminal

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"clbatch/internal/engine"
	"clbatch/internal/insight"
	"clbatch/internal/logging"
	"clbatch/scheduler"
)

// page gathers text. Whatever goes through it cannot steer a terminal.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(logging.Printable(fmt.Sprintf(format, args...)) + "\n")
}

// table writes rows in aligned columns.
func (p *page) table(rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(w, oneLine(cell)+"\t")
		}
		_, _ = io.WriteString(w, "\n")
	}
	_ = w.Flush()
	for row := range strings.Lines(aligned.String()) {
		p.line("%s", strings.TrimRight(row, " \n"))
	}
}

func oneLine(text string) string {
	return logging.Printable(strings.NewReplacer("\n", " ", "\t", " ").Replace(text))
}

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+by)
}

func number(n int) string { return humanize.Comma(int64(n)) }

func count(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, "") }

// counts lists the states that have tasks, the ended ones first.
func counts(c engine.Counts) string {
	var parts []string
	for _, state := range [...]scheduler.State{
		scheduler.Done, scheduler.Cached, scheduler.Failed, scheduler.Blocked, scheduler.Cancelled,
		scheduler.Running, scheduler.Ready, scheduler.Waiting,
	} {
		if c[state] > 0 {
			parts = append(parts, number(c[state])+" "+state.String())
		}
	}
	if len(parts) == 0 {
		return "no tasks"
	}
	return strings.Join(parts, ", ")
}

func duration(seconds float64) string {
	switch s := int(seconds + 0.5); {
	case seconds < 1e-3:
		return fmt.Sprintf("%.1f µs", seconds*1e6)
	case seconds < 0.9995: // more would round to 1e+03
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	case s < 10:
		return fmt.Sprintf("%.1f s", seconds)
	case s < 60:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min %d s", s/60, s%60)
	default:
		return fmt.Sprintf("%d h %d min", s/3600, s/60%60)
	}
}

// stages lists how far some stages are.
func stages(list []engine.StageStatus) string {
	var texts []string
	for _, s := range list {
		texts = append(texts, s.Name+" "+number(s.Done)+"/"+number(s.Total))
	}
	return strings.Join(texts, ", ")
}

// underWay gives the stages that are partly done, or else the first that is not done.
func underWay(list []engine.StageStatus) []engine.StageStatus {
	open := slices.DeleteFunc(slices.Clone(list), func(s engine.StageStatus) bool { return s.Done == s.Total })
	begun := slices.DeleteFunc(slices.Clone(open), func(s engine.StageStatus) bool { return s.Done == 0 })
	if len(begun) > 0 {
		return begun
	}
	return open[:min(len(open), 1)]
}

// round says how far a long task is.
func round(l engine.LoopStatus) string {
	if l.Rounds == 0 {
		return "round " + humanize.Comma(l.Round)
	}
	return "round " + humanize.Comma(l.Round) + "/" + humanize.Comma(l.Rounds)
}

// pace gives a job's rate, and the time that it has left or that it took. Where its tasks have stages
// or are long, their progress stands in for the rate. Either may be empty.
func pace(j *insight.Job) (rate, when string) {
	switch {
	case len(j.Stages) > 0:
		rate = stages(underWay(j.Stages))
	case len(j.Loops) > 0 && j.Loops[0].Device != "":
		rate = round(j.Loops[0])
	case j.Rate == 0:
	case j.Rate >= 10:
		rate = number(int(j.Rate+0.5)) + "/s"
	case j.Rate >= 0.5:
		rate = fmt.Sprintf("%.1f/s", j.Rate)
	case j.Rate >= 0.5/60:
		rate = fmt.Sprintf("%.1f/min", j.Rate*60)
	default:
		rate = fmt.Sprintf("%.1f/h", j.Rate*3600)
	}
	switch {
	case j.Rate == 0:
	case !j.Unfinished():
		when = "took " + duration(j.Seconds)
	case j.Left > 0:
		when = duration(max(j.Left, 1)) + " left"
	}
	return rate, when
}

func deviceState(d *insight.Device) string {
	switch {
	case d.State == "down":
		return "restarting"
	case d.State == "aside":
		return "set aside: " + d.Problem
	case d.State == "avoided":
		return "avoided: it " + d.Others
	case d.State != "up":
		return d.State
	case d.InHand == 0:
		return "idle"
	case d.Memory == 0:
		return count(d.InHand, "task") + " in hand"
	}
	return fmt.Sprintf("%s in hand, %s of %s", count(d.InHand, "task"), humanize.IBytes(uint64(d.Reserved)), humanize.IBytes(uint64(d.Memory)))
}

func submissions(s engine.Submissions) string {
	return fmt.Sprintf("Submissions: %s running, %s done, %s failed", number(s.Running), number(s.Done), number(s.Failed))
}

func bound(l insight.Load) string {
	return fmt.Sprintf("Bound by %s (busy: kernels %.0f%%, copies %.0f%%, disk %.0f%%)", l.Bound, 100*l.Kernels, 100*l.Copies, 100*l.Disk)
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// nearbyIn shortens the paths in a message that are below the current folder.
func nearbyIn(message string) string {
	here, err := os.Getwd()
	if err != nil {
		return message
	}
	return regexp.MustCompile(`(^|\s)`+regexp.QuoteMeta(strings.ToValidUTF8(here, "?"))+"/").ReplaceAllString(message, "$1")
}

// nearby shortens a path that is below the current folder.
func nearby(path string) string {
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
