// Package service keeps clbatch at work unattended: it hands the engine the files dropped in the watch
// folder and those that standing jobs follow, writes receipts, and keeps systemd informed.
package service

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"clbatch/configs"
	"clbatch/internal/engine"
	"clbatch/internal/inbox"
	"clbatch/internal/machine"
	"clbatch/internal/wait"
	"clbatch/jobs/plan"
)

const (
	// A burst of small submissions is let in so many at a time, which is enough to share their syncs.
	// One that takes longer than placeTime goes on without its place.
	places    = 128
	placeTime = time.Second

	// After so long without submissions, memory goes back to the system. By then the record of the
	// last ones has been saved, which leaves garbage of its own.
	idleAfter = 35 * time.Second

	closeTime = 5 * time.Second
)

// Options configure a Service.
type Options struct {
	Engine *engine.Engine
	Log    zerolog.Logger
	Once   bool // end when the watch folder is empty
	Force  bool // the config's own jobs ignore earlier results

	Record func(submission string) // saves how one has ended, before its receipt is written
	Forget func(submission string) // is told of each that watch.keep removes
}

// Service runs a watch folder.
type Service struct {
	Options
	config  atomic.Pointer[configs.Config]
	inbox   *inbox.Inbox
	watcher *inbox.Watcher
	scanner *inbox.Settler
	places  chan struct{}
	queued  chan struct{}
	idle    *time.Timer
	workers sync.WaitGroup

	taking, running context.Context // ended by Stop, and by Close
	stop, close     context.CancelFunc

	claiming sync.RWMutex // shared while a submission enters or leaves Running

	mu       sync.Mutex
	active   map[string]*submission
	queue    []*submission
	standing []*engine.Group  // the config's jobs
	untaken  []engine.Failure // drops that a run with Once had to leave
}

// Open takes charge of the watch folder and finds the submissions that an earlier process left.
func Open(config *configs.Config, o Options) (*Service, error) {
	s := &Service{
		Options: o, inbox: inbox.At(config.Watch.Dir), active: map[string]*submission{},
		places: make(chan struct{}, places), queued: make(chan struct{}, 1),
	}
	s.config.Store(config)
	if s.inbox.Takes(config.Path) {
		return nil, fmt.Errorf("watch.dir: %s would itself be taken as a dropped job; watch a folder of its own, such as \"inbox\"", config.Path)
	}
	var left []string
	err := s.inbox.Own()
	if err == nil {
		left, err = s.inbox.Resume()
	}
	if err != nil {
		return nil, fmt.Errorf("watch.dir: %w", err)
	}
	s.watcher, err = inbox.NewWatcher()
	if err != nil {
		s.Log.Warn().Str("event", "no_events").Msgf("%v; drops are found by the timer alone", err)
	}
	s.running, s.close = context.WithCancel(context.Background())
	s.taking, s.stop = context.WithCancel(s.running)
	s.scanner = s.watcher.Settler()
	s.idle = time.AfterFunc(idleAfter, s.freeMemory)
	s.enqueue(engine.Resumed, 0, left...)
	return s, nil
}

// Configure applies a config's watch settings and its own jobs, which load parses. If they have a
// mistake, nothing changes.
func (s *Service) Configure(config *configs.Config, load engine.Load) error {
	list, err := load()
	if err != nil {
		return err
	}
	planned, err := plan.New(list, plan.Options{Results: config.Results, Following: true})
	if err != nil {
		return err
	}
	s.claiming.Lock()
	defer s.claiming.Unlock()
	for _, j := range list {
		if s.inbox.Takes(j.File) {
			return fmt.Errorf("jobs: %s is in the watch folder, where it would be taken as a dropped job; keep it elsewhere", j.File)
		}
		if place, used := s.inbox.Find(j.Name); used {
			return fmt.Errorf("%s: job %q would share its results folder with the submission %s; rename the job",
				j.File, j.Name, s.inbox.JobFile(place, j.Name))
		}
	}
	if err := s.Engine.Store.Own(config.Path, planned.Folders(), s.Force); err != nil {
		return err
	}
	s.config.Store(config)
	parts, force := plan.Groups(list), s.Force
	groups := s.Engine.SetJobs(planned, parts)
	for i, g := range groups {
		go s.runStanding(g, config, engine.NewReloader(parts[i], load), force)
	}
	s.mu.Lock()
	s.standing = append(slices.DeleteFunc(s.standing, func(g *engine.Group) bool { return wait.Closed(g.Done()) }), groups...)
	s.mu.Unlock()
	s.Force = false
	s.scanner.Wake()
	return nil
}

// Start takes submissions until Stop. With Once, the channel is closed when there is nothing left to do.
func (s *Service) Start() <-chan struct{} {
	emptied := make(chan struct{})
	s.workers.Go(s.admit)
	if !s.Once {
		s.workers.Go(s.keepExpiring)
	}
	s.workers.Go(func() {
		if s.Once {
			s.expireAll()
		}
		if s.scan() {
			s.awaitStanding()
			close(emptied)
		}
	})
	return emptied
}

