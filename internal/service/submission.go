package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"clbatch/internal/engine"
	"clbatch/internal/inbox"
	"clbatch/internal/wait"
)

var errCancelled = errors.New("cancelled before it started")

// Receipt is how a submission ended.
type Receipt struct {
	engine.Summary
	Results string `json:"results"`
	Error   string `json:"error,omitempty"`
}

// Refused reports whether the job file itself was at fault.
func (r Receipt) Refused() bool { return r.Error != "" && r.Error != errCancelled.Error() }

func (r Receipt) whole() bool { return r.Error == "" && r.Whole() }

// submission is a job file in Running.
type submission struct {
	name      string
	cancelled context.Context
	cancel    context.CancelFunc
	ended     chan struct{} // closed when its receipt is in place

	mu       sync.Mutex
	started  bool
	batch    *engine.Batch // while it is with the engine
	again    bool          // a retry was asked for meanwhile
	finished bool          // too late to cancel or retry

	cancelledJobs []string // in this attempt
}

// cancelledNote holds a submission's cancelledJobs, so that a restart does not run them after all.
const cancelledNote = "cancelled"

// noteCancelled sets sub.cancelledJobs. The caller holds sub.mu.
func (s *Service) noteCancelled(sub *submission, names []string) {
	var note []byte
	if len(names) > 0 {
		note, _ = json.Marshal(names) // a list of texts
	}
	if len(names)+len(sub.cancelledJobs) > 0 {
		s.Engine.Store.PutNote(cancelledNote, sub.name, note)
	}
	sub.cancelledJobs = names
}

// resume queues the submissions that an earlier process left.
func (s *Service) resume(names []string) {
	s.enqueue(names...)
	for _, name := range names {
		note, _ := s.Engine.Store.Notes().Get(cancelledNote, name)
		_ = json.Unmarshal(note, &s.find(name).cancelledJobs) // most have none
	}
}

// run takes a submission to its receipt, unless the service stops first or it has been run already.
// It calls waiting before any long wait for files.
func (s *Service) run(sub *submission, waiting func()) {
	sub.mu.Lock()
	started := sub.started
	sub.started = true
	sub.mu.Unlock()
	if started {
		return
	}
	s.Log.Debug().Str("event", "submission_started").Str("submission", sub.name).Msgf("took %s", sub.name)
	for {
		receipt, ended := s.attempt(sub, waiting)
		if !ended {
			return
		}
		sub.mu.Lock()
		again := sub.again && !receipt.whole() && sub.cancelled.Err() == nil
		sub.batch, sub.again, sub.finished = nil, false, !again
		if again {
			s.noteCancelled(sub, nil)
		}
		sub.mu.Unlock()
		if !again {
			s.Witness.SubmissionEnded(sub.name, receipt.whole(), receipt.Error)
			s.finish(sub, receipt)
			return
		}
		if err := s.inbox.DropSnapshot(sub.name); err != nil {
			s.Log.Error().Str("event", "inbox_problem").Str("submission", sub.name).Msgf("%s is retried with its old sources: %v", sub.name, err)
		}
	}
}

func (s *Service) attempt(sub *submission, waiting func()) (receipt Receipt, ended bool) {
	began := time.Now()
	receipt = Receipt{Summary: emptySummary(), Results: filepath.Join(s.config.Load().Results, sub.name)}
	batch, err := s.plan(sub, waiting)
	if sub.cancelled.Err() != nil {
		err = errCancelled
	} else if s.taking.Err() != nil {
		return receipt, false
	}
	if err == nil {
		err = s.Engine.Submit(batch)
	}
	if err != nil {
		receipt.Error, receipt.Seconds = err.Error(), time.Since(began).Seconds()
		return receipt, s.running.Err() == nil
	}
	sub.mu.Lock()
	sub.batch = batch
	for _, job := range sub.cancelledJobs {
		batch.Cancel(job)
	}
	sub.mu.Unlock()
	select {
	case <-sub.cancelled.Done():
		batch.Cancel("")
	case <-batch.Done():
	case <-s.running.Done():
	}
	ended = wait.For(s.running, batch.Done())
	receipt.Summary = batch.Summary()
	return receipt, ended
}

