package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clbatch/internal/cl"
)

// scaleFiles runs the kernel scale over files of one shape. It gives the time after its set-up.
func (h host) scaleFiles(source, out string, count, threads int) (time.Duration, error) {
	if err := os.Mkdir(out, 0o755); err != nil {
		return 0, err
	}
	from, err1 := os.Open(source)
	to, err2 := os.Open(out)
	if err := errors.Join(err1, err2); err != nil {
		return 0, err
	}
	defer from.Close()
	defer to.Close()
	names, err := from.Readdirnames(0)
	if err != nil {
		return 0, err
	}
	if len(names) < count {
		return 0, fmt.Errorf("%s has only %d files", source, len(names))
	}
	slices.Sort(names)
	header, size, err := layoutOf(filepath.Join(source, names[0]))
	if err != nil {
		return 0, err
	}
	lanes := make([]*lane, threads)
	for i := range lanes {
		lanes[i], err = h.newLane(header, size)
		if err != nil {
			return 0, err
		}
	}
	ready, fromFolder, toFolder := time.Now(), int(from.Fd()), int(to.Fd())
	err = share(threads, count, func(thread, i int) error {
		if err := lanes[thread].run(fromFolder, toFolder, names[i]); err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
		return nil
	})
	if err == nil {
		err = syncFileSystem(out)
	}
	return time.Since(ready), err
}

func layoutOf(path string) (header []byte, size int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	header, err = readHeader(file)
	return header, int(info.Size()) - len(header), err
}

// lane is one thread's queue and buffers. Two pinned pieces take turns, so copies overlap file I/O.
type lane struct {
	header        []byte
	size          int
	queue         cl.Queue
	kernel        cl.Kernel
	before, after cl.Mem
	pinned        []byte
}

func (h host) newLane(header []byte, size int) (*lane, error) {
	queue, err1 := h.context.NewQueue()
	kernel, err2 := h.program.NewKernel("scale")
	before, err3 := h.context.NewBuffer(int64(size))
	after, err4 := h.context.NewBuffer(int64(size))
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	pinned, err := h.context.NewPinned(queue, min(size, 2*piece))
	if err != nil {
		return nil, err
	}
	return &lane{header, size, queue, kernel, before, after, pinned.Bytes},
		errors.Join(kernel.SetMem(0, before), kernel.SetMem(1, after))
}

func (l *lane) pieceAt(offset int) []byte {
	return l.pinned[offset%len(l.pinned):][:min(piece, l.size-offset)]
}

func (l *lane) run(from, to int, name string) error {
	input, err := unix.Openat(from, name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(l.upload(input), unix.Close(input)); err != nil {
		return err
	}
	if err := l.queue.Launch(l.kernel, cl.Range{Global: []int64{int64(l.size / 4)}}, cl.Order{}); err != nil {
		return err
	}
	draft := name + ".tmp"
	output, err := unix.Openat(to, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if err := errors.Join(l.download(output), unix.Close(output)); err != nil {
		return err
	}
	return unix.Renameat(to, draft, to, name)
}

func (l *lane) upload(file int) error {
	for offset := 0; offset < l.size; offset += piece {
		data := l.pieceAt(offset)
		if n, err := unix.Pread(file, data, int64(len(l.header)+offset)); n != len(data) {
			return errors.Join(errors.New("short read"), err)
		}
		// The piece before this one was copied during the read; its memory is used next.
		if offset > 0 {
			if err := l.queue.Finish(); err != nil {
				return err
			}
		}
		if err := l.queue.Write(l.before, int64(offset), data, cl.Order{}); err != nil {
			return err
		}
		if offset+piece < l.size {
			if err := l.queue.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lane) download(file int) error {
	fetch := func(offset int) error { return l.queue.Read(l.after, int64(offset), l.pieceAt(offset), cl.Order{}) }
	if err := fetch(0); err != nil {
		return err
	}
	for offset, header := 0, l.header; offset < l.size; offset, header = offset+piece, nil {
		if err := l.queue.Finish(); err != nil {
			return err
		}
		if next := offset + piece; next < l.size {
			if err := errors.Join(fetch(next), l.queue.Flush()); err != nil {
				return err
			}
		}
		data := l.pieceAt(offset)
		if n, err := unix.Writev(file, [][]byte{header, data}); n != len(header)+len(data) {
			return errors.Join(errors.New("short write"), err)
		}
	}
	return nil
}
