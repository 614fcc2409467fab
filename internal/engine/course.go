package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"clbatch/devicepool/wire"
	"clbatch/jobs"
	"clbatch/storage"
)

// course is a task that has given news while it ran, or has a checkpoint.
type course struct {
	stage *stage
	task  *preparedTask

	device   string        // that has it, if one does
	latest   wire.Progress // how far it is
	heard    time.Time
	counted  float64 // how much of the task the observers have been told is done
	snapshot string  // the name of its latest
	logged   time.Time
	cause    string // why it last left a device

	unsaved    []wire.Progress // files that wait for the disk, in order
	saving     bool
	afterSaves []func()
	err        error // a snapshot could not be published
}

// unfinished names a task to storage.
func (s *stage) unfinished(t *preparedTask) storage.Unfinished {
	u := storage.Unfinished{Task: t.Name, Key: t.key}
	if s.whole != nil {
		u = storage.Unfinished{Task: s.whole.Name, Key: s.whole.key, Part: fmt.Sprint(s.planned.Name, t.Index, t.Part)}
	}
	if !s.publishes() {
		u.Part += "temporaries"
	}
	return u
}

// publishes is false for a stage that runs only for temporaries.
func (s *stage) publishes() bool { return !s.onDemand && (s.whole == nil || !s.division.onDemand) }

// findCheckpoint looks for what an earlier try of a task has saved. It runs off the loop.
func (s *stage) findCheckpoint(t *preparedTask) {
	if s.spec.Checkpoint == 0 || !s.spec.HasLoop() {
		return
	}
	var err error
	t.saved, err = s.folder.Resume(s.unfinished(t), s.publishes())
	if err != nil {
		s.warnOfDiscard(t, err.Error())
	}
}

func (s *stage) warnOfDiscard(t *preparedTask, why string) {
	s.say(zerolog.WarnLevel, "checkpoint_discarded", t, "starts anew, as its checkpoint is of no use: "+why)
}

func (s *stage) say(level zerolog.Level, event string, t *preparedTask, message string) {
	about(s.pass.group.engine.Log.WithLevel(level), event, s.job).Str("task", t.Name).Msg(FullName(s.job.Submission, t.Name) + ": " + message)
}

// courseOf begins one if need be.
func (e *Engine) courseOf(s *stage, t *preparedTask) *course {
	if t.course == nil {
		t.course = &course{stage: s, task: t, logged: time.Now()}
		e.courses[s.job] = append(e.courses[s.job], t.course)
	}
	if t.saved == nil {
		t.saved = s.folder.Progress(s.unfinished(t))
	}
	return t.course
}

// takeOverCourse is for a task that has been prepared. earlier is its last try, or nil.
func (e *Engine) takeOverCourse(s *stage, t, earlier *preparedTask) {
	if t.checkpoint() == nil && (earlier == nil || earlier.course == nil) {
		return
	}
	c := e.courseOf(s, t)
	c.cause = "the run before this one ended"
	if earlier != nil && earlier.course != nil {
		c.cause, c.heard = earlier.course.cause, earlier.course.heard
	}
	c.leave("")
}

// endCourse takes a task that has ended or is prepared anew. t may be nil.
func (e *Engine) endCourse(t *preparedTask) {
	if t == nil || t.course == nil {
		return
	}
	j := t.course.stage.job
	e.courses[j] = slices.DeleteFunc(e.courses[j], func(c *course) bool { return c == t.course })
	if len(e.courses[j]) == 0 {
		delete(e.courses, j)
	}
}

func (t *preparedTask) checkpoint() *storage.Checkpoint {
	if t.saved == nil {
		return nil
	}
	return t.saved.Checkpoint()
}

// start adds the checkpoint to a task that goes to a device. c may be nil.
func (c *course) start(order *jobs.Task, device string) *jobs.Task {
	if c == nil {
		return order
	}
	c.device = device
	saved := c.task.checkpoint()
	if saved == nil {
		if c.cause != "" && !c.heard.IsZero() {
			c.restart(false)
		}
		return order
	}
	order = order.Clone()
	order.Checkpoint = new(saved.File)
	return order
}

// leave notes that the task is off its device, and back at its checkpoint. An empty cause keeps the one that it has.
func (c *course) leave(cause string) {
	c.device, c.cause = "", cmp.Or(cause, c.cause)
	c.latest = wire.Progress{Rounds: c.latest.Rounds}
	if saved := c.task.checkpoint(); saved != nil {
		c.latest.Round, c.latest.Rounds = saved.Round, saved.Rounds
	}
	c.counted = c.share()
}

// failure gives why the task has failed, given what its worker said. c may be nil.
func (c *course) failure(reported error) error {
	if c != nil && c.err != nil {
		return c.err
	}
	return reported
}

// share is how much of its job's task is done.
func (c *course) share() float64 {
	if c.latest.Rounds == 0 || !c.stage.publishes() {
		return 0
	}
	done := min(float64(c.latest.Round)/float64(c.latest.Rounds), 1)
	if c.stage.whole != nil {
		return done * c.stage.share()
	}
	return done
}

