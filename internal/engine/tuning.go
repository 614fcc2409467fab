package engine

import (
	"maps"
	"slices"
	"sync"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/tuning"
	"clbatch/jobs"
	"clbatch/jobs/plan"
)

// The kinds of note in which searches are kept.
const (
	searchNote = "search" // a tuning.Record, by all that its winner depends on
	// RankingsNote holds a job's latest list of tuning.Record, by its FullName.
	RankingsNote = "rankings"
)

// TuneOnly makes a group search for its jobs' variants, and run only the tasks that the searches need.
type TuneOnly struct {
	Anew   []string            // the jobs whose kept searches do not count
	Report func(tuning.Record) // is told of each search that has ended, on the engine's loop
}

// model is what devices that share a winner have in common.
type model struct {
	Name, Platform, Driver string
	ComputeUnits           int64 // slices of one card can differ in nothing else
}

func modelOf(d wire.Device) model { return model{d.Name, d.Platform, d.Driver, d.ComputeUnits} }

// tuner finds a job's variants in one pass. The job's tasks start on a device once its model has one.
type tuner struct {
	engine   *Engine
	pass     *pass
	job      *Job
	sweep    *plan.Sweep
	points   func() ([]jobs.Point, error)
	searches map[model]*search
	order    []*search
	pending  bool // review is about to run

	searchesOnly bool // none of the job's tasks is to run
}

// tunerOf is nil for a job that is not tuned.
func (p *pass) tunerOf(j *Job) *tuner {
	tune := j.sweep.Job.Tune()
	if tune == nil || p.tuners[j] != nil {
		return p.tuners[j]
	}
	u := &tuner{engine: p.group.engine, pass: p, job: j, sweep: j.sweep, searches: map[model]*search{}}
	p.tuners[j] = u
	isNeeded := slices.ContainsFunc(p.group.jobs, func(other *Job) bool { return slices.Contains(other.upstream, j.Name) })
	u.searchesOnly = u.only() != nil && !isNeeded
	u.points = sync.OnceValues(func() (points []jobs.Point, err error) {
		for point, err := range tune.Points() {
			if err != nil {
				return nil, u.sweep.Job.Errorf("tune: where: %w", err)
			}
			points = append(points, point)
		}
		return points, nil
	})
	return u
}

// variantFor is nil until the search for a device's model has ended.
func (u *tuner) variantFor(d *device) []jobs.Binding {
	if h := u.searches[modelOf(d.Device)]; h != nil {
		return h.variant
	}
	return nil
}

func (u *tuner) passedOver(d *device, variant []jobs.Binding) bool {
	h, name := u.searches[modelOf(d.Device)], jobs.VariantName(variant)
	return h.Tuner != nil && slices.ContainsFunc(h.PassedOver(), func(v tuning.Variant) bool { return v.Name == name })
}

// awaits is scheduler.Job.Awaits. If the searches are what is wanted, no task may end the job before they have.
func (u *tuner) awaits(id string) bool {
	d := u.engine.devices[id]
	return d == nil || u.variantFor(d) == nil || u.searchesOnly || u.only() != nil && u.isSearching()
}

func (u *tuner) only() *TuneOnly { return u.pass.group.source.TuneOnly }

func (u *tuner) isSearching() bool {
	return slices.ContainsFunc(u.order, func(h *search) bool { return h.variant == nil })
}

// devicesOf lists those of a model that the job may use.
func (u *tuner) devicesOf(m model) (list []*device) {
	for _, d := range u.engine.devices {
		if modelOf(d.Device) == m && u.allows(d) {
			list = append(list, d)
		}
	}
	return list
}

func (u *tuner) allows(d *device) bool {
	chosen := u.sweep.Job.Devices
	return d.Type != wire.HostID && (len(chosen) == 0 || devicepool.Matches(chosen, d.Device))
}

// reviewSoon is called when a task has become ready, or devices have come or gone. u may be nil.
func (u *tuner) reviewSoon() {
	if u == nil || u.pending {
		return
	}
	u.pending = true
	u.engine.later(func() {
		u.pending = false
		u.review()
	})
}

