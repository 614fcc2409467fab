package worker

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"clbatch/internal/checksum"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/storage/array"
)

// The limits on parsed tables that no task is using. The one that was used last stays whatever its size.
const (
	maxIdleTables = 16 // each may hold some MiB of memory
	maxIdleBytes  = 4 << 30
	tableIdleTime = time.Minute
)

// tables keeps the parsed tables that further tasks are likely to read.
var tables tableCache

// openInput opens one of a buffer's files.
func openInput(file fileid.File, in task.Input, from *jobs.TaskBuffer) (source, error) {
	if array.IsTable(in.Path) && (len(from.Read.Slice) > 0 || from.Shared && len(from.Inputs) == 1) {
		return tables.open(file, in, from.Read)
	}
	data, fingerprint := fingerprinted(file, in)
	r, err := array.Open(data, in.ID.Size, in.Path, from.Read)
	return source{Reader: r, fingerprint: fingerprint}, err
}

// openExpected opens the file that a buffer holding got is compared with.
func openExpected(file fileid.File, from *jobs.TaskBuffer, got array.Header) (source, error) {
	in := *from.Expect
	if array.IsTable(in.Path) {
		return tables.open(file, in, array.Expecting(got, from.ExpectTable))
	}
	data, fingerprint := fingerprinted(file, in)
	r, err := array.OpenExpected(data, in.ID.Size, in.Path, got)
	return source{Reader: r, fingerprint: fingerprint}, err
}

type tableCache struct {
	mu      sync.Mutex
	entries map[tableKey]*tableEntry
	idle    []*tableEntry // the least recently used first
	timer   *time.Timer
}

type tableKey struct {
	input   task.Input
	parsing string
}

type tableEntry struct {
	key   tableKey
	users int

	parse       sync.Once
	table       *array.Table // nil if there is an error
	fingerprint checksum.Fingerprint
	err         error
}

// open parses a table unless that has been done, or waits while another task does.
func (c *tableCache) open(file fileid.File, in task.Input, o array.ReadOptions) (source, error) {
	e := c.acquire(tableKey{in, o.Parsing()})
	e.parse.Do(func() {
		data, fingerprint := fingerprinted(file, in)
		e.table, e.err = array.ParseTable(data, in.ID.Size, in.Path, o)
		e.fingerprint = fingerprint()
	})
	if e.err != nil {
		c.release(e)
		return source{}, e.err
	}
	r, err := e.table.Open(in.Path, o)
	if err != nil {
		c.release(e)
		return source{}, err
	}
	return source{r, func() checksum.Fingerprint { return e.fingerprint }, func() { c.release(e) }}, nil
}

func (c *tableCache) acquire(key tableKey) *tableEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[tableKey]*tableEntry{}
		c.timer = time.AfterFunc(tableIdleTime, c.dropIdle)
	}
	e := c.entries[key]
	if e == nil {
		e = &tableEntry{key: key}
		c.entries[key] = e
	}
	c.idle = slices.DeleteFunc(c.idle, func(other *tableEntry) bool { return other == e })
	e.users++
	return e
}

func (c *tableCache) release(e *tableEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users--
	if e.users > 0 {
		return
	}
	if errors.As(e.err, new(*fs.PathError)) { // a full disk, say, which may be mended
		delete(c.entries, e.key)
		return
	}
	c.idle = append(c.idle, e)
	for len(c.idle) > maxIdleTables || len(c.idle) > 1 && c.idleBytes() > maxIdleBytes {
		c.dropOldest()
	}
	c.timer.Reset(tableIdleTime)
}

func (c *tableCache) idleBytes() (n int64) {
	for _, e := range c.idle {
		if e.table != nil {
			n += e.table.Header.Bytes()
		}
	}
	return n
}

func (c *tableCache) dropIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 {
		c.dropOldest()
	}
}

func (c *tableCache) dropOldest() {
	e := c.idle[0]
	c.idle = slices.Delete(c.idle, 0, 1)
	delete(c.entries, e.key)
	if e.table != nil {
		e.table.Close()
	}
}
