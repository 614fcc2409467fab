package checksum

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"clbatch/internal/fileid"
)

func fingerprintOf(t *testing.T, data []byte, reads []extent) Fingerprint {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	file, _, err := fileid.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader := &Reader{File: file}
	for _, e := range reads {
		_, _ = reader.ReadAt(make([]byte, e.end-e.start), e.start) // some pass the end
	}
	return reader.Fingerprint()
}

func matches(fingerprint Fingerprint, data []byte) bool {
	return fingerprint.Matches(bytes.NewReader(data), int64(len(data)))
}

func TestAFingerprintCoversJustTheBytesThatWereRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		data, wasRead := make([]byte, 300), make([]bool, 400)
		var reads []extent
		for range random.IntN(12) {
			start := random.Int64N(300)
			e := extent{start, start + random.Int64N(100)}
			reads = append(reads, e)
			for i := e.start; i < e.end; i++ {
				wasRead[i] = true
			}
		}
		fingerprint := fingerprintOf(t, data, reads)
		for i := range data {
			data[i] = 0x80
			if matches(fingerprint, data) == wasRead[i] {
				t.Fatalf("after the reads %v, a change of byte %d is misjudged", reads, i)
			}
			data[i] = 0
		}
	}
}

func TestStridedReadsMakeAShortFingerprint(t *testing.T) {
	data := make([]byte, 4*pieceSize)
	reads := []extent{{pieceSize + 3, 4 * pieceSize}}
	for at := int64(100); at < pieceSize; at += 100 {
		reads = append(reads, extent{at, at + 7})
	}
	fingerprint := fingerprintOf(t, data, reads)
	if len(fingerprint) > 32 || !matches(fingerprint, data) {
		t.Errorf("the fingerprint is %x", fingerprint)
	}
	data[2*pieceSize]++
	if matches(fingerprint, data) {
		t.Error("a change in a long extent went unseen")
	}
}

func TestFingerprintsKeepTheirForm(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), 30)
	const want Fingerprint = "nx\xe8\x9a1>\x13\xab\x00\x05\x01_\xc8\x01\x01"
	if got := fingerprintOf(t, data, []extent{{0, 5}, {100, 300}}); got != want {
		t.Errorf("got %+q, so recorded results would run again", got)
	}
	const sum = "12345678"
	for _, damaged := range []Fingerprint{"", want[:9], sum + "\x00\x00\x7f", sum + "\x7f\x7f\x7f", sum + "\xff\xff\xff\x7f\x01\x01"} {
		if matches(damaged, data) {
			t.Errorf("%+q matches", damaged)
		}
	}
}
