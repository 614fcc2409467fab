package service

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"clbatch/configs"
	"clbatch/internal/inbox"
	"clbatch/internal/wait"
	"clbatch/jobs"
	"clbatch/jobs/plan"
)

// standing is how a service runs its config's own jobs.
type standing struct {
	config      *configs.Config
	watcher     *inbox.Watcher
	witness     Witness
	once, force bool
}

// cancelOutdated stops the running jobs that a new plan has changed or left out.
func (o *OwnJobs) cancelOutdated(planned *plan.Plan) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, f := range o.families {
		if f.batch == nil {
			continue
		}
		for _, old := range f.batch.Plan.Sweeps {
			if name := old.Job.Name; !slices.ContainsFunc(planned.Sweeps, old.RunsLike) && f.batch.Cancel(name) {
				o.log.Info().Str("event", "job_cancelled").Str("job", name).Msgf("stopped %s, which has been changed or removed", name)
			}
		}
	}
}

// showResting tells the witness which of a family's jobs a cancel keeps from running.
func (o *OwnJobs) showResting(f *family, witness Witness) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, cancelled := range o.resting(f) {
		witness.JobRests(name, cancelled)
	}
}

// stand starts the jobs, in the place of those before. A pass that is under way is left to end.
func (o *OwnJobs) stand(ctx context.Context, list []*jobs.Job, load Load, how standing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, f := range o.families {
		f.retire()
		f.over = true
	}
	o.load, o.families = load, slices.DeleteFunc(o.families, func(f *family) bool { return wait.Closed(f.done) })
	for _, group := range families(list) {
		settler := how.watcher.Settler()
		ctx, retire := context.WithCancel(ctx)
		f := &family{list: group, wake: settler.Wake, retire: retire, done: make(chan struct{})}
		o.families = append(o.families, f)
		var before []*family
		for _, name := range Names(group) {
			if o.jobs[name] == nil {
				o.jobs[name] = &ownJob{}
			} else {
				before = append(before, o.jobs[name].family)
			}
			o.jobs[name].family, o.jobs[name].retry = f, true
		}
		go func() {
			defer close(f.done)
			defer settler.Close()
			for _, old := range before {
				<-old.done
			}
			o.keep(ctx, f, settler, how)
		}()
	}
}

// keep gives a family its first pass, and another whenever it is retried or its files have changed.
func (o *OwnJobs) keep(ctx context.Context, f *family, settler *inbox.Settler, how standing) {
	watch, began := how.config.Watch, time.Now()
	var version uint64 // of the files in the latest pass
	var held time.Time // since when a pass has waited for inputs
	var problem string // the latest that was logged
	for due, follows := true, false; ctx.Err() == nil; settler.Pause(ctx) {
		o.showResting(f, how.witness)
		list, retried := o.next(f, false)
		if due = due || retried; len(list) == 0 || !due && !follows {
			if settler.Close(); how.once {
				return
			}
			continue
		}
		var found survey
		settler.Survey(watch.Settle, func() { found = surveyOwn(how.config, list, settler) })
		if found.err == nil {
			follows = slices.ContainsFunc(found.plan.Sweeps, func(s *plan.Sweep) bool { return s.Follows })
			o.mu.Lock()
			f.follows = follows
			o.mu.Unlock()
		}
		if len(found.unsettled) == 0 || held.IsZero() {
			held = time.Now()
		}
		switch {
		case found.err != nil:
		case settler.Unsettled() && time.Since(began) < watch.Settle:
			continue // a pass without the files that are already there would empty the manifest
		case len(found.unsettled) > 0 && time.Since(held) < watch.InputWait:
			continue
		case (due || settler.Version() != version) && ctx.Err() == nil:
			batch := found.batch("")
			batch.Force = how.force
			if found.err = o.pass(f, batch); found.err == nil {
				version, due, held, problem, how.force = settler.Version(), false, time.Time{}, "", false
			}
		}
		if found.err != nil {
			if due = true; found.err.Error() != problem {
				problem = found.err.Error()
				o.complain(list, found.err)
			}
		}
		if how.once && (found.err != nil || !settler.Unsettled() || time.Since(began) > watch.Settle+watch.InputWait) {
			return
		}
	}
}

func surveyOwn(config *configs.Config, list []*jobs.Job, settler *inbox.Settler) (s survey) {
	ready := func(path string) bool { return settler.Check(path) == nil }
	if s.expand(list, plan.Options{Results: config.Results, Following: true, Ready: ready}, settler.Check); s.err != nil {
		return s
	}
	for _, sweep := range s.plan.Sweeps {
		for _, pattern := range sweep.FollowGlobs() {
			folder, _ := doublestar.SplitPattern(pattern)
			settler.Watch(filepath.Dir(folder)) // in case it has yet to be made
			settler.Watch(folder)
		}
	}
	return s
}

// wait returns when every family has had its last pass.
func (o *OwnJobs) wait() {
	for {
		o.mu.Lock()
		at := slices.IndexFunc(o.families, func(f *family) bool { return !wait.Closed(f.done) })
		if at < 0 {
			o.mu.Unlock()
			return
		}
		done := o.families[at].done
		o.mu.Unlock()
		<-done
	}
}
