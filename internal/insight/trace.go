package insight

import (
	"encoding/json"
	"fmt"
	"io"

	"clbatch/devicepool/wire"
)

// traceEvent is one event of Chrome's trace format, whose times are in microseconds.
type traceEvent struct {
	Type     string         `json:"ph"`
	Category string         `json:"cat,omitempty"`
	Name     string         `json:"name"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Args     map[string]any `json:"args"`
}

// WriteTrace writes the timeline for Perfetto. A device is a process, with tracks for each phase.
func (report *Report) WriteTrace(w io.Writer) error {
	const lanesPerPhase = 10_000 // more than a timeline has tasks
	events, origin := []traceEvent{}, report.Timeline.Origin()
	describe := func(what string, process, thread int, key string, value any) {
		events = append(events, traceEvent{Type: "M", Name: what, Process: process, Thread: thread, Args: map[string]any{key: value}})
	}
	processes, threads := map[string]int{}, map[[2]int]bool{}
	// Stretches can overlap in time, so they are laid out together.
	var all Stretch
	for _, s := range report.Timeline.Stretches {
		all.Tasks = append(all.Tasks, s.Tasks...)
	}
	for _, bar := range all.Bars() {
		t := bar.Task
		if processes[t.Device] == 0 {
			processes[t.Device] = len(processes) + 1
			describe("process_name", len(processes), 0, "name", t.Device)
		}
		process := processes[t.Device]
		thread := (process*int(wire.PhaseCount)+int(bar.Phase))*lanesPerPhase + bar.Lane
		if !threads[[2]int{process, thread}] {
			threads[[2]int{process, thread}] = true
			describe("thread_name", process, thread, "name", bar.Phase.String())
			describe("thread_sort_index", process, thread, "sort_index", thread)
		}
		name, args := t.Job+": "+bar.Phase.String(), map[string]any{"task": t.Name, "busy_us": float64(bar.Busy) / 1e3}
		if bar.Phase == wire.Kernel {
			name = t.Job + ": " + t.Kernels
		}
		if bar.Shared > 1 {
			args["tasks"] = bar.Shared
		}
		events = append(events, traceEvent{
			"X", bar.Phase.String(), name, process, thread, float64(bar.Start-origin) / 1e3, float64(bar.End-bar.Start) / 1e3, args,
		})
	}
	return json.NewEncoder(w).Encode(map[string]any{
		"traceEvents": events,
		"otherData":   map[string]string{"tasks": fmt.Sprintf("%d of %d", len(all.Tasks), report.Timeline.Tasks)},
	})
}
