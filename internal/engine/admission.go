package engine

import (
	"errors"
	"slices"

	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage"
	"clbatch/storage/array"
)

// A stage that takes or makes temporaries has only a window of tasks under way. Each of those depends
// on earlier jobs alone, so a full window always empties.
const (
	windowBytes  = 512 << 20
	windowArrays = 2048
)

// load is some tasks and their temporaries.
type load struct {
	tasks  int
	arrays int // one for each task, or for a merge each of its inputs
	bytes  int64
}

func (l *load) add(other load, sign int) {
	l.tasks += sign * other.tasks
	l.arrays += sign * other.arrays
	l.bytes += int64(sign) * other.bytes
}

// hasRoom lets a stage have two tasks, and each device two arrays, however large they are.
func (e *Engine) hasRoom(l load) bool {
	return l.tasks < 2 || l.arrays < 2*len(e.devices)+2 || l.bytes < windowBytes && l.arrays < windowArrays
}

// admission is what a task holds while it is in its stage's window.
type admission struct {
	admitted bool
	load     load
	demands  map[int]*demand // by buffer
	makes    *temporaries
	files    []*storage.Temporary // by buffer
	isReady  bool                 // the scheduler may place it
	proceeds bool                 // its demands are met
}

// takes lists the buffers of a task that start from temporaries. Those that are merged across tasks
// are demanded bit by bit, by the merges.
func (s *stage) takes(t *preparedTask) (buffers []int) {
	for b := range t.Buffers {
		if isDemanded(&t.Buffers[b]) && (t.doom != nil || s.whole != nil || s.spec.Buffers[b].Across == nil) {
			buffers = append(buffers, b)
		}
	}
	return buffers
}

func (s *stage) makes(t *preparedTask) bool {
	return t.doom == nil && s.supply != nil && (s.onDemand || s.supply.mayDemand(t.index))
}

// offer hands a prepared task to the scheduler, or queues it for its stage's window. One that has been there
// before goes first, since its temporaries are kept for it meanwhile.
func (e *Engine) offer(s *stage, t *preparedTask, again bool) {
	if !s.makes(t) && s.takes(t) == nil {
		e.ready(s, t)
		return
	}
	e.scheduler.Await(s.idOf(t))
	if again {
		s.queue = slices.Insert(s.queue, 0, t)
	} else {
		s.queue = append(s.queue, t)
	}
	e.admitLater(s)
}

func (e *Engine) ready(s *stage, t *preparedTask) {
	t.isReady = true
	s.tuner.noteReady()
	e.scheduler.Prepared(s.idOf(t), t.need)
}

func (s *stage) idOf(t *preparedTask) task.ID { return task.ID{Job: s.id, Index: t.Index} }

// holds is false once a task has ended, or has been prepared anew.
func (s *stage) holds(t *preparedTask) bool { return s.tasks[t.Index] == t }

func (e *Engine) admitLater(s *stage) {
	if s.admitting || len(s.queue) == 0 {
		return
	}
	s.admitting = true
	e.later(func() {
		s.admitting = false
		e.admitQueued(s)
	})
}

func (e *Engine) admitQueued(s *stage) {
	for ; len(s.queue) > 0 && e.hasRoom(s.window); s.queue = s.queue[1:] {
		t := s.queue[0]
		if !s.holds(t) {
			continue
		}
		if s.onDemand && s.supply.isNeedless(t.index) {
			e.scheduler.Cached(s.idOf(t))
			continue
		}
		if u := s.supply; !s.onDemand && s.makes(t) && u.isAhead() {
			u.gated = append(u.gated[:0], s)
			return
		}
		s.queue[0] = nil
		s.admit(t)
	}
}

func (s *stage) admit(t *preparedTask) {
	t.admitted = true
	t.load = load{tasks: 1}
	if s.makes(t) {
		s.supply.begin(t)
		t.load.bytes = s.supply.bytesOf(t.Task)
	}
	t.demands = map[int]*demand{}
	for _, b := range s.takes(t) {
		buffer := &t.Buffers[b]
		t.demands[b] = s.demand(t, buffer)
		if buffer.Merge != nil {
			t.load.arrays += len(buffer.Inputs)
			t.load.bytes += buffer.Merge.Stack.Bytes()
		} else if !buffer.Shared && t.doom == nil {
			t.load.bytes += buffer.Header.Bytes()
		}
	}
	t.load.arrays = max(t.load.arrays, len(t.demands), 1)
	s.window.add(t.load, +1)
	s.proceed(t)
}

