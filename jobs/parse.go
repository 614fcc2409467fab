package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"clbatch/internal/strict"
	"clbatch/jobs/expr"
	"clbatch/jobs/source"
)

// Options say how job files are read.
type Options struct {
	Set     map[string]string // overrides vars; a name that no job has is an error
	Timeout time.Duration     // for jobs that set none
	Roots   []string          // if not empty, the only folders under which jobs may read
	Dir     string            // where relative paths start, if not beside the file
	Sources source.Snapshot   // if not nil, stands for the sources that it has, and takes in the others

	Checkpoint time.Duration // for jobs that set none
	NoCommands bool          // refuses jobs that have a command
}

// Parse reads a job file, which holds no settings. If a source is missing, the error is fs.ErrNotExist.
func Parse(path string, text []byte, o Options) ([]*Job, error) {
	list, err := parseJobFile(path, text, o)
	if err != nil {
		return nil, err
	}
	return list, checkTogether(list, o)
}

// ParseConfig reads the jobs of a config, passing over its settings, and those of more job files.
func ParseConfig(path string, text []byte, more []string, o Options) ([]*Job, error) {
	top, err := strict.Decode(path, text)
	if err != nil {
		return nil, err
	}
	list, err := parseJobs(path, top, o)
	if err != nil {
		return nil, err
	}
	for _, file := range more {
		text, err := strict.ReadFile(file, strict.MaxSize)
		if err != nil {
			return nil, err
		}
		others, err := parseJobFile(file, text, o)
		if err != nil {
			return nil, err
		}
		list = append(list, others...)
	}
	return list, checkTogether(list, o)
}

func parseJobFile(path string, text []byte, o Options) ([]*Job, error) {
	top, err := strict.Decode(path, text)
	if err != nil {
		return nil, err
	}
	top.Allow("job", "vars")
	if top.Err() != nil {
		return nil, fmt.Errorf("%w; a job file holds only [[job]] tables and [vars], and settings belong in the config", top.Err())
	}
	list, err := parseJobs(path, top, o)
	if err == nil && len(list) == 0 {
		err = fmt.Errorf("%s has no [[job]]", path)
	}
	return list, err
}

func parseJobs(path string, top *strict.Table, o Options) (list []*Job, err error) {
	dir, err := filepath.Abs(cmp.Or(o.Dir, filepath.Dir(path)))
	if err != nil {
		return nil, err
	}
	tables := top.Tables("job")
	if len(tables) > maxJobs {
		top.Failf("", "%d jobs are over the limit of %d in a file; sweep with each", len(tables), maxJobs)
	}
	shared := parseSharedVars(top.Table("vars"), o.Set)
	for i, size := 0, 0; i < len(tables) && top.Err() == nil; i++ {
		p := parser{job: &Job{File: path, Dir: dir, files: NewFiles(dir, o.Roots)}}
		p.parseJob(tables[i], shared, o)
		if top.Err() == nil {
			p.dropUnusedShared(shared)
		}
		list = append(list, p.job)
		size += len(p.job.Source.Text)
		if size > maxAllSources {
			top.Failf("", "the sources of its jobs come to more than the limit of %d MiB", maxAllSources>>20)
		}
	}
	if top.Err() != nil {
		return nil, top.Err()
	}
	return list, nil
}

func checkTogether(list []*Job, o Options) error {
	named, err := IndexByName(list)
	if err == nil {
		err = markTemporaries(list, named)
	}
	if err != nil {
		return err
	}
	var known []string
	for _, j := range list {
		known = slices.Concat(known, j.varNames(), j.shared)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Set)) {
		if slices.Contains(known, name) {
			continue
		}
		if slices.ContainsFunc(list, func(j *Job) bool { return j.Tunes(name) }) {
			return fmt.Errorf("--set %s: tune chooses %q; narrow tune.over, or run one variant with clbatch try --set", name, name)
		}
		return fmt.Errorf("--set %s: no job has %q in its vars%s", name, name, Nearest(name, known))
	}
	return nil
}

// IndexByName refuses two jobs of one name.
func IndexByName(list []*Job) (map[string]*Job, error) {
	named := make(map[string]*Job, len(list))
	for _, j := range list {
		if first := named[j.Name]; first != nil {
			return nil, j.Errorf("a job in %s has this name already; rename one", first.File)
		}
		named[j.Name] = j
	}
	return named, nil
}

func (j *Job) place() string { return fmt.Sprintf("%s: job %q", j.File, j.Name) }

// Errorf makes an error that names the job and its file.
func (j *Job) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", j.place(), fmt.Errorf(format, args...))
}

// parser reads one job. Mistakes are recorded in the tables.
type parser struct {
	job   *Job
	at    context
	steps int

	laterAxes []string   // the entry of each that is being read, and those below it
	fixedUses []expr.Use // the names in what is filled in while parsing
}