// restart notes that the task runs again, from its checkpoint or anew.
func (c *course) restart(resumed bool) {
	round := c.latest.Round
	j, cause := c.stage.job, cmp.Or(c.cause, "it was taken off its device")
	c.cause = ""
	j.restarts = append(j.restarts, Restart{Task: c.task.Name, Device: c.device, Round: round, Cause: clip(cause, maxMessage), Time: time.Now()})
	j.restarts = j.restarts[max(len(j.restarts)-listedRestarts, 0):]
	j.restarted++
	event, message := "task_resumed", fmt.Sprintf("goes on from round %d on %s, because %s", round, c.device, cause)
	if !resumed {
		event, message = "task_restarted", fmt.Sprintf("starts anew on %s, because %s", c.device, cause)
	}
	e := c.stage.pass.group.engine
	about(e.Log.Info(), event, j).Str("task", c.task.Name).Str("device", c.device).Int64("round", round).
		Msg(FullName(j.Submission, c.task.Name) + ": " + message)
	e.emit(&JobChanged{j})
}

// takeProgress takes in news of a task on a device.
func (e *Engine) takeProgress(d *device, p wire.Progress) {
	s := e.stages[p.Task.Job]
	if s == nil || s.tasks[p.Task.Index] == nil || p.News == wire.Snapshots && !s.publishes() {
		discard(p.Files)
		return
	}
	t := s.tasks[p.Task.Index]
	c := e.courseOf(s, t)
	c.device = d.ID
	switch p.News {
	case wire.Advanced, wire.Resumed:
		e.advance(c, p)
	case wire.Unsaved:
		s.say(zerolog.WarnLevel, "no_checkpoint", t, p.Text)
	case wire.Discarded:
		s.warnOfDiscard(t, p.Text)
		c.latest.Round, c.counted = 0, 0
		c.cause = "its checkpoint was of no use: " + p.Text
		c.restart(false)
		e.save(c, p)
	case wire.Snapshots, wire.Saved:
		e.save(c, p)
	}
}

func (e *Engine) advance(c *course, p wire.Progress) {
	c.latest, c.heard = p, time.Now()
	e.scheduler.Used(p.Task, p.Cost)
	if p.HandsOn {
		e.scheduler.Long(p.Task)
	}
	if p.News == wire.Resumed {
		c.counted = c.share()
		c.restart(true)
		return
	}
	if share := c.share(); share > c.counted {
		e.emit(&TaskAdvanced{Job: c.stage.job, Share: share - c.counted, Began: c.heard.Add(-p.Took)})
		c.counted = share
	}
	if c.heard.Sub(c.logged) > progressEvery {
		c.logged = c.heard
		c.stage.say(zerolog.InfoLevel, "progress", c.task, c.status().InWords())
	}
}

// save has a task's files stored, off the loop and in order.
func (e *Engine) save(c *course, p wire.Progress) {
	if last := len(c.unsaved) - 1; last < 0 || !c.unsaved[last].Joins(&p) {
		c.unsaved = append(c.unsaved, p)
	}
	if !c.saving {
		e.saveNext(c)
	}
}

func (e *Engine) saveNext(c *course) {
	c.saving = len(c.unsaved) > 0
	if !c.saving {
		waiting := c.afterSaves
		c.afterSaves = nil
		for _, work := range waiting {
			work()
		}
		return
	}
	p, saved, publishes := c.unsaved[0], c.task.saved, c.stage.publishes()
	c.unsaved = c.unsaved[1:]
	go func() {
		var err error
		switch p.News {
		case wire.Snapshots:
			err = saved.Publish(p.First, p.Files)
		case wire.Saved:
			err = saved.Keep(p.Files[0].Staged, publishes)
		default:
			saved.Discard()
		}
		e.post(func() {
			e.noteSaved(c, p, err)
			e.saveNext(c)
		})
	}()
}

func (e *Engine) noteSaved(c *course, p wire.Progress, err error) {
	switch {
	case p.News == wire.Snapshots && err == nil:
		c.snapshot = p.Files[len(p.Files)-1].Name
	case p.News == wire.Snapshots && c.err == nil:
		c.err = err
		if d := e.devices[c.device]; d != nil { // so that it need not run to its end to fail
			d.pending().HandOn = append(d.pending().HandOn, p.Task)
		}
	case p.News != wire.Saved, c.err != nil:
	case err != nil:
		c.stage.say(zerolog.WarnLevel, "no_checkpoint", c.task, err.Error())
	default:
		e.scheduler.Saved(p.Task)
		c.stage.say(zerolog.DebugLevel, "checkpoint", c.task, "saved a checkpoint")
	}
}

// afterLoss runs work on the loop once the files that a device has reported are stored, so that its tasks
// go on from their latest checkpoints. It returns only then, to keep the device's events in order.
func (e *Engine) afterLoss(id, cause string, work func(*device)) {
	done := make(chan struct{})
	var try func()
	try = func() {
		var lost []*course
		for _, courses := range e.courses {
			for _, c := range courses {
				if c.device == id && c.saving {
					c.afterSaves = append(c.afterSaves, try)
					return
				}
				if c.device == id {
					lost = append(lost, c)
				}
			}
		}
		for _, c := range lost {
			c.leave(cause)
		}
		if d := e.devices[id]; d != nil {
			e.losses++
			work(d)
		}
		close(done)
	}
	e.post(try)
	if _, mayHaveFiles := e.progressing.LoadAndDelete(id); mayHaveFiles {
		select {
		case <-done:
		case <-e.stopped:
		}
	}
}
