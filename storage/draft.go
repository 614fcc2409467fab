package storage

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
)

// draftBuffer is how much of a draft is held in memory before it is written.
const draftBuffer = 64 << 10

// draft is a manifest in the making: lines are only added, and struck out by number.
type draft struct {
	path    string
	written int64  // bytes in the file
	tail    []byte // bytes that follow them
	lines   uint32
	struck  map[uint32]bool
	sum     uint64 // of the lines' hashes, so that their order does not matter
}

// add returns the line's number.
func (d *draft) add(disk fileSystem, line []byte) uint32 {
	d.tail = append(d.tail, line...)
	d.sum += maphash.Bytes(seeds[0], line[:len(line)-1])
	d.lines++
	if len(d.tail) >= draftBuffer {
		_ = d.flush(disk) // on a full disk the lines wait in memory, and publishing reports it
	}
	return d.lines
}

func (d *draft) strike(line uint32) {
	if d.struck == nil {
		d.struck = map[uint32]bool{}
	}
	d.struck[line] = true
}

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
	s.tail, s.struck = slices.Clone(d.tail), maps.Clone(d.struck)
	return s
}

// copyTo writes the lines that are not struck out to a new file.
func (d *draft) copyTo(disk fileSystem, path string) error {
	var source io.Reader = bytes.NewReader(d.tail)
	if d.written > 0 {
		file, err := os.Open(d.path)
		if err != nil {
			return err
		}
		defer file.Close()
		source = io.MultiReader(io.LimitReader(file, d.written), source)
	}
	out := draft{path: path}
	lines := scanLines(source)
	for n := uint32(1); lines.Scan(); n++ {
		if !d.struck[n] {
			out.tail = append(append(out.tail, lines.Bytes()...), '\n')
		}
		if len(out.tail) >= 16*draftBuffer {
			if err := out.flush(disk); err != nil {
				return err
			}
		}
	}
	return errors.Join(lines.Err(), out.flush(disk))
}

// equals reports whether a file has just the draft's lines, in any order.
func (d *draft) equals(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != d.written+int64(len(d.tail)) || len(d.struck) > 0 {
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

// appendLine writes one line of a manifest. json.Marshal would take longer than all the rest of
// finding a task current.
func appendLine(b []byte, task string, each []byte, from origin, rec *record) []byte {
	b = appendQuoted(append(b, `{"task":`...), task)
	if len(each) == 0 {
		each = []byte("{}")
	}
	if bytes.IndexByte(each, '\n') >= 0 { // in JSON, only ever white space
		each = bytes.ReplaceAll(each, []byte("\n"), nil)
	}
	b = append(append(b, `,"each":`...), each...)
	b = append(b, `,"outputs":[`...)
	for i, out := range rec.outputs {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendQuoted(b, out.name)
	}
	b = appendQuoted(append(b, `],"device":`...), from.device)
	b = appendQuoted(append(b, `,"driver":`...), from.driver)
	b = append(b, `,"timings":{`...)
	for i, d := range rec.timings.fields() {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(append(b, '"'), timingNames[i]...), `":`...)
		b = strconv.AppendFloat(b, float64(d.Microseconds())/1e6, 'f', -1, 64)
	}
	return append(b, "}}\n"...)
}

func appendQuoted(b []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text)
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}
