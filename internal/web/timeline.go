package web

import "clbatch/internal/insight"

// timeline is an insight.Timeline as the page draws it.
type timeline struct {
	Tasks     int       `json:"tasks"`
	Kept      int       `json:"kept"`
	Stretches []stretch `json:"stretches"`
}

type stretch struct {
	First int              `json:"first"`
	Tasks [][2]string      `json:"tasks"` // the name and the kernels
	Bars  map[string][]bar `json:"bars"`  // by device
}

// bar holds phase, lane, start, length, busy time, task and how many tasks share it. Times are in microseconds.
type bar [7]int64

func layOut(t insight.Timeline) *timeline {
	out, origin := &timeline{t.Tasks, t.Kept(), []stretch{}}, t.Origin()
	for _, from := range t.Stretches {
		to, index := stretch{First: from.First, Bars: map[string][]bar{}}, map[*insight.Task]int64{}
		for i, task := range from.Tasks {
			index[&from.Tasks[i]] = int64(i)
			to.Tasks = append(to.Tasks, [2]string{task.Name, task.Kernels})
		}
		for _, b := range from.Bars() {
			to.Bars[b.Task.Device] = append(to.Bars[b.Task.Device],
				bar{int64(b.Phase), int64(b.Lane), (b.Start - origin) / 1e3, (b.End - b.Start + 999) / 1e3, b.Busy.Microseconds(), index[b.Task], int64(b.Shared)})
		}
		out.Stretches = append(out.Stretches, to)
	}
	return out
}
