package dataset

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"clbatch/internal/fileid"
)

const hugePage = 2 << 20

// mappedWriter fills a file in tmpfs through a mapping. There the processor is the limit, and page
// faults, unlike writes, go side by side.
type mappedWriter struct {
	fileid.File
	reserved []byte // addresses, within which the mapping starts at a huge page
	mapping  []byte
	trims    bool // the file ends with the last byte that was written

	asked   []sync.Once // for each whole huge page
	refused atomic.Bool // Linux has no huge pages to give

	mu  sync.Mutex
	end int64
}

// mapShared maps a file that has its size. It returns nil for one that is not in tmpfs, or cannot be mapped.
func mapShared(file fileid.File, size int64) *mappedWriter {
	var volume unix.Statfs_t
	if unix.Fstatfs(file.FD, &volume) != nil || volume.Type != unix.TMPFS_MAGIC {
		return nil
	}
	reserved, err := unix.Mmap(-1, 0, int(size+hugePage), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil
	}
	mapping := reserved[-uintptr(unsafe.Pointer(&reserved[0]))%hugePage:][:size]
	_, err = unix.MmapPtr(file.FD, 0, unsafe.Pointer(&mapping[0]), uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	if err != nil {
		_ = unix.Munmap(reserved)
		return nil
	}
	return &mappedWriter{File: file, reserved: reserved, mapping: mapping, asked: make([]sync.Once, size/hugePage)}
}

// mapNew is mapShared for an empty file, which gets about that size.
func mapNew(file fileid.File, size int64) *mappedWriter {
	w := mapShared(file, size)
	if w == nil {
		return nil
	}
	if unix.Ftruncate(file.FD, size) != nil {
		_ = unix.Munmap(w.reserved)
		return nil
	}
	w.trims = true
	return w
}

func (w *mappedWriter) WriteAt(p []byte, off int64) (int, error) {
	end := off + int64(len(p))
	w.mu.Lock()
	w.end = max(w.end, end)
	w.mu.Unlock()
	if end > int64(len(w.mapping)) {
		return w.File.WriteAt(p, off)
	}
	// From the last, as the writer of the piece before is busy with the first.
	for page := min((end-1)/hugePage, int64(len(w.asked))-1); page >= off/hugePage; page-- {
		w.asked[page].Do(func() { w.makeHuge(page * hugePage) })
	}
	// Touching a page for which there is no room would be a SIGBUS. So the pages are asked for first,
	// and if that fails a plain write says why.
	pages := w.mapping[off&^int64(os.Getpagesize()-1) : end]
	if unix.Madvise(pages, unix.MADV_POPULATE_WRITE) != nil {
		return w.File.WriteAt(p, off)
	}
	copy(w.mapping[off:], p)
	return len(p), unix.Madvise(pages, unix.MADV_DONTNEED) // the file keeps them
}

// makeHuge asks for one page in place of 512, which spares the writers their queue for the file's page index.
// Linux keeps what has been written there, but wants at least one page to start from.
func (w *mappedWriter) makeHuge(off int64) {
	page := w.mapping[off:][:hugePage]
	if w.refused.Load() || unix.Madvise(page[:1], unix.MADV_POPULATE_WRITE) != nil {
		return
	}
	if err := unix.Madvise(page, unix.MADV_COLLAPSE); err != nil && !errors.Is(err, unix.EAGAIN) {
		w.refused.Store(true)
	}
}

func (w *mappedWriter) Close() error {
	err := unix.Munmap(w.reserved)
	if w.trims {
		err = errors.Join(err, unix.Ftruncate(w.FD, w.end))
	}
	return errors.Join(err, w.File.Close())
}
