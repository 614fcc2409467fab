package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
)

// loan is one life of an agent, as the agent sees it. It stands between the link and a device pool,
// and turns the coordinator's paths into its own.
type loan struct {
	name    string
	link    *link
	folder  string
	ahead   time.Duration // the coordinator's clock, of ours
	courier courier

	mu         sync.Mutex
	workers    map[workerNumber]*lent // that are not lost
	devices    map[string]*lent       // the latest worker of each
	lastWorker workerNumber
	files      map[fileNumber]*cached
	lastKept   fileNumber
}

// lent is a worker whose orders come from the coordinator.
type lent struct {
	devicepool.Worker
	number  workerNumber
	staging string
	places  map[task.JobID]*place
	tasks   map[task.ID]*placed
}

// place is where a job's outputs go on this machine.
type place struct {
	wire.Job
	shared bool
	err    error
}

// placed is a task with this machine's paths.
type placed struct {
	*jobs.Task
	place   *place
	renames []string // each path here, followed by the coordinator's
}

// cached is a file of the cache.
type cached struct {
	version
	err error
}

func newLoan(name string, l *link, folder string, ahead time.Duration) *loan {
	return &loan{
		name: name, link: l, folder: folder, ahead: ahead, courier: courier{chores: wire.NewOutbox[[]func()]()},
		workers: map[workerNumber]*lent{}, devices: map[string]*lent{}, files: map[fileNumber]*cached{},
	}
}

// serve returns why the life ended.
func (l *loan) serve() error {
	var courier sync.WaitGroup
	courier.Go(l.carry)
	defer courier.Wait()
	for {
		var d delivery
		if err := l.link.receive(&d); err != nil {
			return err
		}
		l.unload(&d)
	}
}

func (l *loan) unload(d *delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, number := range d.Drop {
		l.drop(number)
	}
	for _, piece := range d.Pieces {
		l.store(piece)
	}
	for number, o := range d.Orders {
		if w := l.workers[number]; w != nil {
			l.pass(w, o)
		}
	}
}

func (l *loan) store(p inputPiece) {
	file := l.files[p.File]
	if file == nil {
		// The extension tells the format.
		file = &cached{version: version{path: filepath.Join(l.folder, fmt.Sprint(p.File, "-input", filepath.Ext(p.Extension)))}}
		l.files[p.File], file.err = file, os.MkdirAll(l.folder, 0o700)
	}
	if file.err == nil {
		file.err = appendTo(file.path, p.Data)
	}
	if file.err == nil && p.Last {
		file.id, file.err = fileid.Stat(file.path)
	}
}

func (l *loan) drop(number fileNumber) {
	file := l.files[number]
	if file == nil {
		return
	}
	delete(l.files, number)
	if number > 0 {
		os.Remove(file.path)
	} else if file.verify(fileid.Stat(file.path)) == nil { // else its task has run again, and this is a later file
		os.Remove(file.path)
		for dir := filepath.Dir(file.path); dir != l.folder && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
}

// pass hands orders to a worker.
func (l *loan) pass(w *lent, o *orders) {
	for i, job := range o.Jobs {
		w.places[job.ID] = l.placeJob(w, job)
		o.Jobs[i] = w.places[job.ID].Job
	}
	tasks := o.Tasks
	o.Tasks = nil
	for i, t := range tasks {
		p := &placed{Task: t.Task, place: w.places[t.Job]}
		w.tasks[t.ID()] = p
		if err := l.placeTask(p, o.Files[i]); err != nil {
			l.report(w, &wire.Report{Results: []wire.Result{l.refusal(t.ID(), err)}})
		} else {
			o.Tasks = append(o.Tasks, t)
		}
	}
	for _, job := range o.Forget {
		delete(w.places, job)
	}
	if w.Order(o.AddTo); o.Kill {
		w.Kill()
	}
}

// refusal leaves a task to the other machines.
func (l *loan) refusal(id task.ID, err error) wire.Result {
	return wire.Result{Task: id, Verdict: wire.Refused, Error: fmt.Sprintf("agent %s: %v", l.name, err)}
}

func (l *loan) placeJob(w *lent, job wire.Job) *place {
	p := &place{Job: job, shared: job.Staging != ""}
	if !p.shared {
		p.Folder, p.Staging = filepath.Join(l.folder, "job-"+strconv.FormatInt(int64(job.ID), 10)), w.staging
		p.err = os.MkdirAll(p.Staging, 0o700)
		return p
	}
	p.Staging = filepath.Join(job.Staging, l.link.life)
	if err := os.Mkdir(p.Staging, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		p.err = fmt.Errorf("the results are under cluster.shared, but cannot be written from here: %w", err)
	}
	return p
}

func (l *loan) placeTask(t *placed, numbers []fileNumber) error {
	for i, in := range inputsOf(t.Task) {
		if numbers[i] == inPlace {
			if err := identifyShared(in); err != nil {
				return fmt.Errorf("an input is under cluster.shared, but is not the same here: %w", err)
			}
			continue
		}
		file := l.files[numbers[i]]
		if file.err != nil {
			return fmt.Errorf("cannot cache %s: %w", in.Path, file.err)
		}
		t.renames = append(t.renames, file.path, in.Path)
		// As Produced, it is read without first waiting to see whether someone is still writing it.
		*in = task.Input{Path: file.path, ID: file.id, Produced: true}
	}
	return t.place.err
}

// identifyShared gives an input the inode and ctime that it has on this machine. Opening it, unlike
// a stat, makes NFS ask the server.
func identifyShared(in *task.Input) error {
	file, id, err := fileid.Open(in.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if id.Size != in.ID.Size || id.Mtime != in.ID.Mtime {
		return fmt.Errorf("%s has another size or time", in.Path)
	}
	in.ID = id
	return nil
}

// keep moves an output to where its worker expects the next job to read it, so that the copy on the
// device counts too. It returns 0 if it could not.
func (l *loan) keep(t *placed, output task.Output) fileNumber {
	l.mu.Lock()
	defer l.mu.Unlock()
	path := filepath.Join(t.place.Folder, output.Name)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.Rename(output.Staged, path) != nil {
		return 0
	}
	id, err := fileid.Stat(path)
	l.lastKept--
	l.files[l.lastKept] = &cached{version{path, id}, err}
	return l.lastKept
}
