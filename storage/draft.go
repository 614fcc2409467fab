package storage

import (
	"bufio"
	"bytes"
	"cmp"
	"hash/maphash"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
)

// draftBuffer is how much of a draft is held in memory before it is written.
const draftBuffer = 64 << 10

// draft is a manifest in the making. Lines are only added, as tasks end; the task table says which count.
type draft struct {
	path     string
	written  int64  // number of bytes in the file
	tail     []byte // the whole lines that follow the file's
	sum      uint64 // sum of the lines' hashes, so that their order does not matter
	last     int    // index in the latest line
	shuffled bool   // the lines are not in task order
	amended  bool   // some line no longer counts, or has another index now
}

// listing is one line of a manifest.
type listing struct {
	index  int
	offset int64 // where the line starts in the draft
}

// add returns where the line starts.
func (d *draft) add(disk fileSystem, index int, line []byte) int64 {
	offset := d.size()
	d.tail = append(d.tail, line...)
	d.sum += maphash.Bytes(seeds[0], line[:len(line)-1])
	d.shuffled = d.shuffled || index < d.last
	d.last = index
	if len(d.tail) >= draftBuffer {
		_ = d.flush(disk) // on a full disk the lines wait in memory, and publishing reports it
	}
	return offset
}

func (d *draft) size() int64 { return d.written + int64(len(d.tail)) }

func (d *draft) flush(disk fileSystem) error {
	if err := disk.WriteAt(d.path, d.tail, d.written); err != nil {
		return err
	}
	d.written += int64(len(d.tail))
	d.tail = d.tail[:0]
	return nil
}

// snapshot can be read while the draft grows.
func (d *draft) snapshot() draft {
	s := *d
	s.tail = slices.Clone(d.tail)
	return s
}

// copyTo writes some lines to a new file, in task order and with their present indices.
func (d *draft) copyTo(disk fileSystem, path string, lines []listing) (err error) {
	source := draftReader{draft: d}
	if d.written > 0 {
		source.file, err = os.Open(d.path)
		if err != nil {
			return err
		}
		defer source.file.Close()
	}
	slices.SortFunc(lines, func(a, b listing) int { return cmp.Compare(a.index, b.index) })
	out := draft{path: path}
	for _, line := range lines {
		out.tail, err = source.appendLine(appendIndex(out.tail, line.index), line.offset)
		if err == nil && len(out.tail) >= 16*draftBuffer {
			err = out.flush(disk)
		}
		if err != nil {
			return err
		}
	}
	return out.flush(disk)
}

// draftBlock is how much of a draft is read at once.
const draftBlock = 32 << 10

// draftReader keeps the blocks that it read last, since tasks end nearly in order.
type draftReader struct {
	*draft
	file   *os.File
	blocks [128]struct {
		start int64
		data  []byte
	}
}

// appendLine appends what follows the index in a line.
func (r *draftReader) appendLine(dst []byte, offset int64) ([]byte, error) {
	start := len(dst)
	for ended := false; !ended; {
		data, err := r.from(offset)
		if err != nil {
			return nil, err
		}
		data, _, ended = bytes.Cut(data, []byte("\n"))
		dst = append(dst, data...)
		offset += int64(len(data))
	}
	return append(append(dst[:start], withoutIndex(dst[start:])...), '\n'), nil
}

// from returns at least one byte.
func (r *draftReader) from(offset int64) ([]byte, error) {
	if offset >= r.written {
		return r.tail[offset-r.written:], nil
	}
	start := offset - offset%draftBlock
	block := &r.blocks[offset/draftBlock%int64(len(r.blocks))]
	if block.data == nil || block.start != start {
		size := int(min(draftBlock, r.written-start))
		block.start, block.data = start, slices.Grow(block.data[:0], size)[:size]
		if _, err := r.file.ReadAt(block.data, start); err != nil {
			return nil, err
		}
	}
	return block.data[offset-start:], nil
}

// equals reports whether a manifest has just the draft's lines. With their indices, they are then in order.
func (d *draft) equals(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != d.size() || d.amended {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var sum uint64
	lines := scanLines(file)
	for lines.Scan() {
		sum += maphash.Bytes(seeds[0], lines.Bytes())
	}
	return lines.Err() == nil && sum == d.sum
}

func scanLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 16<<10), math.MaxInt)
	return lines
}

// indexField starts each line, so that the index can be changed without parsing the rest.
const indexField = `{"index":`

func appendIndex(b []byte, index int) []byte {
	return append(strconv.AppendInt(append(b, indexField...), int64(index), 10), ',')
}

// withoutIndex returns what may follow appendIndex. Earlier releases wrote no index.
func withoutIndex(line []byte) []byte {
	if bytes.HasPrefix(line, []byte(indexField)) {
		return line[bytes.IndexByte(line, ',')+1:]
	}
	return line[1:]
}
