package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"clbatch/configs"
	"clbatch/devicepool"
	"clbatch/internal/engine"
	"clbatch/internal/logging"
	"clbatch/jobs"
	"clbatch/jobs/expr"
	"clbatch/jobs/plan"
	"clbatch/storage"
)

// trial is one `clbatch try`. It is a run, or one for each model of device, of some tasks into a folder of their own.
type trial struct {
	out                     string
	where, devices          []string
	oclgrind, compare, json bool
	rtol, atol              float64
	set                     overrides
	given                   func(flag string) bool

	selection plan.Selection
	config    *configs.Config
	tasks     *plan.Trial
	driver    string // Oclgrind's, if it is used
}

func tryCommand() *cobra.Command {
	t := new(trial)
	cmd := &cobra.Command{
		Use:   "try FILE [JOB]",
		Short: "Run a few tasks into trial/, and leave the real results alone",
		Long: `Run a few tasks, and what they need, into trial/ beside the config: by default the first of each job.

It leaves the real results and the journal alone, and works beside a run. An output that fails expect is kept.`,
		Example: "  clbatch try config.toml\n  clbatch try config.toml blur --where \"frame.stem == 'f7'\" --oclgrind\n" +
			"  clbatch try config.toml --compare --rtol 1e-5",
		Args:              fileAndJob,
		ValidArgsFunction: fileThenJob,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				t.selection.Job = args[1]
			}
			summary := engine.EmptySummary()
			err := t.work(args[0], &summary)
			if t.json {
				return printEnd(summary, err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&t.out, "out", "", "the `folder` for the results (default trial/, beside the config)")
	flags.IntVar(&t.selection.First, "first", 0, "run the first `N` tasks of each job (default 1, or all that meet --where)")
	flags.StringArrayVar(&t.where, "where", nil, "run the tasks whose each values meet a `condition`; may be repeated")
	flags.StringArrayVar(&t.devices, "device", nil, "use the devices whose id, name, vendor or platform matches a `glob`; may be repeated")
	flags.BoolVar(&t.oclgrind, "oclgrind", false, "run under Oclgrind, and fail a task for a stray read or write or a race")
	flags.BoolVar(&t.compare, "compare", false, "run on every model of device, CPUs too, and fail a task whose outputs differ")
	flags.Float64Var(&t.rtol, "rtol", 0, "the relative `tolerance` of --compare (default the buffer's rtol, or 0)")
	flags.Float64Var(&t.atol, "atol", 0, "the absolute `tolerance` of --compare (default the buffer's atol, or 0)")
	flags.BoolVar(&t.json, "json", false, "end with a summary on stdout, as one JSON object")
	t.set.addFlag(cmd)
	t.given = flags.Changed
	_ = cmd.RegisterFlagCompletionFunc("out", folders)
	return cmd
}

func (t *trial) work(path string, summary *engine.Summary) (err error) {
	if err := t.checkFlags(); err != nil {
		return err
	}
	t.config, err = configs.Load(path)
	if err != nil {
		return err
	}
	if err := t.chooseTasks(); err != nil {
		return err
	}
	if t.oclgrind {
		t.driver, err = devicepool.FindOclgrind()
		if err != nil {
			return exit{exitNoDevice, err}
		}
	}
	if t.compare {
		return t.compareModels(summary)
	}
	return t.run(t.out, t.deviceSettings(), summary)
}

func (t *trial) checkFlags() error {
	switch {
	case t.given("first") && t.selection.First < 1:
		return errors.New("--first takes a number of tasks, 1 or more")
	case t.given("out") && t.out == "":
		return errors.New("--out takes a folder")
	case t.oclgrind && (t.compare || t.devices != nil):
		return errors.New("--oclgrind uses no other device, so it goes with neither --compare nor --device")
	case !t.compare && (t.given("rtol") || t.given("atol")):
		return errors.New("--rtol and --atol are for --compare; expect has the buffer's own")
	case !(t.rtol >= 0 && t.atol >= 0):
		return errors.New("--rtol and --atol must be 0 or more")
	}
	for _, glob := range t.devices {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("--device: %q is not a valid glob", glob)
		}
	}
	for _, text := range t.where {
		condition, err := expr.Parse(text)
		if err != nil {
			return fmt.Errorf("--where: %w", err)
		}
		t.selection.Where = append(t.selection.Where, condition)
	}
	return nil
}

