package program

import (
	"errors"
	"strings"
	"testing"

	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/storage/array"
)

// Which formats a real driver lacks changes with its version, so this device is given its list.
func TestAnImageFormatThatTheDeviceLacksIsNamed(t *testing.T) {
	d := &device.Device{ImageFormats: map[cl.ImageKind][]cl.ImageFormat{cl.Image2D: {{Order: cl.RGBA, Type: cl.Float}}}}
	d.Info.Images = true
	d.Info.MaxImage = map[cl.ImageKind][3]int64{cl.Image2D: {3, 3, 1}}
	check := func(channels int64) error {
		b := &memory.Buffer{Name: "picture", Header: array.Header{Type: array.F32, Shape: []int64{3, 3, channels}}, Size: 3 * 3 * channels * 4}
		shape, err := imageShape(b, cl.Image2D)
		must(t, err)
		return checkImage(d, b, shape)
	}
	if err := check(4); err != nil {
		t.Errorf("four channels: %v", err)
	}
	refusal, ok := errors.AsType[*device.Refusal](check(2))
	if !ok || !strings.Contains(refusal.Error(), `no image format for buffer "picture" (f32[3, 3, 2]), which has 2-channel pixels of f32`) {
		t.Errorf("two channels: %v", refusal)
	}
}
