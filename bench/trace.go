package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// busyFraction asks clbatch for the trace of its last run.
func (s *site) busyFraction(kernels int) (float64, error) {
	if _, err := s.execute(s.clbatch, "report", "-c", "config.toml", "--trace", "trace.json"); err != nil {
		return 0, err
	}
	trace, err := os.ReadFile(s.path("trace.json"))
	if err != nil {
		return 0, err
	}
	return covered(trace, kernels)
}

// covered is the part of the time from the first kernel's start to the last one's end in which at
// least one ran.
func covered(trace []byte, kernels int) (float64, error) {
	type event struct {
		Ph, Cat string
		Ts, Dur float64
	}
	var parsed struct{ TraceEvents []event }
	if err := json.Unmarshal(trace, &parsed); err != nil {
		return 0, fmt.Errorf("the trace: %w", err)
	}
	events := slices.DeleteFunc(parsed.TraceEvents, func(e event) bool { return e.Ph != "X" || e.Cat != "kernel" })
	if len(events) != kernels {
		return 0, fmt.Errorf("the trace has %d kernel events, not %d", len(events), kernels)
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(a.Ts, b.Ts) })
	idle, end := 0.0, events[0].Ts
	for _, e := range events {
		idle += max(0, e.Ts-end)
		end = max(end, e.Ts+e.Dur)
	}
	return 1 - idle/(end-events[0].Ts), nil
}
