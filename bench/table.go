package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const tableHead = "| row | measure | clbatch | against | figure | target | met |\n|---|---|---|---|---|---|---|"

// target is the range in which a figure should lie. The zero value is no target.
type target struct {
	bound string
	value float64
}

func atLeast(value float64) target { return target{"≥", value} }
func atMost(value float64) target  { return target{"≤", value} }

// figure is one line of the table.
type figure struct {
	measure, ours, theirs string
	value                 float64
	unit                  string
	target                target
}

func (f figure) line(row string) string {
	goal, met := "", ""
	if t := f.target; t.bound != "" {
		goal, met = fmt.Sprintf("%s %g%s", t.bound, t.value, f.unit), "**no**"
		if t == atLeast(t.value) && f.value >= t.value || t == atMost(t.value) && f.value <= t.value {
			met = "yes"
		}
	}
	return tableLine(row, f.measure, f.ours, f.theirs, fmt.Sprintf("%.3f%s", f.value, f.unit), goal, met)
}

func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |" }

func (b *bench) heading() (string, error) {
	d := b.device
	text := fmt.Sprintf("%s (%s, driver %s), %d cores. Whole processes; medians of %d.",
		d.Name, d.Platform, d.Driver, runtime.NumCPU(), b.runs)
	if b.scale != 1 {
		text += fmt.Sprintf(" **The work is scaled down to %g; the targets are for the full size.**", b.scale)
	}
	if d.Type != "gpu" {
		text += " **This device is no GPU.**"
	}
	var disk, tmpfs unix.Statfs_t
	if err := unix.Statfs(b.disk, &disk); err != nil {
		return "", fmt.Errorf("-disk %s: %w", b.disk, err)
	}
	if err := unix.Statfs(b.tmpfs, &tmpfs); err != nil {
		return "", fmt.Errorf("-tmpfs %s: %w", b.tmpfs, err)
	}
	if disk.Type == unix.TMPFS_MAGIC {
		text += " **The -disk folder is in memory.**"
	}
	if tmpfs.Type != unix.TMPFS_MAGIC {
		text += " **The -tmpfs folder is no tmpfs.**"
	}
	return text, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func seconds(s float64) string { return fmt.Sprintf("%.2f s", s) }
