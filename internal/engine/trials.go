package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/internal/tuning"
	"clbatch/jobs"
	"clbatch/jobs/plan"
	"clbatch/scheduler"
	"clbatch/storage"
	"clbatch/storage/array"
)

// search is the tuning of a job for one model of device. Its trials are an open stage of the job.
type search struct {
	*tuning.Tuner // nil until its record has been read
	tuner         *tuner
	model         model
	variant       []jobs.Binding // that the job runs; nil until the search has ended
	reference     []jobs.Binding // that variants are compared with; nil once it has itself won
	interrupted   bool
	suits         map[jobs.Trait]bool // those of the record's Suits; nil until a task is sent

	key        string               // of its record
	sample     *jobs.Task           // what each trial is a copy of
	references []*storage.Temporary // by buffer: the reference's results, where there is no expect
	demands    []*demand            // the sample's temporaries
	stage      *stage
	trials     []tuning.Trial // by their numbers in the stage
	logged     time.Time
}

// start reads the search's record off the loop, and goes on from there. ready is one of the job's tasks.
func (h *search) start(of *stage, ready *preparedTask) {
	e := h.tuner.engine
	for _, d := range ready.demands {
		d.users++
		h.demands = append(h.demands, d)
	}
	var limits []scheduler.Device
	for _, state := range e.scheduler.DeviceStates() {
		if modelOf(e.devices[state.ID].Device) == h.model {
			limits = append(limits, state.Device)
		}
	}
	only := h.tuner.only()
	anew := only != nil && slices.Contains(only.Anew, of.job.Name)
	sample := ready.Clone()
	go func() {
		loaded, err := h.load(sample, limits, anew)
		e.post(func() {
			h.Tuner = loaded
			switch {
			case h.interrupted:
				h.release()
			case err != nil:
				e.warnOfTuning(of.job, fmt.Sprintf("it cannot be tuned, so it runs its first variant: %v", err))
				h.end()
			case h.HasWinner():
				h.end()
			default:
				h.addStage(of)
			}
		})
	}()
}

// load is off the loop. The record goes by the sizes of the job's first task, so that a later pass over other
// tasks finds it. If that task's inputs come from another job, the trials are of the one that was ready first.
func (h *search) load(sample *jobs.Task, limits []scheduler.Device, anew bool) (*tuning.Tuner, error) {
	u := h.tuner
	job := u.sweep.Job
	points, err := u.points()
	if err != nil {
		return nil, err
	}
	first, err := u.sweep.Preview(0)
	if err != nil {
		first = sample
	} else if len(u.sweep.From)+len(u.sweep.After) == 0 {
		sample = first
	}
	identity, err := json.Marshal([]any{job.Tune().EncodeSearch(first), points, h.model})
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(identity)
	h.key = hex.EncodeToString(sum[:16])

	sizes := job.Tune().Sizes(sample)
	var record tuning.Record
	if anew || !getJSON(u.engine.Store.Notes(), searchNote, h.key, &record) || !record.HasWinner() && !slices.Equal(record.Sizes, sizes) {
		record = tuning.Record{Device: h.model.Name, Driver: h.model.Driver, Sizes: sizes}
	}
	record.Job = FullName(u.job.Submission, u.job.Name)
	loaded := tuning.New(job.Tune(), points, record, time.Now())
	if loaded.HasWinner() {
		return loaded, nil
	}
	if err := h.makeSample(sample, limits); err != nil {
		return loaded, err
	}
	loaded.Suits = [][]int64{job.Tune().Numbers(h.sample)}
	return loaded, nil
}

// makeSample strips a task, or a part of it, of its outputs, and makes the files for the reference's.
func (h *search) makeSample(t *jobs.Task, limits []scheduler.Device) error {
	sweep := h.tuner.sweep
	if sweep.Job.Parts != nil {
		splitter, err := sweep.Splitter(t)
		if err == nil {
			t, err = splitter.Typical(PartSize(sweep.Job, splitter, limits))
		}
		if err != nil {
			return err
		}
	}
	h.sample = t.WithoutOutputs()
	h.references = make([]*storage.Temporary, len(t.Buffers))
	for _, b := range sweep.Job.Tune().Compared() {
		if t.Buffers[b].Expect != nil {
			continue
		}
		file, err := h.tuner.engine.Store.Temporary(t.Buffers[plan.Holder(sweep.Job, b)].Header)
		if err != nil {
			return err
		}
		h.references[b] = file
	}
	return nil
}