// review starts a search for each model that has none, and interrupts those that have no device left.
func (u *tuner) review() {
	for _, h := range slices.Clone(u.order) {
		if h.variant == nil && u.devicesOf(h.model) == nil {
			h.interrupt()
			delete(u.searches, h.model)
			u.order = slices.DeleteFunc(u.order, func(other *search) bool { return other == h })
		}
	}
	for _, id := range slices.Sorted(maps.Keys(u.engine.devices)) {
		d := u.engine.devices[id]
		if !u.allows(d) || u.searches[modelOf(d.Device)] != nil {
			continue
		}
		if of, sample := u.firstReady(); sample != nil {
			h := &search{tuner: u, model: modelOf(d.Device)}
			u.searches[h.model] = h
			u.order = append(u.order, h)
			h.start(of, sample)
		}
	}
	if u.searchesOnly && len(u.order) > 0 && !u.isSearching() {
		u.engine.cancelStages(u.job)
		u.pass.cancelIfSearched()
	}
	u.engine.scheduler.Reconsider()
}

// cancelIfSearched stops the jobs that have run only to give searches their inputs, once all those have ended.
func (p *pass) cancelIfSearched() {
	for j, u := range p.tuners {
		if u.searchesOnly && len(j.stages) > 0 {
			return
		}
	}
	for _, j := range p.group.jobs {
		p.group.engine.cancelStages(j)
	}
}

// noteReady is told of each task that the scheduler may place. u may be nil.
func (u *tuner) noteReady() {
	if u == nil {
		return
	}
	for _, d := range u.engine.devices {
		if u.allows(d) && u.searches[modelOf(d.Device)] == nil {
			u.reviewSoon()
		}
	}
}

// firstReady gives the first of the job's tasks that could run now, or nil.
func (u *tuner) firstReady() (of *stage, first *preparedTask) {
	for _, s := range u.job.stages {
		for _, t := range s.tasks {
			if s.tuner == u && t.isReady && (first == nil || t.index < first.index) {
				of, first = s, t
			}
		}
	}
	return of, first
}

// stageEnded stops the searches once the job has no task left for them. u may be nil.
func (u *tuner) stageEnded() {
	if u == nil || slices.ContainsFunc(u.job.stages, func(s *stage) bool { return s.tuner == u }) {
		return
	}
	for _, h := range u.order {
		h.interrupt()
	}
}

// sendAs gives a task as a device is to run it.
func (s *stage) sendAs(t *preparedTask, d *device) *jobs.Task {
	if s.tuner == nil {
		return t.Task
	}
	t.tuned, t.rechecked = s.tuner.variantFor(d), nil
	var recheck *jobs.Recheck
	// A task ends as the variant that it began as, since its state may depend on that. Where this model has
	// passed that one over, the task starts anew.
	sameName := func(a, b jobs.Binding) bool { return a.Name == b.Name }
	if saved := t.checkpoint(); saved != nil && slices.EqualFunc(saved.Variant, t.tuned, sameName) && !s.tuner.passedOver(d, saved.Variant) {
		t.tuned = saved.Variant
	} else {
		recheck = s.tuner.searches[modelOf(d.Device)].recheck(s, t)
	}
	if s.whole != nil {
		s.whole.tuned = t.tuned
	}
	// No trial has run a merging kernel, so only the reference's is trusted.
	if reference := s.tuner.searches[modelOf(d.Device)].reference; reference != nil && s.spec != s.sweep.Job {
		return t.As(reference)
	}
	sent := t.As(t.tuned)
	sent.Recheck = recheck
	return sent
}

// isOnlySearched reports whether the stage's tasks are there only for a search to be made on one.
func (s *stage) isOnlySearched() bool { return s.tuner != nil && s.tuner.searchesOnly }

// addSearch counts the variants of a search that is under way.
func (s *JobStatus) addSearch(h *search) {
	s.Stages = append(s.Stages, StageStatus{Name: "tuning on " + h.model.Name, Done: len(h.Variants), Total: min(h.Tries, h.Of)})
}

// saveRankings keeps the searches for those who explain the job.
func (u *tuner) saveRankings() {
	var records []*tuning.Record
	for _, h := range u.order {
		if h.Tuner != nil {
			records = append(records, &h.Record)
		}
	}
	u.engine.putJSON(RankingsNote, FullName(u.job.Submission, u.job.Name), records)
}

// reviewTuners is called when devices have come or gone.
func (e *Engine) reviewTuners() {
	for _, s := range e.stages {
		s.tuner.reviewSoon()
	}
}
