package storage

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"clbatch/internal/fileid"
	"clbatch/internal/task"
)

// record is what is remembered of a result. It is held packed, since there may be millions.
type record struct {
	key     task.Key
	timings Timings
	outputs []published
}

type published struct {
	name string
	id   fileid.ID
}

// origin is where a result was computed.
type origin struct{ device, driver string }

func (r *record) pack() string {
	b := make([]byte, 0, 256)
	b = append(append(b, r.key.Job[:]...), r.key.Inputs[:]...)
	for _, d := range r.timings.fields() {
		b = binary.AppendVarint(b, d.Microseconds())
	}
	for _, out := range r.outputs {
		b = appendText(b, out.name)
		for _, n := range [...]int64{out.id.Size, out.id.Mtime, out.id.Ctime - out.id.Mtime, int64(out.id.Inode)} {
			b = binary.AppendVarint(b, n)
		}
	}
	return string(b)
}

func unpack(packed string) record {
	var r record
	in := unpacker(packed)
	copy(r.key.Job[:], in.take(int64(len(r.key.Job))))
	copy(r.key.Inputs[:], in.take(int64(len(r.key.Inputs))))
	for _, d := range r.timings.fields() {
		*d = time.Duration(in.number()) * time.Microsecond
	}
	for in != "" {
		out := published{name: in.text()}
		out.id.Size = in.number()
		out.id.Mtime = in.number()
		out.id.Ctime = in.number() + out.id.Mtime
		out.id.Inode = uint64(in.number())
		r.outputs = append(r.outputs, out)
	}
	return r
}

// seal makes a journal row. It has a checksum because SQLite does not notice damage inside a value.
func seal(task string, from origin, packed string) []byte {
	b := make([]byte, crc32.Size, 16+len(task)+len(from.device)+len(from.driver)+len(packed))
	b = append(appendText(appendText(appendText(b, task), from.device), from.driver), packed...)
	binary.LittleEndian.PutUint32(b, crc32.ChecksumIEEE(b[crc32.Size:]))
	return b
}

// unseal returns parts of one string: clone those that are to be kept.
func unseal(row []byte) (task string, from origin, packed string, ok bool) {
	if len(row) <= crc32.Size || binary.LittleEndian.Uint32(row) != crc32.ChecksumIEEE(row[crc32.Size:]) {
		return "", origin{}, "", false
	}
	in := unpacker(row[crc32.Size:])
	task, from.device, from.driver = in.text(), in.text(), in.text()
	return task, from, string(in), true
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

// unpacker is the bytes that are left to read. Past their end it gives zeros.
type unpacker string

func (u *unpacker) take(n int64) string {
	n = max(0, min(n, int64(len(*u))))
	taken := (*u)[:n]
	*u = (*u)[n:]
	return string(taken)
}

func (u *unpacker) number() int64 {
	value, n := binary.Varint([]byte((*u)[:min(len(*u), binary.MaxVarintLen64)]))
	u.take(int64(max(n, 1)))
	return value
}

func (u *unpacker) text() string { return u.take(u.number()) }
