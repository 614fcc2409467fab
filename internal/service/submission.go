package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"clbatch/internal/engine"
	"clbatch/internal/inbox"
	"clbatch/internal/wait"
)

// Receipt is how a submission ended.
type Receipt struct {
	engine.Summary
	Owner         string  `json:"owner"`
	DeviceSeconds float64 `json:"device_seconds"`
	Results       string  `json:"results"`
	Error         string  `json:"error,omitempty"`
}

// Refused reports whether the job file itself was at fault.
func (r Receipt) Refused() bool { return r.neverRan() && r.Error != engine.ErrCancelled.Error() }

func (r Receipt) neverRan() bool { return r.Error != "" && r.Done+r.Cached == 0 }

func (r Receipt) whole() bool { return r.Error == "" && r.Whole() }

// submission is a job file in Running.
type submission struct {
	name    string
	owner   string
	group   *engine.Group
	started atomic.Bool
	ended   chan struct{} // closed when its receipt is in place
}

// about adds the submission's fields to a line of the log.
func (sub *submission) about(line *zerolog.Event, event string) *zerolog.Event {
	return line.Str("event", event).Str("submission", sub.name).Str("owner", sub.owner)
}

// run takes a submission to its receipt, unless the service stops first or it has been run already.
// It calls waiting before any long wait for files.
func (s *Service) run(sub *submission, waiting func()) {
	if sub.started.Swap(true) {
		return
	}
	sub.about(s.Log.Debug(), "submission_started").Msgf("took %s", sub.name)
	err := sub.group.Run(s.running, engine.Source{
		Plan:   func(ctx context.Context) (engine.Work, error) { return s.plan(ctx, sub, waiting) },
		Reload: func() error { return s.inbox.DropSnapshot(sub.name) },
	})
	if errors.Is(err, engine.ErrStopped) {
		return
	}
	receipt := Receipt{
		Summary: sub.group.Summary(), Owner: sub.owner, DeviceSeconds: sub.group.DeviceTime().Seconds(),
		Results: filepath.Join(s.config.Load().Results, sub.name),
	}
	if err != nil {
		receipt.Error = err.Error()
	}
	s.Record(sub.name) // once it is filed, no later run would mend what a kill has left
	s.finish(sub, receipt)
}

// plan is awaitFiles, which it leaves behind on a cancel or a stop: that may be deep in a huge
// sweep, or hang on a file server.
func (s *Service) plan(ctx context.Context, sub *submission, waiting func()) (engine.Work, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.taking, stop)()
	var work engine.Work
	var err error
	planned := make(chan struct{})
	go func() {
		defer close(planned)
		work, err = s.awaitFiles(ctx, sub, waiting)
	}()
	inTime := wait.For(ctx, planned)
	switch {
	case s.taking.Err() != nil:
		return engine.Work{}, engine.ErrStopped
	case !inTime:
		return engine.Work{}, ctx.Err()
	}
	return work, err
}

// awaitFiles plans a submission again and again, until its files are there and have settled, or it
// has waited long enough.
func (s *Service) awaitFiles(ctx context.Context, sub *submission, waiting func()) (engine.Work, error) {
	text, err := s.inbox.Text(sub.name)
	if err != nil {
		return engine.Work{}, err
	}
	settler := s.watcher.Settler()
	defer settler.Close()
	check := func(path string) error { return cmp.Or(ctx.Err(), settler.Check(path)) }
	var began time.Time // when the first survey ended, so that every file has its full time
	for waited := time.Duration(0); ctx.Err() == nil; waited = time.Since(began) {
		config := s.config.Load()
		var found survey
		settler.Survey(config.Watch.Settle, func() {
			settler.Watch(s.inbox.Origin(text))
			found = surveyDrop(config, s.inbox.JobFile(inbox.Dropped, sub.name), sub.name, text, check)
		})
		// A file that is only young gets its time to settle, however short the wait.
		patience := config.Watch.InputWait
		if settler.Unsettled() {
			patience = max(patience, config.Watch.Settle)
		}
		switch {
		case found.awaited == nil:
			return found.work(), found.err
		case waited >= patience && cmp.Or(found.err, found.transfer) != nil:
			return engine.Work{}, fmt.Errorf("%w (waited %v, as watch.input_wait says)", cmp.Or(found.err, found.transfer), patience)
		case waited >= patience:
			return found.work(), nil
		case began.IsZero():
			began = time.Now()
			waiting()
			sub.about(s.Log.Info(), "submission_waiting").
				Msgf("%s waits up to %v: %v", sub.name, patience, found.awaited)
		}
		sub.group.Waits(fmt.Sprintf("waits up to %v for its files: %v", patience, found.awaited))
		// Thousands may be waiting, and every event in the folder wakes them all.
		pause, cancel := context.WithDeadline(ctx, began.Add(patience))
		_ = wait.Sleep(pause, min(max(waited/4, 50*time.Millisecond), 5*time.Second)) && settler.Pause(pause)
		cancel()
	}
	return engine.Work{}, ctx.Err()
}

// finish files the submission. It keeps trying, as a full disk may be emptied.
func (s *Service) finish(sub *submission, receipt Receipt) {
	end := inbox.Failed
	if receipt.whole() {
		end = inbox.Done
	}
	text, _ := json.MarshalIndent(receipt, "", "  ") // it holds only texts and finite numbers
	for first := true; ; first = false {
		err := s.inbox.Finish(sub.name, end, append(text, '\n'))
		if err == nil {
			break
		}
		if first {
			sub.about(s.Log.Error(), "inbox_problem").
				Msgf("%s has ended, but cannot be filed; trying again: %v", sub.name, err)
		}
		if !wait.Sleep(s.running, 5*time.Second) {
			return
		}
	}
	if end == inbox.Done { // a retry needs the others' records, for its finished tasks and its checkpoints' snapshots
		s.Engine.Store.DropFolders(receipt.Results)
	}
	sub.group.Filed()
	s.account(sub, receipt)
	close(sub.ended)
}

func (s *Service) account(sub *submission, receipt Receipt) {
	line, message := sub.about(s.Log.Info(), "submission_done"), sub.name+" is done; its results are in "+receipt.Results
	if receipt.neverRan() {
		line, message = sub.about(s.Log.Error(), "submission_failed"), sub.name+" did not run: "+receipt.Error
	} else if !receipt.whole() {
		how := " failed"
		if receipt.Cancelled > 0 && receipt.Failed == 0 {
			how = " was cancelled"
		}
		line, message = sub.about(s.Log.Error(), "submission_failed"), sub.name+how+"; its receipt is in "+filepath.Join(s.inbox.Dir, string(inbox.Failed))
	}
	line.Msg(message)

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.active, sub.name)
	if len(s.active) == 0 {
		s.idle.Reset(idleAfter)
		if s.Once {
			s.scanner.Wake()
		}
	}
}
