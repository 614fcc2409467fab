package service

import (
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
