package worker

import (
	"errors"
	"fmt"
	"slices"

	"clbatch/internal/cl"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// imageCopy is a buffer's second home, for kernels that take it as an image. The array is copied
// between the two only when it is wanted in the one that is out of date.
type imageCopy struct {
	block       *block
	all         []*block // one for each kind of image that it has been
	current     bool
	bufferStale bool
}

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
func imageShape(b *buffer, kind cl.ImageKind) (cl.ImageShape, error) {
	h, axes := b.header, imageAxes[kind]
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
	mode := b.mode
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
func (d *device) checkImage(b *buffer, shape cl.ImageShape) error {
	if !d.info.Images {
		return refuse("the device has no images")
	}
	for i, most := range d.info.MaxImage[shape.Kind] {
		if size := shape.Size[i]; size > most {
			return refuse("buffer %q (%v) makes an image of %s %d, and the device allows %d; take a slice, or pass it as a pointer",
				b.name, b.header, [...]string{"width", "height", "depth"}[i], size, most)
		}
	}
	if !slices.Contains(d.imageFormats[shape.Kind], shape.Format) {
		return refuse("the device has no image format for buffer %q (%v), which has %d-channel pixels of %v; "+
			"use another type or number of channels (every device has 4), or pass it as a pointer",
			b.name, b.header, b.size/int64(b.header.ElemSize())/(shape.Size[0]*shape.Size[1]*shape.Size[2]), b.header.Type)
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

// asBuffer brings the buffer up to date, before a command that reads or may write it.
func (l *lane) asBuffer(b *buffer, writes bool) error {
	c := &b.image
	if c.bufferStale {
		err := l.stream.serial(nil, func(q cl.Queue, o cl.Order) error {
			return q.ImageToBuffer(c.block.mem, c.block.image.Size, b.mem(), b.place.offset, o)
		})
		if err != nil {
			return err
		}
		c.bufferStale = false
	}
	c.current = c.current && !writes
	return nil
}

// asImage is asBuffer for the image.
func (l *lane) asImage(t *task, b *buffer, shape cl.ImageShape, writes bool) (cl.Mem, error) {
	c := &b.image
	if c.block == nil || c.block.image != shape {
		err := l.asBuffer(b, true)
		if err == nil {
			c.block, err = l.imageFor(t, b, shape)
		}
		if err != nil {
			return 0, err
		}
	}
	if !c.current {
		err := l.stream.serial(nil, func(q cl.Queue, o cl.Order) error {
			return q.BufferToImage(b.mem(), b.place.offset, c.block.mem, shape.Size, o)
		})
		if err != nil {
			return 0, err
		}
	}
	c.current, c.bufferStale = true, c.bufferStale || writes
	return c.block.mem, nil
}

func (l *lane) imageFor(t *task, b *buffer, shape cl.ImageShape) (*block, error) {
	for _, earlier := range b.image.all {
		if earlier.image == shape {
			return earlier, nil
		}
	}
	made, err := l.memory.image(shape, b.size)
	if isOutOfMemory(err) {
		return nil, err
	} else if err != nil {
		return nil, refuse("the device cannot make an image of buffer %q (%v): %w", b.name, b.header, err)
	}
	b.image.all, t.borrowed = append(b.image.all, made), append(t.borrowed, made)
	return made, nil
}

var addressModes = map[string]uint32{
	"none": cl.AddressNone, "clamp_to_edge": cl.AddressClampToEdge, "clamp": cl.AddressClamp,
	"repeat": cl.AddressRepeat, "mirrored_repeat": cl.AddressMirroredRepeat,
}

// sampler gives the lane's sampler of one kind. There are only twenty kinds, so all are kept.
func (l *lane) sampler(s jobs.Sampler) (cl.Sampler, error) {
	if made := l.samplers[s]; made != 0 {
		return made, nil
	}
	filter := uint32(cl.FilterNearest)
	if s.Filter == "linear" {
		filter = cl.FilterLinear
	}
	made, err := l.context.NewSampler(s.Normalized, addressModes[s.Address], filter)
	if err != nil {
		return 0, refuse("the device cannot make this sampler: %w", err)
	}
	l.samplers[s] = made
	return made, nil
}
