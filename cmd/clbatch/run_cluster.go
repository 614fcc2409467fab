package main

import "errors"

// startCluster lets other machines' devices join the engine.
func (r *run) startCluster() error {
	if r.isCluster() {
		return errors.New("the cluster settings are not supported yet")
	}
	return nil
}
