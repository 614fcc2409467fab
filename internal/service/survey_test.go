package service

import (
	"context"
	"errors"
	"strings"
	"testing"

	"clbatch/configs"
	"clbatch/internal/testkit"
)

func TestFaultWhilePlanningRefusesOnlyThatFile(t *testing.T) {
	config := &configs.Config{Watch: configs.Watch{Dir: t.TempDir()}}
	found := surveyDrop(config, "a.toml", "a", []byte(testkit.NapJob("nap", 1, 0, "")), func(string) error { panic("a bug") })
	if found.err == nil || found.awaited != nil || !strings.Contains(found.err.Error(), "a bug") {
		t.Errorf("got %+v", found)
	}
}

func TestCancelEndsALongSurvey(t *testing.T) {
	config, looks := &configs.Config{Watch: configs.Watch{Dir: t.TempDir()}}, 0
	found := surveyDrop(config, "a.toml", "a", []byte(`
[[job]]
name = "a"
code = "kernel void k(global float *in) {}"
each.i = { range = [0, 1000] }
buffers.in = { read = "{i}.npy" }
step = [{ kernel = "k", global = 1 }]`), func(string) error {
		looks++
		return context.Canceled
	})
	if !errors.Is(found.err, context.Canceled) || looks != 1 {
		t.Errorf("got %v after %d looks", found.err, looks)
	}
}
