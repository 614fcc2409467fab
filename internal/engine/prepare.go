package engine

import (
	"hash/maphash"
	"sync"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	common "clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/scheduler"
	"clbatch/storage"
)

// prepared is the answer for one task: an error, a task to run, or neither if it is cached.
type prepared struct {
	index int
	task  *task
	need  scheduler.Need
	err   error
}

// prepare looks at inputs, off the loop. Slow ones are passed on as they come, but only once the
// channel before is closed, so that a sweep starts in its own order.
func (e *Engine) prepare(j *job, indices []int, before <-chan struct{}) {
	const longest, together = 10 * time.Millisecond, 64
	var checked []prepared
	answers := make([]prepared, 0, len(indices))
	for len(indices) > 0 {
		e.preparers <- struct{}{}
		for began := time.Now(); len(indices) > 0 && time.Since(began) < longest; indices = indices[1:] {
			if len(checked) == 0 {
				checked = j.check(indices[:min(len(indices), together)])
			}
			answers, checked = append(answers, e.resolve(j, checked[0])), checked[1:]
		}
		<-e.preparers
		if len(indices) == 0 {
			<-before
		}
		select {
		case <-before:
		default:
			continue
		}
		ready := answers
		answers = answers[len(answers):]
		e.post(func() { e.acceptPrepared(j, ready) })
	}
}

// check finds out which of some tasks have to run.
func (j *job) check(indices []int) []prepared {
	answers, queries := make([]prepared, len(indices)), make([]storage.Query, len(indices))
	asked := make([]*storage.Query, 0, len(indices))
	for i, index := range indices {
		planned, key, err := j.Identify(index)
		if answers[i] = (prepared{index: index, err: err}); err == nil {
			t := &task{Task: planned, key: key, each: jobs.AppendEachJSON(nil, planned.Each)}
			answers[i].task, queries[i] = t, storage.Query{Task: t.Name, Index: index, Key: t.key, Each: t.each}
			queries[i].FormerKey = func() common.Key { return j.FormerKey(planned) }
			queries[i].ReadsAsIn = func(revision int) bool { return j.ReadsAsIn(revision, planned) }
			asked = append(asked, &queries[i])
		}
	}
	j.folder.Check(asked...)
	for i, q := range queries {
		if q.Reason == storage.Current {
			answers[i].task = nil
		} else {
			answers[i].task.reason = q.Reason
		}
	}
	return answers
}

// resolve reads the headers of a task that has to run.
func (e *Engine) resolve(j *job, checked prepared) prepared {
	t, index := checked.task, checked.index
	if t == nil {
		return checked
	}
	if err := j.obstacle(t); err != nil {
		return prepared{index: index, err: err}
	}
	if err := j.Resolve(t.Task); err != nil {
		return prepared{index: index, err: err}
	}
	for _, b := range t.Buffers {
		if b.Gather != 0 {
			continue // other tasks share its Inputs
		}
		for i, in := range b.Inputs {
			b.Inputs[i].Produced = in.Produced && e.published.has(in.Path, in.ID)
		}
	}
	return prepared{index: index, task: t, need: NeedOf(j.Job, t.Task)}
}

// NeedOf is what a task asks of a device.
func NeedOf(j *jobs.Job, t *jobs.Task) scheduler.Need {
	need := scheduler.Need{Program: t.Defines + t.Options, Buffers: make([]scheduler.BufferNeed, len(t.Buffers))}
	for i, b := range t.Buffers {
		size := b.Header.Bytes()
		need.Buffers[i] = scheduler.BufferNeed{Name: j.Buffers[i].Name, Bytes: size, Guards: 2 * wire.GuardSize(size)}
	}
	return need
}

func (e *Engine) acceptPrepared(j *job, answers []prepared) {
	for _, a := range answers {
		id := common.ID{Job: j.id, Index: a.index}
		switch {
		case j.ended:
		case a.err != nil && j.repeats(j.Name(a.index), a.err):
			e.scheduler.FailedAgain(id, a.err)
		case a.err != nil:
			e.scheduler.Failed(id, a.err)
		case a.task == nil:
			e.scheduler.Cached(id)
		default:
			e.warn(j, a.task.Task)
			j.tasks[a.index] = a.task
			e.scheduler.Prepared(id, a.need)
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