func (h *search) addStage(of *stage) {
	e := h.tuner.engine
	h.stage = &stage{job: of.job, pass: of.pass, sweep: of.sweep, folder: of.folder, spec: of.sweep.Job.Tune().TrialJob(h.sample), search: h}
	spec := e.register(h.stage, false)
	spec.Kind += " trials"
	spec.Open, spec.With, spec.Retries = true, of.id, 0
	spec.Allows = func(id string) bool {
		d := e.devices[id]
		return d != nil && modelOf(d.Device) == h.model && h.tuner.allows(d)
	}
	of.job.stages = append(of.job.stages, h.stage)
	e.scheduler.AddJobs([]scheduler.Job{spec})
	h.logged = time.Now()
	h.log("tuning", "trying up to %d of %d variants", min(h.Tries, h.Of)-len(h.Variants), h.Of)
	h.advance()
}

// advance adds the next trials, or ends the search.
func (h *search) advance() {
	if h.interrupted || h.stage.ended {
		return
	}
	next := h.Next(len(h.tuner.devicesOf(h.model)))
	h.trials = append(h.trials, next...)
	h.stage.size = len(h.trials)
	h.tuner.engine.scheduler.Extend(h.stage.id, len(next))
	if h.Idle() {
		h.tuner.engine.scheduler.Close(h.stage.id)
	}
}

// prepare answers the scheduler for some trials.
func (h *search) prepare(numbers []int) {
	s := h.stage
	for i := 0; i < len(numbers) && !s.ended; i++ {
		trial := h.trials[numbers[i]]
		t := h.sample.As(trial.Values).Clone()
		t.Index, t.Name, t.Trial = numbers[i], s.nameOf(numbers[i]), &trial.Trial
		for b, file := range h.references {
			if file != nil && trial.Reference {
				t.Buffers[b].Into = &jobs.Scratch{Path: file.Path, Placement: array.WholeAt(file.Offset)}
			}
		}
		s.tasks[t.Index] = &preparedTask{Task: t, need: NeedOf(s.spec, t)}
		h.tuner.engine.scheduler.Prepared(task.ID{Job: s.id, Index: t.Index}, s.tasks[t.Index].need)
	}
}

// reported takes a worker's result. What would be the same on each device of the model is final.
func (h *search) reported(d *device, t *preparedTask, result *wire.Result) {
	e := h.tuner.engine
	if d.usage != nil && h.Beside == "" {
		h.Beside = d.usage.Who()
	}
	switch result.Verdict {
	case wire.Staged, wire.Failed, wire.RefusedProgram:
		t.result = result
		e.scheduler.Done(result.Task)
	case wire.Changed, wire.Missing:
		e.warnOfTuning(h.stage.job, "its tuning stops here, and goes on in a later run: "+result.Error)
		e.scheduler.Returned(result.Task)
		e.scheduler.Cancel(h.stage.id)
	default:
		e.notStaged(t, result)
	}
}

// trialEnded runs inside the scheduler. t is nil if the trial was never prepared.
func (h *search) trialEnded(number int, t *preparedTask, o scheduler.Outcome) {
	trial := h.trials[number]
	var result wire.Result
	switch {
	case o.State == scheduler.Done:
		result = *t.result
	case o.State == scheduler.Failed && t != nil && !errors.Is(o.Err, scheduler.ErrNoDevice):
		result.Error = o.Err.Error()
	default: // that says nothing of the variant
		h.tuner.engine.later(func() { h.tuner.engine.scheduler.Cancel(h.stage.id) })
		return
	}
	result.Error = strings.ReplaceAll(result.Error, referenceAlias, "compared with "+jobs.VariantName(h.reference))
	h.Report(trial, result.Measured, reasonOf(h.stage.spec, &result), time.Now())
	if trial.Reference && result.Error == "" {
		h.expectLike(trial)
	}
	if number%max(len(h.Variants)/100, 1) == 0 { // a long search would spend its time saving
		h.save()
	}
	if time.Since(h.logged) > progressEvery {
		h.logged = time.Now()
		h.log("progress", "%d of %d variants tried", len(h.Variants), min(h.Tries, h.Of))
	}
	h.tuner.engine.later(h.advance)
}