// proceed lets an admitted task go on, if its demands are met.
func (s *stage) proceed(t *preparedTask) {
	e, id := s.pass.group.engine, s.idOf(t)
	if !s.holds(t) || !t.admitted || t.proceeds {
		return
	}
	var err error
	met := true
	for _, d := range t.demands {
		met = met && d.isMet()
		if d.err != nil && (err == nil || errors.Is(err, errOutdated)) {
			err = d.err
		}
	}
	t.proceeds = met || err != nil
	switch {
	case !t.proceeds:
	case errors.Is(err, errOutdated):
		e.scheduler.Changed(id)
	case err != nil:
		e.scheduler.Block(id, err)
	case t.doom != nil:
		e.scheduler.Failed(id, t.doom)
	case t.makes == nil:
		t.bind()
		e.ready(s, t)
	default:
		t.bind()
		e.toFurnish = append(e.toFurnish, furnishing{stage: s, task: t, arrays: t.makes.arrays})
	}
}

// bind gives a task the files of its temporaries, and the device that holds them.
func (t *preparedTask) bind() {
	for b, d := range t.demands {
		t.Buffers[b].Inputs, t.Buffers[b].Gather = d.inputs, d.gather
		made, in := d.pinned[0], d.inputs[0]
		if len(d.inputs) == 1 && made.arrays[in.Temporary.Buffer].held && made.device != nil && !t.need.Stays {
			t.need.Near, t.need.Stays = made.device.ID, in.IsUnwritten()
		}
	}
}

// furnishing is a task that is given the files for the temporaries that it makes.
type furnishing struct {
	stage  *stage
	task   *preparedTask
	arrays []temporary
	files  []*storage.Temporary
	err    error
}

// furnish makes files off the loop, as some may be on a disk.
func (e *Engine) furnish() {
	list := e.toFurnish
	e.toFurnish = nil
	if len(list) == 0 {
		return
	}
	go func() {
		for i := range list {
			f := &list[i]
			f.files = make([]*storage.Temporary, len(f.arrays))
			for b := 0; b < len(f.arrays) && f.err == nil; b++ {
				if f.arrays[b].token != 0 {
					f.files[b], f.err = e.Store.Temporary(f.task.Buffers[b].Temporary.Header)
				}
			}
		}
		e.post(func() {
			for _, f := range list {
				e.furnished(f)
			}
		})
	}()
}

func (e *Engine) furnished(f furnishing) {
	s, t := f.stage, f.task
	if !s.holds(t) {
		removeFiles(f.files)
		return
	}
	t.files = f.files
	if f.err != nil {
		e.scheduler.Failed(s.idOf(t), f.err)
		return
	}
	for b, file := range t.files {
		if file != nil {
			t.Buffers[b].Into = &jobs.Scratch{Path: file.Path, Placement: array.WholeAt(file.Offset)}
		}
	}
	e.ready(s, t)
}

// dismiss takes a task out of its stage's window. It is on no device.
func (e *Engine) dismiss(s *stage, t *preparedTask) {
	if t == nil || !t.admitted {
		return
	}
	for _, d := range t.demands {
		d.release()
	}
	if d := e.devices[t.device]; d != nil && t.makes != nil && !t.makes.ready {
		d.releaseHeld(t, t.result)
	}
	removeFiles(t.files)
	s.window.add(t.load, -1)
	t.admission = admission{}
	e.admitLater(s)
}

// claim adds or takes away one task's claims on the temporaries that it may come to demand.
func (s *stage) claim(index int, change int32) {
	c := s.pass.claimants[s.job]
	if c == nil || c.claimed[index] == (change > 0) {
		return
	}
	c.claimed[index] = change > 0
	for _, take := range c.takes {
		s.pass.supplies[take.Sweep.Job.Name].claim(s.sweep.Parents(index, take.Buffer), change)
	}
}

// claimInputs is claim for a task of a division's stage.
func (s *stage) claimInputs(number int, change int32) {
	if s.planned.Takes == nil {
		return
	}
	for _, in := range s.planned.Takes(number) {
		if in.Temporary != nil {
			s.pass.supplies[in.Temporary.Job].claimOne(in.Temporary.Index, change)
		}
	}
}

// supplies lists, once each, those that a stage of a job takes from.
func (s *stage) supplies() (list []*supply) {
	c := s.pass.claimants[s.job]
	for i := 0; c != nil && s.whole == nil && s.search == nil && i < len(c.takes); i++ {
		if u := s.pass.supplies[c.takes[i].Sweep.Job.Name]; !slices.Contains(list, u) {
			list = append(list, u)
		}
	}
	return list
}
