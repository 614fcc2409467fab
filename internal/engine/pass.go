package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"clbatch/internal/wait"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
	"clbatch/storage"
)

// pass is one look at a group's tasks. It adds a stage to each job that has some to look at.
type pass struct {
	group   *Group
	work    Work
	force   bool
	began   time.Time
	started bool // its stages are with the scheduler
	open    int  // jobs that have not been settled
	losses  int  // the engine's, when it started
	counts  Counts
	done    chan struct{}

	supplies  map[string]*supply // by job
	claimants map[*Job]*claimant
	tuners    map[*Job]*tuner
}

// claimant is a job that takes temporaries.
type claimant struct {
	takes   []plan.Take
	claimed []bool // by task: it may yet demand them
}

// update is what a pass makes of one job. It is worked out off the loop.
type update struct {
	job       *Job
	sweep     *plan.Sweep
	suspended bool // the pass leaves it alone
	retry     bool
	changed   bool // the pass chooses or removes some of its tasks
	tally     tally
}

// runPass returns when the pass has ended.
func (g *Group) runPass(ctx context.Context, work Work) error {
	e := g.engine
	p := &pass{group: g, work: work, began: time.Now(), done: make(chan struct{}), tuners: map[*Job]*tuner{}}
	var updates []*update
	if !e.call(func() { updates = p.begin() }) {
		return ErrStopped
	}
	if updates == nil {
		return context.Canceled
	}
	if err := p.prepare(updates); err != nil {
		e.call(func() { g.pass = nil })
		return err
	}
	if !e.call(func() { p.start(updates) }) || !wait.For(ctx, p.done) {
		return ErrStopped
	}
	return nil
}

// begin returns nil if the group has just been cancelled or replaced. A retry also stops a pass over
// changed files, since a job that was suspended has missed the plan that the changes are counted from.
func (p *pass) begin() (updates []*update) {
	g := p.group
	if g.cancelled || g.retired() || g.again && p.work.Changes != nil {
		return nil
	}
	if g.started.IsZero() {
		p.force = g.source.Force
	}
	if len(g.jobs) == 0 {
		g.addSubmitted(p.work.Plan)
	}
	g.pass = p
	suspended := g.suspendedBy()
	for _, sweep := range p.work.Plan.Sweeps {
		j := g.named[sweep.Job.Name]
		retry := j.retry || p.work.Retry || j.err != nil // files may have changed while it was refused
		updates = append(updates, &update{job: j, sweep: sweep, suspended: suspended[j] != "", retry: retry})
	}
	return updates
}

// prepare opens the jobs' folders, and chooses the tasks to look at.
func (p *pass) prepare(updates []*update) error {
	follows := p.work.Changes != nil && !slices.ContainsFunc(updates, (*update).lostFolder)
	for i, u := range updates {
		if u.suspended {
			continue
		}
		if follows {
			u.follow(p.work.Changes[i], updates)
			continue
		}
		if err := p.reopen(u); err != nil {
			for _, opened := range updates[:i] {
				_ = opened.job.closeFolder()
			}
			return fmt.Errorf("job %q: %w", u.job.Name, err)
		}
		u.chooseAll()
	}
	return nil
}

// lostFolder reports whether someone has removed or emptied the job's open folder.
func (u *update) lostFolder() bool {
	if u.suspended || u.job.folder == nil {
		return false
	}
	_, err := os.Stat(u.job.folder.Staging())
	return err != nil
}

func (p *pass) reopen(u *update) (err error) {
	lost := u.lostFolder()
	if err := u.job.closeFolder(); err != nil && !lost {
		return err
	}
	options := FolderOptions(u.sweep)
	options.Force = p.force
	// The names of a followed job's later tasks are not checked against those of the earlier ones.
	options.LateNames = options.LateNames || p.work.Plan.Follows()
	u.job.folder, err = p.group.engine.Store.Folder(u.sweep.Folder, options)
	return err
}

// FolderOptions tells storage what a sweep's tasks leave in its folder.
func FolderOptions(sweep *plan.Sweep) storage.FolderOptions {
	options := storage.FolderOptions{Form: sweep.Form, Buffers: sweep.Written(), LateNames: sweep.LateNames, Sweep: sweep}
	for i, b := range sweep.Job.Buffers {
		if t := b.Tabulation; t != nil {
			options.Tabled = append(options.Tabled, storage.TabledBuffer{Index: i, Name: b.Name, Table: t.Name, Labels: t.Labels})
		}
	}
	return options
}

// chooseAll chooses every task but those that have failed in a job which is as it was, and is not retried.
func (u *update) chooseAll() {
	j := u.job
	u.changed = true
	moved := renumber(j.sweep, u.sweep)
	staysFailed := map[int]bool{}
	for old, m := range j.tally.marks {
		if m.state == scheduler.Failed && moved[old] >= 0 && !u.retry && u.sweep.RunsLike(j.sweep) {
			staysFailed[int(moved[old])] = true
			j.folder.Unlist(j.sweep.Name(old))
		}
	}
	u.tally = j.tally.carriedTo(u.sweep, moved, func(index int) bool { return !staysFailed[index] })
}

