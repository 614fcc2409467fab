package wire

import (
	"clbatch/internal/task"
	"clbatch/jobs"
)

// maxGatherParts bounds what a Gathers remembers, unless the gathers are so large that a few are more.
const maxGatherParts = 1 << 18

// Gathers lets the parts of a shared gather cross a connection once. Each end has one, and as both
// see the same tasks in the same order, both remember the same gathers.
type Gathers struct {
	known   map[task.GatherID][]task.Input
	parts   int // in all of known
	largest int // number of parts in any gather so far
}

// Pack takes the parts that the other end knows out of the orders. It changes no jobs.Task.
func (g *Gathers) Pack(o *Orders) {
	for i, order := range o.Tasks {
		for b := range order.Task.Buffers {
			if g.recall(&order.Task.Buffers[b]) == nil {
				continue
			}
			if o.Tasks[i].Task == order.Task {
				o.Tasks[i].Task = order.Task.Clone()
			}
			o.Tasks[i].Task.Buffers[b].Inputs = nil
		}
	}
}

// Unpack puts back what Pack took out.
func (g *Gathers) Unpack(o *Orders) {
	for _, order := range o.Tasks {
		for b := range order.Task.Buffers {
			buffer := &order.Task.Buffers[b]
			if parts := g.recall(buffer); parts != nil {
				buffer.Inputs = parts
			}
		}
	}
}

// recall returns the parts of a gather that has been seen before, and remembers those of a new one.
func (g *Gathers) recall(b *jobs.TaskBuffer) []task.Input {
	if b.Gather == 0 {
		return nil
	}
	if parts := g.known[b.Gather]; parts != nil {
		return parts
	}
	g.largest = max(g.largest, len(b.Inputs))
	if g.known == nil || g.parts > max(maxGatherParts, 8*g.largest) {
		g.known, g.parts = map[task.GatherID][]task.Input{}, 0
	}
	g.known[b.Gather] = b.Inputs
	g.parts += len(b.Inputs)
	return nil
}
