package service

import (
	"cmp"
	"slices"

	"clbatch/internal/engine"
)

// maxFailures bounds the list in a summary of months. The receipts and the log have the rest.
const maxFailures = 10_000

func emptySummary() engine.Summary {
	return engine.Summary{Devices: []engine.DeviceSummary{}, Failures: []engine.Failure{}}
}

// add adds all of part to total, but for its time.
func add(total *engine.Summary, part engine.Summary) {
	total.Done += part.Done
	total.Cached += part.Cached
	total.Failed += part.Failed
	total.Blocked += part.Blocked
	total.Cancelled += part.Cancelled
	total.Failures = append(total.Failures, part.Failures[:min(len(part.Failures), max(maxFailures-len(total.Failures), 0))]...)
	for _, d := range part.Devices {
		at, known := slices.BinarySearchFunc(total.Devices, d, func(a, b engine.DeviceSummary) int { return cmp.Compare(a.ID, b.ID) })
		if known {
			total.Devices[at].Tasks += d.Tasks
		} else {
			total.Devices = slices.Insert(total.Devices, at, d)
		}
	}
}
