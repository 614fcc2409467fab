package worker

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"clbatch/devicepool/worker/memory"
	"clbatch/internal/fileid"
)

// fileWriter writes one new file. Close closes that.
type fileWriter interface {
	io.WriterAt
	io.Closer
}

// writerFor chooses how to write about size bytes, and on how many of the cores that are free.
func writerFor(file fileid.File, size int64, cores int) (fileWriter, int) {
	const worthMapping = 256 << 20
	if size < memory.ChunkSize {
		return file, 1
	}
	if size >= worthMapping && cores >= 4 {
		if mapped := mapInMemory(file, size); mapped != nil {
			return mapped, min(cores, 8) // more only queue for the file's page index
		}
	}
	return eagerWriter{file}, 1 // writes to one file only take turns, spinning meanwhile
}

// eagerWriter starts the disk on each piece at once, which leaves little for the final sync.
type eagerWriter struct{ fileid.File }

func (w eagerWriter) WriteAt(p []byte, off int64) (int, error) {
	n, err := w.File.WriteAt(p, off)
	if n >= memory.PieceSize/2 {
		_ = unix.SyncFileRange(w.FD, off, int64(n), unix.SYNC_FILE_RANGE_WRITE) // advice; the sync reports errors
	}
	return n, err
}

// mappedWriter fills a file in tmpfs through a mapping. There the processor is the limit, and page
// faults, unlike writes, go side by side.
type mappedWriter struct {
	fileid.File
	mapping []byte
	mu      sync.Mutex
	end     int64
}

// mapInMemory returns nil for a file that is not in tmpfs, or cannot be mapped.
func mapInMemory(file fileid.File, size int64) *mappedWriter {
	const roomForHeader = 1 << 20
	var volume unix.Statfs_t
	if unix.Fstatfs(file.FD, &volume) != nil || volume.Type != unix.TMPFS_MAGIC {
		return nil
	}
	mapping, err := unix.Mmap(file.FD, 0, int(size+roomForHeader), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	if unix.Ftruncate(file.FD, int64(len(mapping))) != nil {
		_ = unix.Munmap(mapping)
		return nil
	}
	return &mappedWriter{File: file, mapping: mapping}
}

func (w *mappedWriter) WriteAt(p []byte, off int64) (int, error) {
	end := off + int64(len(p))
	w.mu.Lock()
	w.end = max(w.end, end)
	w.mu.Unlock()
	if end > int64(len(w.mapping)) {
		return w.File.WriteAt(p, off)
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

func (w *mappedWriter) Close() error {
	return errors.Join(unix.Munmap(w.mapping), unix.Ftruncate(w.FD, w.end), w.File.Close())
}
