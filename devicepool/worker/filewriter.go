package worker

import (
	"io"

	"golang.org/x/sys/unix"

	"clbatch/internal/fileid"
)

// writerFor chooses how to write about size bytes to a new file, and on how many goroutines.
func writerFor(file fileid.File, size int64) (io.WriterAt, int) {
	if size < chunkSize {
		return file, 1
	}
	// Writes to one file take turns, so a second goroutine is enough to overlap the download.
	return eagerWriter{file}, 2
}

// eagerWriter starts the disk on each piece at once, which leaves little for the final sync.
type eagerWriter struct{ fileid.File }

func (w eagerWriter) WriteAt(p []byte, off int64) (int, error) {
	n, err := w.File.WriteAt(p, off)
	if n >= chunkSize/2 {
		_ = unix.SyncFileRange(w.FD, off, int64(n), unix.SYNC_FILE_RANGE_WRITE) // advice; the sync reports errors
	}
	return n, err
}
