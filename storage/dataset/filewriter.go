package dataset

import (
	"io"

	"golang.org/x/sys/unix"

	"clbatch/internal/fileid"
)

// fileWriter writes one file. Close closes that.
type fileWriter interface {
	io.WriterAt
	io.Closer
}

const (
	leastEager   = 4 << 20   // bytes to write, from which the disk is started early
	worthMapping = 256 << 20 // the size of a file
	leastMapped  = 256 << 10 // bytes to write into such a file
	mostMappers  = 8         // more only queue for the file's page index
)

// writerFor chooses how to write about size bytes to a new file, and on how many of the cores that are free.
func writerFor(file fileid.File, size int64, cores int) (fileWriter, int) {
	const roomForHeader = 1 << 20
	if size < leastEager {
		return file, 1
	}
	if size >= worthMapping && cores >= 4 {
		if w := mapNew(file, size+roomForHeader); w != nil {
			return w, min(cores, mostMappers)
		}
	}
	return eagerWriter{file}, 1 // writes to one file only take turns, spinning meanwhile
}

// sharedWriterFor is writerFor for a file that has its size, and that others are writing too.
func sharedWriterFor(file fileid.File, size int64, cores int) (fileWriter, int) {
	if size < leastMapped {
		return file, 1
	}
	if id, err := file.ID(); err == nil && id.Size >= worthMapping {
		if w := mapShared(file, id.Size); w != nil {
			return w, min(cores, mostMappers)
		}
	}
	return eagerWriter{file}, 1
}

// eagerWriter starts the disk on each piece at once, which leaves little for the final sync.
type eagerWriter struct{ fileid.File }

func (w eagerWriter) WriteAt(p []byte, off int64) (int, error) {
	n, err := w.File.WriteAt(p, off)
	if n >= 1<<20 {
		_ = unix.SyncFileRange(w.FD, off, int64(n), unix.SYNC_FILE_RANGE_WRITE) // advice; the sync reports errors
	}
	return n, err
}
