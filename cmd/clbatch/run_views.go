package main

import "errors"

// addObservers adds what must hear the engine's events, before that starts.
func (r *run) addObservers() error { return nil }

// startViews shows the running engine.
func (r *run) startViews() error {
	if r.config.HTTP.Listen != "" {
		return errors.New("http.listen is not supported yet")
	}
	return nil
}
