package worker

import (
	"math/bits"
	"reflect"
	"slices"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/devicepool/worker/program"
	"clbatch/internal/cl"
	"clbatch/jobs"
)

// launchState is what one task keeps of one launch step from round to round.
type launchState struct {
	call program.Call
	stat int // index in the result's kernels
}

func (r *runner) launch(l *program.Launch) error {
	run := &r.task.run
	s := &r.launches[l.Index]
	call := &s.call
	if wanted, err := l.Evaluate(call, run.scope, run.held); !wanted || err != nil {
		return err
	}
	if call.Kernel() == 0 {
		s.stat = len(run.result.Kernels)
		run.result.Kernels = append(run.result.Kernels, wire.KernelTime{Name: l.Kernel})
		run.launched = true
	}
	if call.Pieces == nil {
		if err := run.kernels.Open(l, call); err != nil {
			return err
		}
	}
	if err := l.SetArgs(call, r); err != nil {
		return err
	}
	forks := l.Forks && len(r.lane.batch) == 1 && r.mayRunBesideEarlier(s)
	timed := r.sample(s)
	for i, piece := range call.Pieces {
		var timer device.Timer
		if timed {
			timer = r.task.timer(s.stat, i == 0)
		}
		if err := r.enqueue(call, piece, forks, timer); err != nil {
			return l.Explain(call, err)
		}
	}
	return r.exact.Collect(r.lane.stream)
}

func (r *runner) enqueue(call *program.Call, piece cl.Range, forks bool, timer device.Timer) error {
	launch := func(q cl.Queue, o cl.Order) error { return q.Launch(call.Kernel(), piece, o) }
	if forks {
		return r.lane.stream.Fork(call.Writable, timer, launch)
	}
	return r.lane.stream.Serial(timer, launch)
}

// mayRunBesideEarlier keeps a driver from meeting one kernel with two sizes at once, if it cannot bear that.
// The pieces of one launch have two sizes too.
func (r *runner) mayRunBesideEarlier(s *launchState) bool {
	kernels := r.task.run.result.Kernels
	return r.lane.device.MixesSizes() || len(s.call.Pieces) == 1 && !slices.ContainsFunc(r.launches, func(other launchState) bool {
		isSame := other.call.Kernel() != 0 && kernels[other.stat].Name == kernels[s.stat].Name
		return isSame && !reflect.DeepEqual(other.call.Geometry, s.call.Geometry)
	})
}

// sample counts a launch, and decides whether to time it: in a loop, ever more rarely.
func (r *runner) sample(s *launchState) bool {
	t, stat := r.task, s.stat
	t.run.result.Kernels[stat].Launches++
	n := t.run.result.Kernels[stat].Launches
	return !r.lane.device.StickyErrors || t.run.timeAll && (bits.OnesCount64(uint64(n)) == 1 || n%device.CommandsPerEvent == 0)
}

// timer adds up the pieces of a launch, which counts once.
func (t *deviceTask) timer(stat int, first bool) device.Timer {
	return func(start time.Time, took time.Duration) {
		k := &t.run.result.Kernels[stat]
		if first {
			k.Timed++
		}
		k.Total += took
		t.note(wire.Kernel, start, took, 0)
	}
}

// kernelTime estimates the task's time in kernels from the launches that were timed.
func kernelTime(kernels []wire.KernelTime) (total time.Duration) {
	for _, k := range kernels {
		if k.Timed > 0 {
			total += time.Duration(float64(k.Total) * float64(k.Launches) / float64(k.Timed))
		}
	}
	return total
}

// Owner implements program.Resources. A batch holds its blocks for all of its turn, but exact copies go with their task.
func (r *runner) Owner() any {
	if r.lane.worker.inspects() {
		return r
	}
	return r.lane.turn
}

// Buffer implements program.Resources.
func (r *runner) Buffer(b *memory.Buffer) (cl.Mem, error) {
	if err := b.AsBuffer(r.lane.stream, b.MayWrite); err != nil {
		return 0, err
	}
	if r.lane.worker.inspects() {
		return r.exact.Lend(r.lane.device, r.lane.stream, b)
	}
	return r.lane.pool.View(b)
}

// Image implements program.Resources.
func (r *runner) Image(b *memory.Buffer, shape cl.ImageShape, writes bool) (cl.Mem, error) {
	return r.lane.pool.AsImage(b, r.lane.stream, shape, writes, &r.task.run.borrowed)
}

var addressModes = map[string]uint32{
	"none": cl.AddressNone, "clamp_to_edge": cl.AddressClampToEdge, "clamp": cl.AddressClamp,
	"repeat": cl.AddressRepeat, "mirrored_repeat": cl.AddressMirroredRepeat,
}

// Sampler gives the lane's sampler of one kind. There are only twenty kinds, so all are kept.
func (r *runner) Sampler(s jobs.Sampler) (cl.Sampler, error) {
	l := r.lane
	if made := l.samplers[s]; made != 0 {
		return made, nil
	}
	filter := uint32(cl.FilterNearest)
	if s.Filter == "linear" {
		filter = cl.FilterLinear
	}
	made, err := l.device.Context.NewSampler(s.Normalized, addressModes[s.Address], filter)
	if err != nil {
		return 0, device.Refuse("the device cannot make this sampler: %w", err)
	}
	l.samplers[s] = made
	return made, nil
}
