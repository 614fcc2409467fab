package engine

import (
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
	"clbatch/storage"
)

// prepared is the answer for one task: an error, a task to run, or neither if it is cached.
type prepared struct {
	number int // in the stage
	task   *preparedTask
	err    error
}

// prepare looks at inputs, off the loop. Slow ones are passed on as they come, but only once the
// channel before is closed, so that a sweep starts in its own order.
func (e *Engine) prepare(s *stage, numbers, indices []int, before <-chan struct{}) {
	const longest = 10 * time.Millisecond
	var checked []prepared
	answers := make([]prepared, 0, len(numbers))
	for len(numbers) > 0 {
		e.preparers <- struct{}{}
		for began := time.Now(); len(numbers) > 0 && time.Since(began) < longest; numbers = numbers[1:] {
			if s.whole != nil {
				answers = append(answers, s.preparePart(numbers[0]))
				continue
			}
			if len(checked) == 0 {
				checked = s.check(numbers[:min(len(numbers), together)], indices[len(indices)-len(numbers):])
			}
			answers = append(answers, e.resolve(s, checked[0]))
			checked = checked[1:]
		}
		<-e.preparers
		if len(numbers) == 0 {
			<-before
		}
		select {
		case <-before:
		default:
			continue
		}
		ready := answers
		answers = answers[len(answers):]
		e.post(func() { e.acceptPrepared(s, ready) })
	}
}

// together is how many tasks storage is asked about at once.
const together = 64

// spareQueries saves making them anew, as they are large and there is one for each task.
var spareQueries = sync.Pool{New: func() any { return new([together]storage.Query) }}

// check finds out which of some tasks have to run.
func (s *stage) check(numbers, indices []int) []prepared {
	spare := spareQueries.Get().(*[together]storage.Query)
	defer spareQueries.Put(spare)
	answers, queries := make([]prepared, len(numbers)), spare[:len(numbers)]
	defer clear(queries)
	asked := make([]*storage.Query, 0, len(numbers))
	onRecord := !s.onDemand && !s.isOnlySearched() && !s.spec.OnlyTemporaries()
	for i, number := range numbers {
		planned, key, err := s.identify(indices[i])
		if err != nil {
			answers[i] = s.failure(number, indices[i], err)
			continue
		}
		answers[i].number = number
		t := &preparedTask{Task: planned, index: indices[i], key: key, each: jobs.AppendEachJSON(nil, planned.Each), reason: storage.Demanded}
		if s.onDemand || onRecord || s.isOnlySearched() {
			answers[i].task = t
		}
		if !onRecord {
			continue
		}
		queries[i] = storage.Query{
			Task: t.Name, Index: planned.Index, Key: t.key, Each: t.each,
			FormerKey: func() task.Key { return s.sweep.FormerKey(planned) },
			ReadsAsIn: func(revision int) bool { return s.sweep.ReadsAsIn(revision, planned) },
			Confirm:   func(readings []task.Reading) (bool, bool) { return s.sweep.Confirm(planned, readings) },
		}
		asked = append(asked, &queries[i])
	}
	s.folder.Check(asked...)
	for i := range queries {
		switch q := &queries[i]; {
		case q.Task == "":
		case q.Reason == storage.Current:
			answers[i].task = nil
		default:
			answers[i].task.reason = q.Reason
		}
	}
	return answers
}

func (s *stage) identify(index int) (*jobs.Task, task.Key, error) {
	if s.finishTables != nil {
		if err := s.finishTables(); err != nil {
			return nil, task.Key{}, err
		}
	}
	return s.sweep.Identify(index)
}

// failure answers for a task that cannot run. If a temporary is the cause, that is demanded first, so that
// the task which makes it is the one to fail.
func (s *stage) failure(number, index int, err error) prepared {
	cause, ok := errors.AsType[plan.TemporaryError](err)
	if !ok {
		return prepared{number: number, err: err}
	}
	demanding := &jobs.Task{Index: number, Name: s.sweep.Name(index), Buffers: []jobs.TaskBuffer{{Inputs: []task.Input{cause.Input}}}}
	return prepared{number: number, task: &preparedTask{Task: demanding, index: index, doom: err, reason: storage.New}}
}

