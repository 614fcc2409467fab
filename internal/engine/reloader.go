package engine

import (
	"errors"
	"slices"
	"sync/atomic"

	"clbatch/jobs"
	"clbatch/jobs/plan"
)

// Load parses a config's jobs, with their sources as they are now.
type Load func() ([]*jobs.Job, error)

// Reloader holds some of a config's jobs, and reads them again for a retry.
type Reloader struct {
	load Load
	list atomic.Pointer[[]*jobs.Job]
}

// NewReloader holds list, which came from load.
func NewReloader(list []*jobs.Job, load Load) *Reloader {
	r := &Reloader{load: load}
	r.list.Store(&list)
	return r
}

// List gives the jobs as they were last read.
func (r *Reloader) List() []*jobs.Job { return *r.list.Load() }

// Reload is for Source.Reload. A group's jobs and the ties between them stay as they are.
func (r *Reloader) Reload() error {
	all, err := r.load()
	if err != nil {
		return err
	}
	var list []*jobs.Job
	for _, old := range r.List() {
		i := slices.IndexFunc(all, func(j *jobs.Job) bool { return j.Name == old.Name })
		if i < 0 || !slices.Equal(plan.Upstream(all[i]), plan.Upstream(old)) {
			return errors.New("the job files have other jobs, or other ties between them, than at the start; reload the service, or run again")
		}
		list = append(list, all[i])
	}
	r.list.Store(&list)
	return nil
}
