package main

import "clbatch/internal/cluster"

// startCluster lets other machines' devices join the engine.
func (r *run) startCluster() error {
	if !r.isCluster() {
		return nil
	}
	r.engine.ExpectDevices(cluster.JoinGrace)
	coordinator, err := cluster.Coordinate(r.config, r.engine, r.log.Logger)
	if err == nil {
		r.later(coordinator.Close)
	}
	return err
}