// resolve reads the headers of a task that has to run.
func (e *Engine) resolve(s *stage, checked prepared) prepared {
	t, number := checked.task, checked.number
	if t == nil || t.doom != nil {
		return checked
	}
	err := unreadable(t.Task, s.pass.work.Unreadable)
	if err == nil {
		err = s.sweep.Resolve(t.Task)
	}
	if err != nil {
		return s.failure(number, t.index, err)
	}
	t.Index = number // which a worker reports it by
	if s.onDemand {
		t.ForTemporaries()
	}
	for _, b := range t.Buffers {
		if b.Gather != 0 {
			continue // other tasks share its Inputs
		}
		for i, in := range b.Inputs {
			b.Inputs[i].Produced = in.Temporary != nil || in.Produced && e.published.has(in.Path, in.ID)
		}
	}
	if s.spec.Parts == nil {
		t.need = NeedOf(s.spec, t.Task)
		t.need.Parts = mergedInputs(s.spec, t.Task)
		if t.need.Parts == 0 {
			s.findCheckpoint(t)
		}
		return checked
	}
	t.splitter, checked.err = s.sweep.Splitter(t.Task)
	if checked.err == nil {
		t.need, checked.err = NeedOfParts(s.spec, t.splitter)
	}
	return checked
}

func unreadable(t *jobs.Task, why map[string]error) error {
	for _, b := range t.Buffers {
		for i := 0; i < len(b.Inputs) && len(why) > 0; i++ {
			if err := unreadableInput(&b.Inputs[i], why); err != nil {
				return err
			}
		}
		if b.Expect != nil {
			if err := unreadableInput(b.Expect, why); err != nil {
				return err
			}
		}
	}
	return nil
}

func unreadableInput(in *task.Input, why map[string]error) error {
	for i := 0; in.Others != nil && len(why) > 0 && i < len(in.Others.Files); i++ {
		if err := why[in.Others.Files[i].Path]; err != nil {
			return err
		}
	}
	return why[in.Path]
}

// NeedOf is what a task asks of a device.
func NeedOf(j *jobs.Job, t *jobs.Task) scheduler.Need {
	if j.Command != nil {
		return scheduler.Need{}
	}
	need := scheduler.Need{Program: t.Defines + t.Options, Buffers: make([]scheduler.BufferNeed, len(t.Buffers))}
	for i, b := range t.Buffers {
		size := b.Header.Bytes()
		need.Buffers[i] = scheduler.BufferNeed{Name: j.Buffers[i].Name, Bytes: size, Guards: 2 * wire.GuardSize(size)}
	}
	return need
}

func (e *Engine) acceptPrepared(s *stage, answers []prepared) {
	for _, a := range answers {
		id := task.ID{Job: s.id, Index: a.number}
		if !e.scheduler.Preparing(id) { // it was cancelled or blocked meanwhile
			continue
		}
		earlier := s.tasks[a.number]
		e.dismiss(s, earlier)
		e.endCourse(earlier)
		switch {
		case a.err != nil:
			e.scheduler.Failed(id, a.err)
		case a.task == nil:
			e.scheduler.Cached(id)
		default:
			e.warn(s.job, a.task.Task)
			s.tasks[a.number] = a.task
			e.takeOverCourse(s, a.task, earlier)
			e.offer(s, a.task, earlier != nil)
		}
	}
}

// publishedFiles remembers the latest outputs that a next job wants, as they were when published.
// Only for a file that is still just so may a worker use the copy that it kept on the device.
type publishedFiles struct {
	mu            sync.Mutex
	seed          maphash.Seed
	recent, older map[uint64]bool
}

type publishedFile struct {
	path string
	id   fileid.ID
}

func newPublishedFiles() *publishedFiles {
	return &publishedFiles{seed: maphash.MakeSeed(), recent: map[uint64]bool{}}
}

func (p *publishedFiles) add(path string) {
	const generation = 1 << 16 // more than the workers keep
	id, err := fileid.Stat(path)
	if err != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.recent) == generation {
		p.older, p.recent = p.recent, map[uint64]bool{}
	}
	p.recent[maphash.Comparable(p.seed, publishedFile{path, id})] = true
}

func (p *publishedFiles) has(path string, id fileid.ID) bool {
	hash := maphash.Comparable(p.seed, publishedFile{path, id})
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.recent[hash] || p.older[hash]
}
