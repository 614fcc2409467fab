package cl

import (
	"time"
	"unsafe"
)

var (
	createQueue          = declare("clCreateCommandQueue")
	releaseQueue         = declare("clReleaseCommandQueue")
	flush                = declare("clFlush")
	finish               = declare("clFinish")
	enqueueWrite         = declare("clEnqueueWriteBuffer")
	enqueueRead          = declare("clEnqueueReadBuffer")
	enqueueCopy          = declare("clEnqueueCopyBuffer")
	enqueueFill          = declare("clEnqueueFillBuffer")
	enqueueBufferToImage = declare("clEnqueueCopyBufferToImage")
	enqueueImageToBuffer = declare("clEnqueueCopyImageToBuffer")
	enqueueKernel        = declare("clEnqueueNDRangeKernel")
	enqueueMarker        = declare("clEnqueueMarkerWithWaitList")
	enqueueMapBuffer     = declare("clEnqueueMapBuffer")
	enqueueUnmap         = declare("clEnqueueUnmapMemObject")
	waitForEvents        = declare("clWaitForEvents")
	getEventInfo         = declare("clGetEventInfo")
	getEventProfiling    = declare("clGetEventProfilingInfo")
	retainEvent          = declare("clRetainEvent")
	releaseEvent         = declare("clReleaseEvent")
)

// Queue is an in-order command queue with profiling. No command blocks, unless the driver runs it
// inside the call.
type Queue uintptr

// Order ties a command to others: it starts after Wait, and its event is stored in Done if that is
// not nil.
type Order struct {
	Wait []Event
	Done *Event
}

// NewQueue makes a queue.
func (c Context) NewQueue() (Queue, error) {
	const profiling = 1 << 1
	handle, err := createQueue.create(c.handle, uintptr(c.device), profiling)
	return Queue(handle), err
}

// Release frees the queue.
func (q Queue) Release() { releaseQueue.release(uintptr(q)) }

// Flush hands the queued commands to the device.
func (q Queue) Flush() error { return flush.call(uintptr(q)) }

// Finish waits for the queued commands. Its success does not show that they succeeded.
func (q Queue) Finish() error { return finish.call(uintptr(q)) }

// Write copies from the host to a buffer.
func (q Queue) Write(to Mem, offset int64, from []byte, o Order) error {
	return q.transfer(enqueueWrite, to, offset, from, o)
}

// Read copies from a buffer to the host.
func (q Queue) Read(from Mem, offset int64, to []byte, o Order) error {
	return q.transfer(enqueueRead, from, offset, to, o)
}

func (q Queue) transfer(f *function, m Mem, offset int64, host []byte, o Order) error {
	return f.call(uintptr(q), uintptr(m), 0, uintptr(offset), uintptr(len(host)), uintptr(first(host)),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// MapToRead gives the host a part of a buffer, to be read once the command has ended and until Unmap.
func (q Queue) MapToRead(m Mem, offset, size int64, o Order) ([]byte, error) {
	const read = 1
	address, err := enqueueMapBuffer.create(uintptr(q), uintptr(m), 0, read, uintptr(offset), uintptr(size),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

// Unmap ends a mapping.
func (q Queue) Unmap(m Mem, mapped []byte, o Order) error {
	return enqueueUnmap.call(uintptr(q), uintptr(m), uintptr(first(mapped)),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// Copy copies between buffers, or between parts of one that do not overlap.
func (q Queue) Copy(from, to Mem, fromOffset, toOffset, size int64, o Order) error {
	return enqueueCopy.call(uintptr(q), uintptr(from), uintptr(to), uintptr(fromOffset), uintptr(toOffset), uintptr(size),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// Fill repeats a pattern, whose length is a power of two up to 128.
func (q Queue) Fill(m Mem, pattern []byte, offset, size int64, o Order) error {
	return enqueueFill.call(uintptr(q), uintptr(m), uintptr(first(pattern)), uintptr(len(pattern)), uintptr(offset), uintptr(size),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// BufferToImage fills a whole image from a buffer.
func (q Queue) BufferToImage(from Mem, offset int64, to Mem, size [3]int64, o Order) error {
	var origin [3]int64
	return enqueueBufferToImage.call(uintptr(q), uintptr(from), uintptr(to), uintptr(offset),
		uintptr(unsafe.Pointer(&origin)), uintptr(unsafe.Pointer(&size)),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// ImageToBuffer copies a whole image to a buffer.
func (q Queue) ImageToBuffer(from Mem, size [3]int64, to Mem, offset int64, o Order) error {
	var origin [3]int64
	return enqueueImageToBuffer.call(uintptr(q), uintptr(from), uintptr(to),
		uintptr(unsafe.Pointer(&origin)), uintptr(unsafe.Pointer(&size)), uintptr(offset),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// Range is the geometry of a launch. Local and Offset may be empty.
type Range struct{ Global, Local, Offset []int64 }

// Launch runs a kernel with the arguments that it has now.
func (q Queue) Launch(k Kernel, r Range, o Order) error {
	return enqueueKernel.call(uintptr(q), uintptr(k), uintptr(len(r.Global)),
		uintptr(first(r.Offset)), uintptr(first(r.Global)), uintptr(first(r.Local)),
		uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// Marker ends when all that came before it in the queue, and o.Wait, has ended.
func (q Queue) Marker(o Order) error {
	return enqueueMarker.call(uintptr(q), uintptr(len(o.Wait)), uintptr(first(o.Wait)), uintptr(unsafe.Pointer(o.Done)))
}

// Event stands for one command.
type Event uintptr

// Retain keeps the event until one more Release.
func (e Event) Retain() error { return retainEvent.call(uintptr(e)) }

// Release frees the event.
func (e Event) Release() { releaseEvent.release(uintptr(e)) }

// State is how far a command has come. Those above Running have not started.
type State int32

// The last two states of a command that does not fail.
const (
	Complete State = 0
	Running  State = 1
)

// State gives the command's state, or an error if it has failed.
func (e Event) State() (State, error) {
	const executionStatus = 0x11D3
	var state State
	// A failed query leaves the value 0, which alone would read as success.
	err := getEventInfo.call(uintptr(e), executionStatus, 4, uintptr(unsafe.Pointer(&state)), 0)
	if err == nil && state < 0 {
		err = &Error{Call: "a command on the device", Status: Status(state)}
	}
	return state, err
}

// Wait blocks until the command has ended, and reports how. Some drivers spin meanwhile.
func (e Event) Wait() error {
	waited := waitForEvents.call(1, uintptr(unsafe.Pointer(&e)))
	if _, err := e.State(); err != nil {
		return err
	}
	return waited
}

// Times gives the start and end of an ended command by the device's clock, and when it was queued.
func (e Event) Times() (queued, start, end time.Duration, err error) {
	queued, err = one[time.Duration](getEventProfiling, uintptr(e), 0x1280)
	if err != nil {
		return
	}
	start, err = one[time.Duration](getEventProfiling, uintptr(e), 0x1282)
	if err != nil {
		return
	}
	end, err = one[time.Duration](getEventProfiling, uintptr(e), 0x1283)
	return
}