// awaitStanding returns when the config's jobs have had their last pass, those of any reload too.
func (s *Service) awaitStanding() {
	for {
		s.mu.Lock()
		groups := s.standing
		s.standing = nil
		s.mu.Unlock()
		if len(groups) == 0 {
			return
		}
		for _, g := range groups {
			<-g.Done()
		}
	}
}

// scan claims what is dropped. It reports true if Once is set and all of that has ended.
func (s *Service) scan() bool {
	defer s.scanner.Close()
	var problems map[string]error
	for began := time.Now(); ; {
		watch := s.config.Load().Watch
		var drops []inbox.Drop
		var unsettled []string
		var err error
		s.scanner.Survey(watch.Settle, func() {
			// Scan comes first, as it also sets the watch that tells when a missing folder is back.
			drops, unsettled, err = s.inbox.Scan(s.scanner)
			if err == nil {
				err = s.inbox.Relock()
			}
		})
		if err != nil {
			drops = nil
		}

		s.claiming.RLock()
		names, found := s.inbox.Claim(drops, s.reserved)
		s.enqueue(engine.Dropped, 0, names...)
		s.claiming.RUnlock()
		if err != nil {
			found[watch.Dir] = err
		}
		for file, problem := range found {
			if problems[file] == nil {
				s.Log.Error().Str("event", "inbox_problem").Msgf("watch.dir: %v", problem)
			}
		}
		problems = found

		if s.Once && s.isIdle() && len(names) == 0 && (len(unsettled) == 0 || time.Since(began) > watch.Settle+watch.InputWait) {
			s.leave(unsettled, problems)
			return true
		}
		if !s.scanner.Pause(s.taking) {
			return false
		}
	}
}

// leave accounts for the drops that a run with Once could not take.
func (s *Service) leave(unsettled []string, problems map[string]error) {
	for _, file := range unsettled {
		s.Log.Warn().Str("event", "drop_left").Msgf("%s %v, so it is left for the next run", file, inbox.ErrUnsettled)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for file, problem := range problems {
		s.untaken = append(s.untaken, engine.Failure{Job: file, Error: problem.Error()})
	}
}

// reserved reports whether something other than a submission has the name.
func (s *Service) reserved(name string) bool {
	_, err := os.Lstat(filepath.Join(s.config.Load().Results, name))
	return err == nil || s.Engine.Has(name) || s.find(name) != nil
}

func (s *Service) find(name string) *submission {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.active[name]
}

func (s *Service) enqueue(origin engine.Origin, charged time.Duration, names ...string) {
	owners := make([]string, len(names))
	for i, name := range names {
		owners[i] = machine.UserName(s.inbox.Owner(name))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, name := range names {
		sub := &submission{name: name, owner: owners[i], group: s.Engine.Submit(name, owners[i], origin), ended: make(chan struct{})}
		sub.group.Charge(charged)
		s.active[name] = sub
		s.queue = append(s.queue, sub)
	}
	select {
	case s.queued <- struct{}{}:
	default:
	}
}

func (s *Service) admit() {
	for {
		select {
		case <-s.queued:
		case <-s.taking.Done():
			return
		}
		s.mu.Lock()
		queue := s.queue
		s.queue = nil
		s.mu.Unlock()
		for _, sub := range queue {
			select {
			case s.places <- struct{}{}:
			case <-s.taking.Done():
				return
			}
			leavePlace := sync.OnceFunc(func() { <-s.places })
			overtime := time.AfterFunc(placeTime, leavePlace)
			s.workers.Go(func() {
				defer overtime.Stop()
				defer leavePlace()
				s.run(sub, leavePlace)
			})
		}
	}
}

// freeMemory gives back the memory of a burst.
func (s *Service) freeMemory() {
	s.mu.Lock()
	idle := len(s.active) == 0
	if idle {
		s.active = map[string]*submission{} // maps never shrink
	}
	s.mu.Unlock()
	if idle {
		runtime.GC() // what pools hold takes two collections
		debug.FreeOSMemory()
	}
}

func (s *Service) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.active) == 0
}

// Summary is the engine's, with the drops that could not be taken.
func (s *Service) Summary() engine.Summary {
	total := s.Engine.Summary()
	s.mu.Lock()
	defer s.mu.Unlock()
	total.Failures = append(total.Failures, s.untaken...)
	return total
}

// Stop takes no more work. What has been claimed goes on at the next start.
func (s *Service) Stop() { s.stop() }

// Close files the submissions whose last task has ended, and leaves the rest. The engine is still running.
func (s *Service) Close() {
	s.stop()
	deadline, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	s.mu.Lock()
	active := slices.Collect(maps.Values(s.active))
	s.mu.Unlock()
	for _, sub := range active {
		if sub.started.Load() && sub.group.Finishing() {
			wait.For(deadline, sub.ended)
		}
	}
	s.close()
	left := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(left)
	}()
	wait.For(deadline, left) // one may hang on a file server that is gone
	s.idle.Stop()
	s.watcher.Close()
	s.inbox.Close()
}
