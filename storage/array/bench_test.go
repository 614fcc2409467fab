package array

import (
	"bytes"
	"testing"
)

type discard struct{}

func (discard) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

// BenchmarkRead opens a file that is in memory, and reads it in pieces as a worker does.
func BenchmarkRead(b *testing.B) {
	const side = 8192
	large := randomBytes(4 * side * side)
	numbers := make([]float32, 1<<20)
	convert(bytesOf(numbers), F32, large[:2<<20], I16)
	for _, c := range []struct {
		name string
		file []byte
		o    ReadOptions
	}{
		{"small.npy", npyFile("'<f4'", "False", []int64{16, 16}, large[:1024]), ReadOptions{}},
		{"plain.npy", npyFile("'<f4'", "False", []int64{side, side}, large), ReadOptions{}},
		{"cast.npy", npyFile("'<u2'", "False", []int64{side, side}, large[:len(large)/2]), ReadOptions{Cast: F32}},
		{"fortran.npy", npyFile("'<f4'", "True", []int64{side, side}, large), ReadOptions{}},
		{"table.csv", save(b, "table.csv", header(F32, 1<<16, 16), bytesOf(numbers)), ReadOptions{Type: F32}},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			piece, file := make([]byte, 4<<20), bytes.NewReader(c.file)
			for b.Loop() {
				r, err := Open(file, file.Size(), c.name, c.o)
				for off := int64(0); err == nil && off < r.Header.Bytes(); off += int64(len(piece)) {
					err = r.Read(piece[:min(int64(len(piece)), r.Header.Bytes()-off)], off)
				}
				if err != nil {
					b.Fatal(err)
				}
				b.SetBytes(r.Header.Bytes())
				r.Close()
			}
		})
	}
}

func BenchmarkWriteSmall(b *testing.B) {
	b.ReportAllocs()
	h, data := header(F32, 16, 16), make([]byte, 1024)
	for b.Loop() {
		s, err := Create(discard{}, "x.npy", h)
		if err != nil || s.Write(data, 0) != nil || s.Close() != nil {
			b.Fatal("writing failed")
		}
	}
}