// plan is awaitFiles, which it leaves behind on a cancel or a stop: that may be deep in a huge
// sweep, or hang on a file server.
func (s *Service) plan(sub *submission, waiting func()) (*engine.Batch, error) {
	ctx, stop := context.WithCancel(s.taking)
	defer stop()
	defer context.AfterFunc(sub.cancelled, stop)()
	var batch *engine.Batch
	var err error
	planned := make(chan struct{})
	go func() {
		defer close(planned)
		batch, err = s.awaitFiles(ctx, sub, waiting)
	}()
	if !wait.For(ctx, planned) {
		return nil, ctx.Err()
	}
	return batch, err
}

// awaitFiles plans a submission again and again, until its files are there and have settled, or it
// has waited long enough.
func (s *Service) awaitFiles(ctx context.Context, sub *submission, waiting func()) (*engine.Batch, error) {
	text, err := s.inbox.Text(sub.name)
	if err != nil {
		return nil, err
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
			return found.batch(sub.name), found.err
		case waited >= patience && found.err != nil:
			return nil, fmt.Errorf("%w (waited %v, as watch.input_wait says)", found.err, patience)
		case waited >= patience:
			return found.batch(sub.name), nil
		case began.IsZero():
			began = time.Now()
			waiting()
			s.Log.Info().Str("event", "submission_waiting").Str("submission", sub.name).
				Msgf("%s waits up to %v: %v", sub.name, patience, found.awaited)
		}
		s.Witness.SubmissionWaits(sub.name, fmt.Sprintf("waits up to %v for its files: %v", patience, found.awaited))
		// Thousands may be waiting, and every event in the folder wakes them all.
		pause, cancel := context.WithDeadline(ctx, began.Add(patience))
		_ = wait.Sleep(pause, min(max(waited/4, 50*time.Millisecond), 5*time.Second)) && settler.Pause(pause)
		cancel()
	}
	return nil, ctx.Err()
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
			s.Log.Error().Str("event", "inbox_problem").Str("submission", sub.name).
				Msgf("%s has ended, but cannot be filed; trying again: %v", sub.name, err)
		}
		if !wait.Sleep(s.running, 5*time.Second) {
			return
		}
	}
	if end == inbox.Done || receipt.Error == "" && receipt.Done+receipt.Cached == 0 {
		s.Engine.Store.DropFolders(receipt.Results) // the records of others spare a retry its finished tasks
	}
	sub.mu.Lock()
	s.noteCancelled(sub, nil)
	sub.mu.Unlock()
	s.account(sub, receipt)
	close(sub.ended)
}

func (s *Service) account(sub *submission, receipt Receipt) {
	line, message := s.Log.Info().Str("event", "submission_done"), sub.name+" is done; its results are in "+receipt.Results
	if receipt.Error != "" {
		receipt.Failures = []engine.Failure{{Job: sub.name, Error: receipt.Error}}
		line, message = s.Log.Error().Str("event", "submission_failed"), sub.name+" did not run: "+receipt.Error
	} else if !receipt.Whole() {
		line, message = s.Log.Error().Str("event", "submission_failed"), sub.name+" failed; its receipt is in "+filepath.Join(s.inbox.Dir, string(inbox.Failed))
		for i := range receipt.Failures {
			receipt.Failures[i].Job = sub.name + "/" + receipt.Failures[i].Job
		}
	}
	line.Str("submission", sub.name).Msg(message)

	s.mu.Lock()
	defer s.mu.Unlock()
	add(&s.summary, receipt.Summary)
	if receipt.whole() {
		s.done++
	} else {
		s.failed++
	}
	if delete(s.active, sub.name); len(s.active) == 0 {
		s.idle.Reset(idleAfter)
		if s.Once {
			s.scanner.Wake()
		}
	}
}
