package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"clbatch/devicepool/wire"
)

// device is the one that every program uses. The peers find it by its platform and its place there.
type device struct {
	wire.Device
	place int
}

// chooseDevice takes the first GPU that clbatch lists, or else the first device.
func (b *bench) chooseDevice(ctx context.Context) (device, error) {
	empty, err := os.MkdirTemp("", "clbatch-bench-")
	if err != nil {
		return device{}, err
	}
	defer os.RemoveAll(empty)
	listing, err := (&site{bench: b, ctx: ctx, dir: empty}).execute(b.clbatch, "devices", "--json")
	if err != nil {
		return device{}, err
	}
	var devices []wire.Device
	if err := json.Unmarshal(listing.stdout, &devices); err != nil {
		return device{}, fmt.Errorf("clbatch devices --json: %w", err)
	}
	if len(devices) == 0 {
		return device{}, errors.New("no OpenCL device; `clbatch devices` says why")
	}
	at := max(0, slices.IndexFunc(devices, func(d wire.Device) bool { return d.Type == "gpu" && d.Unused == "" }))
	chosen := device{Device: devices[at]}
	for _, earlier := range devices[:at] {
		if earlier.Platform == chosen.Platform {
			chosen.place++
		}
	}
	return chosen, nil
}

func (d device) flags() []string {
	return []string{"--platform", d.Platform, "--device", fmt.Sprint(d.place)}
}