func (t *trial) chooseTasks() (err error) {
	if t.out == "" {
		t.out = filepath.Join(t.config.Dir, "trial")
	}
	t.out, err = filepath.Abs(t.out)
	if err != nil {
		return err
	}
	pins := t.takePins()
	list, err := loadJobs(t.config, t.set)
	if err != nil {
		return err
	}
	if len(list) == 0 {
		return fmt.Errorf("%s has no job to try; give a job file in its place", t.config.Path)
	}
	if err := t.checkApart(list); err != nil {
		return err
	}
	t.selection.SaveAll = t.compare
	t.tasks, err = plan.NewTrial(list, plan.Options{Results: t.config.Results}, t.selection)
	if err != nil {
		return err
	}
	for _, j := range t.tasks.Jobs {
		variant, err := j.Pin(pins) // a search would take far longer than the trial
		if err != nil {
			return err
		}
		if variant != nil {
			t.say(j.Name + " runs as the variant " + jobs.VariantName(variant))
		}
		if t.oclgrind || t.devices != nil {
			j.Devices = nil
		}
		if t.oclgrind && j.NeedsDevice() {
			j.Timeout = 0 // it was set for a real device
		}
	}
	return nil
}

// say prints a line for the user, and leaves stdout to --json if that is given.
func (t *trial) say(line string) {
	out := os.Stdout
	if t.json {
		out = os.Stderr
	}
	fmt.Fprintln(out, logging.Printable(line))
}

// takePins gives the values of --set by name, and takes out of it those that only choose a tuned job's variant.
func (t *trial) takePins() map[string]string {
	pins := map[string]string{}
	if len(t.set) == 0 {
		return pins
	}
	list, _ := loadJobs(t.config, nil) // a mistake shows when they are loaded again
	t.set = slices.DeleteFunc(t.set, func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		pins[name] = value
		hasVar := func(j *jobs.Job) bool { return j.Meaning(name) != "" && !j.Tunes(name) }
		return slices.ContainsFunc(list, func(j *jobs.Job) bool { return j.Tunes(name) }) && !slices.ContainsFunc(list, hasVar)
	})
	return pins
}

// checkApart keeps a trial out of the real results, also by way of a link.
func (t *trial) checkApart(list []*jobs.Job) error {
	within := func(path, folder string) bool {
		return strings.HasPrefix(jobs.RealPath(path)+"/", jobs.RealPath(folder)+"/")
	}
	for _, j := range list {
		own, kept := filepath.Join(t.out, j.Name), filepath.Join(t.config.Results, j.Name)
		if within(own, kept) || within(t.out, kept) || within(t.config.Results, own) || within(t.config.State, own) {
			return fmt.Errorf("a trial in %s would write among the real results or their state; give another --out", t.out)
		}
	}
	return nil
}

func (t *trial) deviceSettings() configs.Devices {
	settings := t.config.Devices
	settings.Paused = pausedDevices(t.config.State)
	if settings.Use == "none" {
		settings.Use = "auto" // a trial has no agents
	}
	if t.compare {
		settings.Use = "all"
	}
	if t.devices != nil {
		settings.Use, settings.Include = "all", t.devices
	}
	return settings
}

// stateOf follows the real state folder if that has been moved, as from a disk that has no locks.
func (t *trial) stateOf(results string) string {
	moved := jobs.RealPath(t.config.State) != filepath.Join(jobs.RealPath(t.config.Dir), ".clbatch")
	if !moved || t.given("out") {
		return filepath.Join(results, ".state")
	}
	sum := sha256.Sum256([]byte(results))
	return filepath.Join(t.config.State, "trials", hex.EncodeToString(sum[:8]))
}

// run has a config of its own, which shares no folder, log file or port with a run of the real one.
func (t *trial) run(results string, devices configs.Devices, summary *engine.Summary, observers ...engine.Observer) error {
	config := *t.config
	config.Results, config.State, config.Devices = results, t.stateOf(results), devices
	config.Log.File, config.Watch, config.HTTP, config.Cluster = "", configs.Watch{}, configs.HTTP{}, configs.Cluster{}
	r := &run{force: true, json: t.json, set: t.set, config: &config, trial: t, extraObservers: observers}
	r.notify()
	defer signal.Stop(r.signals)
	defer r.cleanUp()
	err := r.runJobs(slices.Clone(t.tasks.Jobs), summary)
	if errors.Is(err, storage.ErrRunning) {
		return fmt.Errorf("another trial is using %s; wait for it, or give another --out", results)
	} else if errors.Is(err, storage.ErrInUse) {
		return fmt.Errorf("%s holds results of another config; give another --out", results)
	}
	return err
}
