package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"syscall"

	"clbatch/configs"
	"clbatch/internal/engine"
	"clbatch/internal/service"
	"clbatch/jobs"
)

// overridesNote holds the latest run's --set, which a later retry must use too.
const overridesNote = "overrides"

// serve runs with a watch folder, until told to stop.
func (r *run) serve(summary *engine.Summary) error {
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	if err := r.start(); err != nil {
		return err
	}
	s, err := service.Open(r.config, service.Options{
		Engine: r.engine, Log: r.log.Logger, Once: r.once, Force: r.force, Record: r.recorder.SaveEnded, Forget: r.recorder.Forget,
	})
	if err != nil {
		return err
	}
	r.later(func() {
		s.Close()
		*summary = s.Summary()
	})
	if err := s.Configure(r.config, r.loader(r.config)); err != nil {
		return err
	}
	r.noteOverrides()
	s.Answer(r.control)
	manager := s.Manage()
	if listing := r.findDevices(); len(listing.Used()) == 0 && !r.isCluster() {
		if r.once && !r.config.Watch.Commands {
			return noDevice(listing)
		}
		r.log.Warn().Str("event", "no_device").Msg("work waits until there is a device: " + listing.WhyNone())
	}
	go r.pool.Watch()
	emptied := s.Start()
	r.announceReady()
	manager.Ready()
	for {
		select {
		case <-reloads:
			manager.Reload(func() error { return r.reload(s) })
		case <-emptied:
			if !s.Summary().Whole() {
				return exit{code: exitFailed}
			}
			return nil
		case received := <-r.signals:
			manager.Stopping()
			s.Stop()
			r.drain(received)
			if r.once {
				return exit{code: interrupted(received)}
			}
			return nil
		}
	}
}

// reload applies the config file as it is now, wholly or not at all. r.config keeps the settings
// of the start.
func (r *run) reload(s *service.Service) error {
	config, err := configs.Load(r.config.Path)
	if err == nil {
		err = checkReloadable(r.config, config)
	}
	if err == nil {
		err = s.Configure(config, r.loader(config))
	}
	if err != nil {
		r.log.Error().Str("event", "reload_refused").Msgf("the config was not reloaded, and the old one stays: %v", err)
		return err
	}
	r.engine.LimitCommands(config.Limits.Commands)
	r.engine.AvoidBusy(config.Devices.Avoid)
	listing := r.pool.Configure(poolSettings(config))
	r.log.Info().Str("event", "reloaded").Msgf("reloaded %s; devices in use on this machine: %d", config.Path, len(listing.Used()))
	return nil
}

func checkReloadable(old, config *configs.Config) error {
	for _, setting := range []struct {
		name     string
		was, now any
	}{
		{"results", old.Results, config.Results},
		{"state", old.State, config.State},
		{"watch.dir", old.Watch.Dir, config.Watch.Dir},
		{"[log]", old.Log, config.Log},
		{"[http]", old.HTTP, config.HTTP},
		{"[cluster]", old.Cluster, config.Cluster},
		{"in a cluster, limits.device_memory", false, old.Cluster.TokenFile != "" && old.Limits.DeviceMemory != config.Limits.DeviceMemory},
	} {
		if !reflect.DeepEqual(setting.was, setting.now) {
			return fmt.Errorf("%s cannot change while the service runs; put it back, or restart the service", setting.name)
		}
	}
	return nil
}

func (r *run) loader(config *configs.Config) engine.Load {
	return func() ([]*jobs.Job, error) { return loadJobs(config, r.set) }
}

func (r *run) noteOverrides() {
	saved, _ := json.Marshal(r.set) // a list of texts
	r.store.PutNote(overridesNote, "", saved)
}