// renumber finds each task of a sweep in a later one, by name.
func renumber(old, next *plan.Sweep) []int32 {
	if old == nil {
		return nil
	}
	return old.Renumber(next)
}

// follow chooses the tasks whose files have changed, and those that this may set free: blocked ones,
// and those whose output's name was another task's.
func (u *update) follow(change plan.Change, all []*update) {
	j := u.job
	chosen, upstream := change.Touched, plan.Upstream(u.sweep.Job)
	freed := slices.ContainsFunc(all, func(other *update) bool { return other.changed && slices.Contains(upstream, other.job.Name) })
	left := slices.Contains(change.Moved, -1)
	for old, m := range j.tally.marks {
		if change.Moved[old] >= 0 && (freed && m.state == scheduler.Blocked || left && m.clashed) {
			chosen[change.Moved[old]] = true
		} else if change.Moved[old] < 0 {
			j.folder.Abandon(j.sweep.Name(old))
		}
	}
	u.changed = left || slices.Contains(chosen, true)
	u.tally = j.tally.carriedTo(u.sweep, change.Moved, func(index int) bool { return chosen[index] })
	if u.changed {
		j.folder.Renumber(u.sweep, func(old int) int { return int(change.Moved[old]) })
	}
}

// start hands the stages to the scheduler.
func (p *pass) start(updates []*update) {
	g := p.group
	e := g.engine
	p.started = true
	p.losses = e.losses
	g.follows = p.work.Plan.Follows()
	if g.started.IsZero() {
		g.started = p.began
	}
	stages := make([]*stage, len(updates))
	var specs []scheduler.Job
	for i, u := range updates {
		if u.suspended {
			continue
		}
		j := u.job
		j.sweep = u.sweep
		j.err = nil
		j.retry = j.retry && (g.again || g.retired())
		e.setTally(j, u.tally)
		stages[i] = e.newStage(p, j)
	}
	p.findSupplies(updates)
	for i, u := range updates {
		supply := p.supplies[u.job.Name]
		if u.changed {
			stages[i].supply = supply
			specs = append(specs, e.addStage(stages[i], stages))
		}
		if supply != nil {
			spec := e.register(supply.stage, !supply.stage.spec.NeedsDevice())
			spec.Open, spec.With = true, stages[i].id
			u.job.stages = append(u.job.stages, supply.stage)
			specs = append(specs, spec)
		}
		if u.changed || supply != nil {
			p.open++
		}
	}
	p.open++ // until all have been added, as a stage may end at once
	e.scheduler.AddJobs(specs)
	for _, s := range slices.Backward(stages) { // so that none is blocked first
		if s != nil && s.job.cancelled {
			e.cancelStages(s.job)
		} else if s != nil {
			g.stopIfOutdated(s.job) // by a reload since the pass began
		}
	}
	for _, s := range stages {
		if s != nil {
			s.blockStranded(e.scheduler)
		}
	}
	p.release()
}

// findSupplies makes one for each job whose temporaries the pass may need.
func (p *pass) findSupplies(updates []*update) {
	p.supplies, p.claimants = map[string]*supply{}, map[*Job]*claimant{}
	for _, u := range slices.Backward(updates) {
		takes := u.sweep.Takes()
		if takes == nil || !u.changed && p.supplies[u.job.Name] == nil {
			continue
		}
		p.claimants[u.job] = &claimant{takes, make([]bool, u.sweep.Len)}
		for _, take := range takes {
			name := take.Sweep.Job.Name
			if p.supplies[name] == nil {
				p.supplies[name] = p.group.engine.newSupply(p, p.group.named[name])
			}
			p.supplies[name].addTaker(u.sweep, take)
		}
	}
}

// settle brings a job's folder up to date when its last stage has ended. That of a job which
// follows a glob stays open.
func (p *pass) settle(j *Job) {
	e := p.group.engine
	counts := j.tally.counts
	keepOpen, lostWorker := p.group.follows, e.losses > p.losses
	go func() {
		var err error
		if counts[scheduler.Cancelled] == 0 && counts[scheduler.Done]+counts[scheduler.Cached] > 0 {
			err = j.folder.Tidy()
		}
		if !keepOpen {
			err = errors.Join(err, j.closeFolder())
		} else if lostWorker {
			j.folder.ClearWorkers()
		}
		e.post(func() {
			if err != nil {
				e.manifestFailed(j, err)
			}
			p.release()
		})
	}()
}

func (e *Engine) manifestFailed(j *Job, err error) {
	about(e.Log.Error(), "manifest_failed", j).Msgf("job %q: %v", j.Name, err)
	j.err = err
	e.emit(&JobChanged{j})
}

func (p *pass) release() {
	p.open--
	if p.open > 0 {
		return
	}
	g := p.group
	g.pass = nil
	ended := &PassEnded{Submission: g.submission, Owner: g.owner, Counts: p.counts, Seconds: time.Since(p.began).Seconds()}
	if i := slices.IndexFunc(p.work.Plan.Sweeps, func(s *plan.Sweep) bool { return s.Follows }); i >= 0 {
		ended.Standing = p.work.Plan.Sweeps[i].Job.Name
	}
	g.engine.emit(ended)
	close(p.done)
}
