package terminal

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"clbatch/internal/insight"
	"clbatch/scheduler"
)

// Colours, as their codes in an escape sequence.
const (
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

func paint(colour, text string) string {
	if text == "" {
		return ""
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// frame is a line for each job and each device, or for as many as fit.
func frame(r *insight.Report, width, height int) []string {
	var lines []string
	if r.Submissions != (insight.Submissions{}) {
		lines = append(lines, submissions(r.Submissions))
	}
	room := height - 1 - len(lines)
	deviceRoom := min(len(r.Devices), max(room/2, room-len(r.Jobs)))
	lines = append(lines, fit(jobLines(r.Jobs, width, room-deviceRoom), room-deviceRoom, "job")...)
	return append(lines, fit(deviceLines(r.Devices, width), deviceRoom, "device")...)
}

func fit(lines []string, room int, noun string) []string {
	if len(lines) <= room || room < 1 {
		return lines[:min(len(lines), max(room, 0))]
	}
	return append(lines[:room-1], paint(faint, "and "+count(len(lines)-room+1, "more "+noun)))
}

func jobLines(jobs []insight.Job, width, room int) (lines []string) {
	if len(jobs) > room {
		rank := func(j insight.Job) int { return -slices.Index([]string{"failed", "waiting", "running"}, j.State) }
		jobs = slices.SortedStableFunc(slices.Values(jobs), func(a, b insight.Job) int { return rank(a) - rank(b) })
	}
	var nameWidth, digits int
	for _, j := range jobs {
		nameWidth = min(max(nameWidth, utf8.RuneCountInString(j.FullName())), width/4)
		digits = max(digits, len(number(j.Total)))
	}
	const noteWidth = 40
	barWidth := min(max(width-nameWidth-2*digits-noteWidth, 8), 40)
	for _, j := range jobs {
		lines = append(lines, fmt.Sprintf("%s %s %*s/%-*s  %s",
			cell(j.FullName(), nameWidth), bar(&j, barWidth), digits, number(j.Tasks.Ended()), digits, number(j.Total), note(&j)))
	}
	return lines
}

func bar(j *insight.Job, width int) string {
	var drawn strings.Builder
	tasks, cells := 0, 0
	for state, colour := range []string{green, cyan, red, yellow, faint} {
		tasks += j.Tasks[scheduler.Done+scheduler.State(state)]
		reach := tasks * width / max(j.Total, 1)
		drawn.WriteString(paint(colour, strings.Repeat("━", reach-cells)))
		cells = reach
	}
	return drawn.String() + paint(faint, strings.Repeat("─", width-cells))
}

func note(j *insight.Job) string {
	var parts []string
	if rate, when := pace(j); rate != "" {
		parts = append(parts, rate, when)
	} else if len(j.Waits) > 0 {
		parts = append(parts, paint(faint, oneLine(j.Waits[0])))
	}
	for i, colour := range []string{cyan, red, yellow, faint} {
		if state := scheduler.Cached + scheduler.State(i); j.Tasks[state] > 0 {
			parts = append(parts, paint(colour, number(j.Tasks[state])+" "+state.String()))
		}
	}
	return strings.Join(parts, "  ")
}

func deviceLines(devices []insight.Device, width int) (lines []string) {
	var nameWidth, digits int
	for _, d := range devices {
		nameWidth = min(max(nameWidth, utf8.RuneCountInString(d.ID)), width*2/5)
		digits = max(digits, len(number(d.Done)))
	}
	for _, d := range devices {
		colour := green
		if d.State != "up" {
			colour = yellow
		} else if d.InHand == 0 {
			colour = faint
		}
		lines = append(lines, fmt.Sprintf("%s %s  %*s done  %s",
			paint(colour, "●"), cell(d.ID, nameWidth), digits, number(d.Done), paint(faint, oneLine(deviceState(&d)))))
	}
	return lines
}

// cell pads a name, or shortens it in the middle: ids and submissions often differ only at the end.
func cell(name string, width int) string {
	letters := []rune(oneLine(name))
	if len(letters) > width && width > 1 {
		return string(letters[:(width-1)/2]) + "…" + string(letters[len(letters)-width/2:])
	}
	return fmt.Sprintf("%-*s", width, string(letters))
}
