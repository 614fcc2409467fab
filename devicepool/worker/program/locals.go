package program

import (
	"bytes"
	"encoding/binary"
)

// PoCL 5 and 6 say that a kernel's own local variables take no memory, so it would run with any work-group size.
// Up to version 6, PoCL's binary has a record of each kernel that lists them.

// localsRecord follows a kernel's name in that binary. The size of each variable comes next.
type localsRecord struct {
	Params, Variables uint32
	Required          [3]int64
}

// localMemoryIn gives the bytes of a kernel's own local variables, or 0 if the binary has no record of it.
func localMemoryIn(poclBinary []byte, s *signature) int64 {
	name := append(binary.NativeEndian.AppendUint32(nil, uint32(len(s.Symbol))), s.Symbol...)
	for _, rest, found := bytes.Cut(poclBinary, name); found; _, rest, found = bytes.Cut(rest, name) {
		var record localsRecord
		read, err := binary.Decode(rest, binary.NativeEndian, &record)
		sizes := rest[read:]
		// A parameter may have the same name.
		if err != nil || int(record.Params) != len(s.Params) || record.Required != s.Group.Required || int(record.Variables) > len(sizes)/8 {
			continue
		}
		var total int64
		for i := range int(record.Variables) {
			total += int64(binary.NativeEndian.Uint64(sizes[8*i:]))
		}
		return total
	}
	return 0
}
