// Package worker is the process that drives one device. It is the only part of clbatch that loads
// OpenCL, so whatever a kernel or a driver does to its process ends here.
package worker

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/ebitengine/purego"

	"clbatch/devicepool/wire"
	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/memory"
	"clbatch/devicepool/worker/program"
	"clbatch/internal/cl"
)

// worker is the state that the lanes share.
type worker struct {
	device    *device.Device
	pool      *memory.Pool
	chunks    *memory.Chunks
	programs  *program.Cache
	backlog   *backlog
	occupancy *occupancy
	host      hostClock
	reports   *wire.Outbox[wire.Report]
	faulted   sync.Once

	checkerProgram func() (cl.Program, error)
}

// Main serves the socket that the parent passed down. It returns when that closes, even in
// mid-kernel, and the caller then exits.
func Main() error {
	syscall.CloseOnExec(wire.Descriptor) // drivers start linkers
	socket := os.NewFile(wire.Descriptor, "socket")
	in, out := gob.NewDecoder(socket), gob.NewEncoder(socket)
	unbufferPrintf()
	// The heap is small and all garbage, so a larger step saves much time for little memory.
	debug.SetGCPercent(400)

	opens := make(chan wire.Open)
	ready := make(chan *worker)
	failure := make(chan error, 2)
	go func() { failure <- speak(out, opens, ready) }()
	go func() { failure <- listen(in, opens, ready) }()
	return <-failure
}

// speak finds the devices, opens one, and sends its reports.
func speak(out *gob.Encoder, opens <-chan wire.Open, ready chan<- *worker) error {
	found, hello := device.Discover()
	if err := out.Encode(hello); err != nil {
		return err
	}
	w, err := start(found, <-opens)
	if err != nil {
		return out.Encode(wire.Report{Fault: &wire.Fault{Error: err.Error()}})
	}
	ready <- w
	go func() {
		for {
			w.reports.Add(func(*wire.Report) {})
			time.Sleep(wire.Pulse)
		}
	}()
	return w.reports.Send(nil, func(r *wire.Report) error { return out.Encode(r) })
}

// listen keeps reading, whatever the driver is doing, so that it sees the parent go.
func listen(in *gob.Decoder, opens chan<- wire.Open, ready <-chan *worker) error {
	var open wire.Open
	if err := in.Decode(&open); err != nil {
		return err
	}
	orders := make(chan *wire.Orders, 1024)
	go func() {
		opens <- open
		w := <-ready
		for o := range orders {
			w.backlog.carryOut(o)
		}
	}()
	var gathers wire.Gathers
	for {
		o := new(wire.Orders)
		if err := in.Decode(o); err != nil {
			return err
		}
		gathers.Unpack(o)
		orders <- o
	}
}

func start(found map[string]device.Found, open wire.Open) (*worker, error) {
	chosen, ok := found[open.ID]
	if !ok {
		return nil, errors.New("the driver no longer lists the device")
	}
	d, err := device.Open(chosen)
	if err != nil {
		return nil, err
	}
	w := &worker{device: d, pool: memory.NewPool(d, open.Memory), chunks: memory.NewChunks(d), reports: wire.NewOutbox[wire.Report]()}
	w.programs = program.NewCache(d, open.Cache)
	w.backlog = newBacklog(w)
	w.occupancy = newOccupancy(w.fault)
	w.checkerProgram = sync.OnceValues(func() (cl.Program, error) { return w.programs.Build(memory.CheckerSource(d)) })
	go w.checkerProgram() //nolint:errcheck // the lanes ask again
	if open.Test {
		if err := w.programs.SelfTest(); err != nil {
			return nil, fmt.Errorf("a known-good kernel failed: %w", err)
		}
	}
	for i := range wire.Lanes {
		go newLane(w, i).serve()
	}
	return w, nil
}

func (w *worker) deliver(results []wire.Result) {
	w.reports.Add(func(r *wire.Report) { r.Results = append(r.Results, results...) })
}

// fault gives up the process: its context, or another task's memory, can no longer be trusted. The
// parent answers with SIGKILL. The caller never returns, so it keeps its place on the device.
func (w *worker) fault(f wire.Fault) {
	w.faulted.Do(func() { w.reports.Add(func(r *wire.Report) { r.Fault = &f }) })
	select {}
}

// unbufferPrintf makes the C library pass on a kernel's printf line by line. Its buffer would be
// lost, since workers end without running exit handlers.
func unbufferPrintf() {
	libc, err := purego.Dlopen("libc.so.6", purego.RTLD_NOW)
	if err != nil {
		return
	}
	stdout, err1 := purego.Dlsym(libc, "_IO_2_1_stdout_")
	setlinebuf, err2 := purego.Dlsym(libc, "setlinebuf")
	if err1 == nil && err2 == nil {
		purego.SyscallN(setlinebuf, stdout)
	}
}
