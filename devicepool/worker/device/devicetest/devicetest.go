// Package devicetest gives tests a real device.
package devicetest

import (
	"testing"

	"clbatch/devicepool/worker/device"
)

// Open opens the first device for the length of a test.
func Open(t testing.TB) *device.Device {
	t.Helper()
	found, hello := device.Discover()
	if len(hello.Devices) == 0 {
		t.Fatalf("no OpenCL device: %v", hello.Problems)
	}
	d, err := device.Open(found[hello.Devices[0].ID])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Context.Release)
	return d
}
