package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"clbatch/internal/control"
	"clbatch/internal/inbox"
	"clbatch/internal/wait"
	"clbatch/jobs"
)

// The commands on the control socket. Submit takes a JobFile and gives the submission's name; Wait
// takes that and gives a Receipt; the others take a name and give an Answer.
const (
	Submit = "submit"
	Wait   = "wait"
	Cancel = "cancel"
	Retry  = "retry"
	Pause  = "pause"
	Resume = "resume"
)

// JobFile is a job file to submit.
type JobFile struct {
	Name string
	Text []byte
}

// Answer says what a command did to a job, a submission or a device.
type Answer struct {
	Name    string `json:"name"`
	Changed bool   `json:"changed"`
	Message string `json:"message"`
}

// NothingToCancel answers a cancel that comes too late.
func NothingToCancel(name, why string) Answer {
	return Answer{name, false, fmt.Sprintf("there is nothing to cancel in %s: %s", name, why)}
}

// NothingToRetry answers the retry of what has succeeded.
func NothingToRetry(name string) Answer {
	return Answer{name, false, fmt.Sprintf("there is nothing to retry in %s: no task failed", name)}
}

// Unknown is the error for a name that nothing has.
func Unknown(name string, known []string) error {
	return fmt.Errorf("there is no job or submission %q%s", name, jobs.Nearest(name, known))
}

// Answer makes a plain run answer cancel, retry, pause and resume.
func (o *OwnJobs) Answer(server *control.Server) {
	control.Handle(server, Cancel, o.cancel)
	control.Handle(server, Retry, o.retry)
	control.Handle(server, Submit, func(context.Context, JobFile) (string, error) {
		return "", errors.New("the run that holds the state folder watches no folder; submit again when it has ended")
	})
	o.answerForDevices(server)
}

func (o *OwnJobs) answerForDevices(server *control.Server) {
	for command, effect := range map[string]string{Pause: "is paused; it finishes what it has started", Resume: "takes work again"} {
		control.Handle(server, command, func(_ context.Context, id string) (Answer, error) {
			if err := o.engine.SetPaused(id, command == Pause); err != nil {
				var ids []string
				for _, d := range o.engine.Live().Devices {
					ids = append(ids, d.ID)
				}
				return Answer{}, fmt.Errorf("%w; those in use are %q", err, ids)
			}
			o.log.Info().Str("event", "device_"+command+"d").Str("device", id).Msg(id + " " + effect)
			return Answer{id, true, id + " " + effect}, nil
		})
	}
}

// Answer makes the service answer all the commands.
func (s *Service) Answer(server *control.Server) {
	control.Handle(server, Submit, s.submit)
	control.Handle(server, Wait, s.wait)
	control.Handle(server, Cancel, s.cancel)
	control.Handle(server, Retry, s.retry)
	s.own.answerForDevices(server)
}

func (s *Service) submit(_ context.Context, file JobFile) (string, error) {
	s.claiming.RLock()
	defer s.claiming.RUnlock()
	name, err := s.inbox.Accept(file.Name, file.Text, s.reserved)
	if name != "" {
		s.enqueue(name)
	}
	return name, err
}

// awaitEnd waits for a submission's receipt to be in place.
func (s *Service) awaitEnd(ctx context.Context, sub *submission) error {
	select {
	case <-sub.ended:
	case <-s.running.Done():
	case <-ctx.Done():
	}
	if !wait.Closed(sub.ended) {
		return fmt.Errorf("the service stopped before %s had ended; that goes on at the next start", sub.name)
	}
	return nil
}

func (s *Service) wait(ctx context.Context, name string) (receipt Receipt, err error) {
	if sub := s.find(name); sub != nil {
		if err := s.awaitEnd(ctx, sub); err != nil {
			return receipt, err
		}
	}
	text, err := s.inbox.Receipt(name)
	if err != nil {
		return receipt, fmt.Errorf("the receipt of %s: %w", name, err)
	}
	return receipt, json.Unmarshal(text, &receipt)
}

// cancel takes a job of the config, a submission, or one job of a submission as submission/job.
func (s *Service) cancel(ctx context.Context, target string) (Answer, error) {
	if s.own.has(target) {
		return s.own.cancel(ctx, target)
	}
	name, job, _ := strings.Cut(target, "/")
	s.claiming.Lock() // so that one on its way from the folder to the queue is found
	sub := s.find(name)
	s.claiming.Unlock()
	if sub == nil {
		if _, ended := s.inbox.Find(name); ended {
			return NothingToCancel(target, "it has ended"), nil
		}
		return Answer{}, s.unknown(name)
	}
	if job != "" {
		return s.cancelJob(sub, job)
	}
	sub.mu.Lock()
	sub.cancel()
	late := sub.finished
	sub.mu.Unlock()
	if late {
		return NothingToCancel(target, "it has ended"), nil
	}
	go s.run(sub, func() {}) // if it is still in the queue, it need not wait for its turn
	return Answer{name, true, "cancelled " + name}, s.awaitEnd(ctx, sub)
}

func (s *Service) cancelJob(sub *submission, job string) (Answer, error) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	batch, target := sub.batch, sub.name+"/"+job
	if batch == nil {
		return Answer{}, fmt.Errorf("%s is not running yet, so it can be cancelled only as a whole", sub.name)
	}
	var known []string
	for _, sweep := range batch.Plan.Sweeps {
		switch known = append(known, sub.name+"/"+sweep.Job.Name); {
		case sweep.Job.Name != job:
		case batch.Cancel(job):
			s.noteCancelled(sub, append(sub.cancelledJobs, job))
			return Answer{target, true, "cancelled " + target}, s.Engine.Store.Flush()
		default:
			return NothingToCancel(target, "it has ended"), nil
		}
	}
	return Answer{}, Unknown(target, known)
}

func (s *Service) unknown(name string) error {
	path := s.inbox.JobFile(inbox.Dropped, name)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s has not been taken yet; to withdraw it, remove it", path)
	}
	return s.own.unknown(name)
}

// retry of submission/job retries the submission, which runs only what has not succeeded.
func (s *Service) retry(ctx context.Context, target string) (Answer, error) {
	if s.own.has(target) {
		return s.own.retry(ctx, target)
	}
	name, _, _ := strings.Cut(target, "/")
	if sub := s.find(name); sub != nil {
		sub.mu.Lock()
		sub.again = true
		inTime := !sub.finished && sub.cancelled.Err() == nil
		sub.mu.Unlock()
		if inTime {
			return Answer{name, true, fmt.Sprintf("what fails in %s will be retried when its other tasks have ended", name)}, nil
		}
		if err := s.awaitEnd(ctx, sub); err != nil {
			return Answer{}, err
		}
	}
	s.claiming.Lock()
	defer s.claiming.Unlock()
	place, known := s.inbox.Find(name)
	switch {
	case !known:
		return Answer{}, s.unknown(name)
	case place == inbox.Done:
		return NothingToRetry(name), nil
	case s.find(name) != nil:
		return Answer{name, false, name + " is being retried already"}, nil
	case place == inbox.Failed:
		if err := s.inbox.Requeue(name); err != nil {
			return Answer{}, err
		}
	}
	s.enqueue(name)
	return Answer{name, true, "retrying " + name}, nil
}