// reasonOf says briefly why a trial failed, with the compiler's first error. It is empty for one that did not.
func reasonOf(j *jobs.Job, result *wire.Result) string {
	const longest = 600
	reason := strings.ReplaceAll(result.Error, fmt.Sprintf("%s: job %q: ", j.File, j.Name), "")
	for line := range strings.Lines(result.Log) {
		if strings.Contains(strings.ToLower(line), "error") {
			return clip(reason+": "+strings.TrimSpace(line), longest)
		}
	}
	return clip(reason, longest)
}

// referenceAlias stands in a worker's messages for a file of the reference's results. It must tell the format.
const referenceAlias = "<reference>." + task.TemporaryFormat

// expectLike has the trials that follow compared with the reference.
func (h *search) expectLike(reference tuning.Trial) {
	h.reference = reference.Values
	for b, file := range h.references {
		if file != nil {
			id, _ := fileid.Stat(file.Path) // if it has gone, its reader says so
			h.sample.Buffers[b].Expect = &task.Input{Path: file.Path, ID: id, Alias: referenceAlias, Produced: true}
		}
	}
}

func (h *search) save() {
	h.tuner.engine.putJSON(searchNote, h.key, &h.Record)
	h.tuner.saveRankings()
}

// stageEnded runs inside the scheduler.
func (h *search) stageEnded() {
	h.save()
	switch ranked := h.Ranked(); {
	case h.HasWinner():
		h.log("tuned", "%s is the fastest of %d tried, in %.3g ms; %d passed over",
			ranked[0].Name, len(h.Variants), 1000**ranked[0].Seconds, len(h.PassedOver()))
	case len(ranked) == 0 && len(h.Variants) > 0 && h.Idle():
		h.tuner.engine.warnOfTuning(h.stage.job, fmt.Sprintf("none of the %d variants tried works on %s; for %s: %s",
			len(h.Variants), h.model.Name, h.Variants[0].Name, h.Variants[0].Reason))
	}
	if doubt := h.Doubt(); doubt != "" {
		about(h.tuner.engine.Log.Warn(), "tuned_beside", h.stage.job).Msgf("%s on %s: %s", h.Job, h.model.Name, doubt)
	}
	h.tuner.engine.later(h.end)
}

// end lets the job's tasks start on the model's devices.
func (h *search) end() {
	u := h.tuner
	h.release()
	h.variant = u.sweep.Job.Tune().First()
	record := tuning.Record{Job: u.job.Name, Device: h.model.Name, Driver: h.model.Driver}
	if h.Tuner != nil {
		h.variant, h.reference, record = h.Choice(), h.Reference(), h.Record
	}
	if h.stage == nil {
		u.saveRankings()
	}
	if u.only() != nil {
		u.only().Report(record)
	}
	u.reviewSoon()
}

// interrupt stops a search that nothing waits for any more. A later one goes on from its record.
func (h *search) interrupt() {
	h.interrupted = true
	if h.stage != nil {
		h.tuner.engine.later(func() { h.tuner.engine.scheduler.Cancel(h.stage.id) })
	}
}

func (h *search) release() {
	for _, d := range h.demands {
		d.release()
	}
	removeFiles(h.references)
	h.demands, h.references = nil, nil
}

func (h *search) log(event, format string, args ...any) {
	j := h.tuner.job
	about(h.tuner.engine.Log.Info(), event, j).Str("model", h.model.Name).
		Msgf("%s on %s: %s", FullName(j.Submission, j.Name), h.model.Name, fmt.Sprintf(format, args...))
}

func (e *Engine) warnOfTuning(j *Job, message string) {
	about(e.Log.Warn(), "not_tuned", j).Msg(FullName(j.Submission, j.Name) + ": " + message)
}
