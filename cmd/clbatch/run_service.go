package main

import (
	"errors"

	"clbatch/internal/engine"
)

// serve runs with a watch folder, until told to stop.
func (r *run) serve(*engine.Summary) error { return errors.New("watch.dir is not supported yet") }

// steer lets other commands act on a batch.
func (r *run) steer(*engine.Batch) {}
