package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/rs/zerolog"

	"clbatch/devicepool"
	"clbatch/devicepool/wire"
	"clbatch/internal/compare"
	"clbatch/internal/engine"
	"clbatch/jobs"
)

// compareModels runs the trial on one device of each model in turn, and holds each against the first.
func (t *trial) compareModels(total *engine.Summary) error {
	models, err := t.findModels()
	if err != nil {
		return exit{exitNoDevice, err}
	}
	var reference *compare.Outputs
	var differences []engine.Failure
	for _, d := range models {
		outputs := &compare.Outputs{Device: fmt.Sprintf("%s (%s)", d.ID, d.Name)}
		summary := engine.EmptySummary()
		only := t.deviceSettings()
		only.Include = []string{d.ID}
		err := t.run(filepath.Join(t.out, d.ID), only, &summary, outputs)
		for i, f := range summary.Failures {
			summary.Failures[i].Error = "on " + outputs.Device + ": " + f.Error
		}
		total.Add(summary)
		if err != nil && !errors.Is(err, exit{code: exitFailed}) {
			return err
		}
		if reference == nil {
			reference = outputs
		} else {
			differences = append(differences, outputs.Against(reference, t.tolerances())...)
		}
	}
	total.Add(engine.Summary{Done: -len(differences), Failed: len(differences), Failures: differences})
	t.printDifferences(differences, len(models), total.Whole())
	if !total.Whole() {
		return exit{code: exitFailed}
	}
	return nil
}

// findModels gives a device of each model that all the jobs may use. CPUs come first, as the likelier reference.
func (t *trial) findModels() (models []wire.Device, err error) {
	listing := devicepool.List(t.deviceSettings(), zerolog.Nop())
	for _, d := range listing.Used() {
		refuses := func(j *jobs.Job) bool {
			return j.NeedsDevice() && len(j.Devices) > 0 && !devicepool.Matches(j.Devices, d)
		}
		isLike := func(other wire.Device) bool { return other.Model() == d.Model() }
		switch {
		case slices.ContainsFunc(t.tasks.Jobs, refuses) || slices.ContainsFunc(models, isLike):
		case d.Type == "cpu" && !slices.ContainsFunc(models, func(other wire.Device) bool { return other.Type == "cpu" }):
			models = slices.Insert(models, 0, d)
		default:
			models = append(models, d)
		}
	}
	if len(listing.Used()) == 0 {
		return nil, errors.New(listing.WhyNone())
	}
	if len(models) < 2 {
		return nil, fmt.Errorf("--compare needs two models of device, and the jobs may use %d; "+
			"pocl-opencl-icd adds the CPU as one, and --device '*' sets aside the devices of the config and its jobs", len(models))
	}
	return models, nil
}

func (t *trial) tolerances() (given compare.Tolerances) {
	if t.given("rtol") {
		given.Rtol = &t.rtol
	}
	if t.given("atol") {
		given.Atol = &t.atol
	}
	return given
}

func (t *trial) printDifferences(differences []engine.Failure, models int, whole bool) {
	const most = 20
	for _, f := range differences[:min(len(differences), most)] {
		t.say(f.Task + ": " + f.Error)
	}
	if len(differences) > most {
		t.say("and " + english.Plural(len(differences)-most, "more difference", ""))
	}
	if whole {
		t.say(fmt.Sprintf("The outputs agree on %d models of device.", models))
	}
}