var (
	jobName    = regexp.MustCompile(`^[\pL\pN_]([\pL\pM\pN_.+ -]*[\pL\pM\pN_.+-])?$`)
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (p *parser) parseJob(t *strict.Table, shared *Job, o Options) {
	j := p.job
	// The name outlives the job in reports, and must not keep the whole file in memory.
	j.Name = strings.Clone(t.String("name"))
	if j.Name != "" {
		t = t.Called(j.place())
	}
	t.Allow("name", "source", "code", "include", "defines", "options", "vars", "each", "buffers", "step",
		"where", "needs", "unmatched", "priority", "timeout", "checkpoint", "retries", "devices", "parts", "command", "tune")
	t.Require("name")
	if !jobName.MatchString(j.Name) || len(j.Name) > maxNameLength {
		t.Failf("name", "it names a folder, so use up to %d letters, digits and _ - . + and start with a letter or digit", maxNameLength)
	}
	j.Needs = t.Strings("needs")
	j.skipsUnmatched = t.Choice("unmatched", "error", "error", "skip") == "skip"
	j.Priority = t.Int("priority", math.MinInt32, math.MaxInt32)
	j.Timeout = t.Duration("timeout", o.Timeout)
	j.Checkpoint = t.Duration("checkpoint", o.Checkpoint)
	j.Retries = t.Int("retries", 0, maxRetries)
	j.Devices = t.Strings("devices")
	for _, pattern := range j.Devices {
		if !doublestar.ValidatePattern(pattern) {
			t.Failf("devices", "%q is not a valid glob", pattern)
		}
	}
	if t.Has("command") {
		p.beginCommand(t, o)
	}
	p.parseVars(t.Table("vars"), j.place()+": --set", o.Set)
	p.at = context{}
	p.parseBuffers(t)
	if t.Err() != nil {
		return
	}
	p.addShared(shared, t.Table("each"))
	// What follows evaluates vars, which must not go round in a circle.
	t.Check("", j.checkCycles())
	if t.Err() != nil {
		return
	}
	p.parseTabulations(t)
	p.parseParts(t)
	p.at = context{inEach: true}
	p.parseEach(t.Table("each"))
	p.parseWhere(t)
	if t.Has("unmatched") && !j.hasJoin() && !slices.ContainsFunc(j.axes, (*Axis).isVaryingGlob) {
		t.Failf("unmatched", "it is for a job that joins several from jobs, or has a glob that uses other each values; leave it out")
	}
	p.at = context{}
	if j.Command != nil {
		p.parseCommand(t, o.Sources)
		return
	}
	p.parseTune(t)
	p.parseDefines(t.Table("defines"))
	folders := p.parseOptions(t)
	p.at.inStep = true
	if t.Has("step") {
		j.Steps = p.parseSteps(t, t, "step", "step ")
	} else {
		j.checkStepless(t)
	}
	if t.Has("checkpoint") && !j.HasLoop() {
		t.Failf("checkpoint", "a task saves its state between the rounds of a loop, and this job has none; leave it out")
	}
	j.checkSplitSteps(t)
	j.checkTunedUses(t)
	if t.Err() == nil && j.NeedsDevice() {
		p.parseSource(t, folders, o.Sources)
	}
}

// checkStepless refuses a job with no steps that has keys that only kernels use.
func (j *Job) checkStepless(t *strict.Table) {
	for _, key := range []string{"source", "code", "include", "defines", "options", "timeout", "devices"} {
		if t.Has(key) && !j.NeedsDevice() {
			t.Failf("", `"step" must list at least one step; or leave out %s, for a job that only converts its buffers`, key)
		}
	}
	if t.Has("tune") {
		t.Failf("tune", "a search times the job's steps, and it has none; leave it out")
	}
	for _, b := range j.Buffers {
		if b.Image != "" {
			t.Failf(`buffer "`+b.Name+`"`, "image: it says how a step's kernel sees the buffer, and the job has no steps; leave it out")
		}
		if b.Pad && (b.Merging() == nil || b.Merging().Kernel == "") {
			t.Failf(`buffer "`+b.Name+`"`, "pad: it says how a kernel sees the buffer, and none takes it; give it in the job whose kernel does")
		}
	}
}

// hasJoin reports whether the job's tasks follow those of several jobs, or several groupings of one.
func (j *Job) hasJoin() bool {
	followed := map[string]bool{}
	for _, b := range j.Buffers {
		if b.FromJob != "" && (!b.Gather || b.Over != nil) {
			followed[fmt.Sprint(b.FromJob, b.Over)] = true
		}
	}
	return len(followed) > 1
}

// declare checks the name of a new variable, buffer, each value or loop index.
func (p *parser) declare(t *strict.Table, name string) {
	if !identifier.MatchString(name) || len(name) > maxNameLength {
		t.Failf("", "%q cannot stand in an expression; use up to %d letters, digits and _, and no digit first", name, maxNameLength)
	}
	if i := slices.Index(p.job.shared, name); i >= 0 { // it is a loop's index
		p.job.shared = slices.Delete(p.job.shared, i, i+1)
		p.job.dropVar(name)
	}
	if what := p.job.Meaning(name); what != "" {
		t.Failf("", "%q is already %s; rename one", name, what)
	}
	if slices.Contains(p.at.loops, name) {
		t.Failf("", "%q is already the index of an outer loop; rename one", name)
	}
}

// limited refuses a list of names that is over its limit.
func limited(t *strict.Table, names []string, limit int) []string {
	if len(names) > limit {
		t.Failf("", "%d entries are over the limit of %d", len(names), limit)
		return nil
	}
	return names
}
