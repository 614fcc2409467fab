package program

import (
	"errors"
	"fmt"
	"slices"

	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/internal/cl"
	"clbatch/jobs"
	"clbatch/storage/array"
)

var imageAxes = map[cl.ImageKind]int{cl.Image1D: 1, cl.Image1DArray: 2, cl.Image2D: 2, cl.Image2DArray: 3, cl.Image3D: 3}

var channelOrders = map[int64]uint32{1: cl.R, 2: cl.RG, 4: cl.RGBA}

var channelTypes = map[jobs.ImageMode]map[array.Type]uint32{
	"":              {array.F16: cl.HalfFloat, array.F32: cl.Float},
	jobs.Normalized: {array.I8: cl.SnormInt8, array.U8: cl.UnormInt8, array.I16: cl.SnormInt16, array.U16: cl.UnormInt16},
	jobs.Integer: {
		array.I8: cl.SignedInt8, array.U8: cl.UnsignedInt8, array.I16: cl.SignedInt16,
		array.U16: cl.UnsignedInt16, array.I32: cl.SignedInt32, array.U32: cl.UnsignedInt32,
	},
}

// imageShape says what image a buffer makes. Its errors follow the buffer's name.
func imageShape(b *memory.Buffer, kind cl.ImageKind) (cl.ImageShape, error) {
	h, axes := b.Header, imageAxes[kind]
	shape := cl.ImageShape{Kind: kind, Size: [3]int64{1, 1, 1}}
	channels := int64(1)
	switch {
	case len(h.Shape) == axes+1 && h.Pad:
		channels = 4
	case len(h.Shape) == axes+1:
		channels = h.Shape[axes]
	case len(h.Shape) != axes || h.Pad:
		return shape, fmt.Errorf("must have %d axes for this image, or one more for channels", axes)
	}
	for i := range axes {
		shape.Size[i] = h.Shape[axes-1-i]
	}
	mode := b.Mode
	if h.Type.IsFloat() && mode == jobs.Normalized { // read_imagef serves both
		mode = ""
	}
	shape.Format = cl.ImageFormat{Order: channelOrders[channels], Type: channelTypes[mode][h.Type]}
	switch {
	case h.Len() == 0:
		return shape, errors.New("is empty, which an image cannot be")
	case channels == 3:
		return shape, errors.New("has 3 channels, but images have 1, 2 or 4; add pad = true to the buffer")
	case shape.Format.Order == 0:
		return shape, fmt.Errorf("has %d channels, but images have 1, 2 or 4", channels)
	case shape.Format.Type != 0:
		return shape, nil
	case mode == jobs.Integer && h.Type.IsFloat():
		return shape, errors.New(`holds floats, which read_imagei and read_imageui cannot read; leave out image = "integer", or use cast`)
	case mode == "" && channelTypes[jobs.Integer][h.Type] != 0:
		return shape, errors.New(`holds integers, so it needs image = "normalized" (for read_imagef) or image = "integer" (for read_imagei and read_imageui)`)
	}
	return shape, errors.New("has a type that such an image cannot hold: use f16 or f32, integers of up to 32 bits, or normalized ones of up to 16")
}

// checkImage refuses an image that this device cannot make.
func checkImage(d *device.Device, b *memory.Buffer, shape cl.ImageShape) error {
	if !d.Info.Images {
		return device.Refuse("the device has no images")
	}
	for i, most := range d.Info.MaxImage[shape.Kind] {
		if size := shape.Size[i]; size > most {
			return device.Refuse("buffer %q (%v) makes an image of %s %d, and the device allows %d; take a slice, or pass it as a pointer",
				b.Name, b.Header, [...]string{"width", "height", "depth"}[i], size, most)
		}
	}
	if !slices.Contains(d.ImageFormats[shape.Kind], shape.Format) {
		return device.Refuse("the device has no image format for buffer %q (%v), which has %d-channel pixels of %v; "+
			"use another type or number of channels (every device has 4), or pass it as a pointer",
			b.Name, b.Header, b.Size/int64(b.Header.ElemSize())/(shape.Size[0]*shape.Size[1]*shape.Size[2]), b.Header.Type)
	}
	return nil
}

// checkImageAliases refuses a launch that could write a buffer in one of its two homes and use it in
// the other.
func checkImageAliases(params []param, values []argValue) error {
	for i := range params {
		if params[i].Kind != image {
			continue
		}
		for k := range params {
			twoHomes := params[k].Kind != image || values[k].image != values[i].image
			if values[k].buffer == values[i].buffer && twoHomes && (!params[i].ReadOnly || !params[k].ReadOnly) {
				return fmt.Errorf("parameters %q and %q take one buffer in two forms, and one may write it; use two buffers", params[i].Name, params[k].Name)
			}
		}
	}
	return nil
}
