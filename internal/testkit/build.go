package testkit

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Binary is the clbatch under test. Main sets it.
var Binary = os.Getenv("CLBATCH_TEST_BINARY")

// Main is a TestMain that builds the binary, with the race detector if the tests have it, and fails if it finds no device.
func Main(m *testing.M) {
	if Binary == "" {
		info, _ := debug.ReadBuildInfo()
		built, err := Build("clbatch/cmd/clbatch", "clbatch", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
		if err != nil {
			panic(err)
		}
		Binary = built
	}
	// A service waits for a device, so without one each of its tests would wait out its deadline.
	if out, err := exec.Command(Binary, "devices").CombinedOutput(); err != nil {
		log.Fatalf("the tests need an OpenCL runtime, which `make test` installs: %v\n%s", err, out)
	}
	m.Run()
}

// Build brings a program in the repository's build/test up to date, and returns its path. The tests of
// all packages take turns at that one file, and Go does not link what is up to date, so it is linked once.
func Build(pkg, name string, race bool) (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("cannot build %s: %w", name, err)
	}
	folder := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "build", "test")
	if race {
		folder = filepath.Join(folder, "race")
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return "", err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	binary := filepath.Join(folder, name)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprint("-race=", race), "-o", binary, pkg)
	if !race {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return binary, nil
}
