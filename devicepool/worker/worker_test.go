package worker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"clbatch/internal/cl"
	"clbatch/internal/fileid"
	common "clbatch/internal/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func realDevice(t *testing.T, limit int64) *device {
	found, hello := discover()
	if len(hello.Devices) == 0 {
		t.Fatalf("no OpenCL device: %v", hello.Problems)
	}
	d, err := openDevice(found[hello.Devices[0].ID], limit)
	must(t, err)
	t.Cleanup(d.context.Release)
	return d
}

func TestErrorsNameTheCallAndTheStatus(t *testing.T) {
	_, err := realDevice(t, 1<<20).context.NewBuffer(0)
	if got, want := fmt.Sprint(err), "clCreateBuffer: CL_INVALID_BUFFER_SIZE"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusedBinaryIsRebuilt(t *testing.T) {
	w := &worker{device: realDevice(t, 1<<20)}
	w.programs = newPrograms(w.device, t.TempDir())
	must(t, w.selfTest())
	entries, _ := filepath.Glob(w.programs.cache + "/*")
	const junk = "a binary of some other driver, long enough to have a header of any kind that it might want"
	must(t, writeEntry(entries[0], cacheEntry{Binary: []byte(junk)}))
	must(t, w.selfTest())
	if entry, ok := readEntry(entries[0]); !ok || string(entry.Binary) == junk || entry.Signatures["test"] == nil {
		t.Error("the entry was not replaced")
	}
}

func TestMemoryEvictsTheLeastRecentlyUsed(t *testing.T) {
	m := realDevice(t, 3<<20).memory
	var loads []string
	use := func(name string) {
		b, err := m.resident(sha256.Sum256([]byte(name)), 1<<20, func(*block) error { loads = append(loads, name); return nil })
		must(t, err)
		if m.put(b); m.total > m.limit {
			t.Fatalf("%d bytes are held", m.total)
		}
	}
	for _, name := range []string{"a", "b", "c", "a", "d", "a", "c", "b"} {
		use(name)
	}
	if want := []string{"a", "b", "c", "d", "b"}; !slices.Equal(loads, want) {
		t.Errorf("loaded %v, want %v", loads, want)
	}
	if _, err := m.resident(residentKey{1}, 10, func(*block) error { return cl.OutOfResources }); !errors.Is(err, cl.OutOfResources) {
		t.Errorf("got %v", err)
	}
	if b, _ := m.resident(residentKey{1}, 10, nil); b != nil {
		t.Error("a failed load is resident")
	}
	if m.drop(); m.total != 0 || len(m.residents)+len(m.empty) != 0 {
		t.Errorf("%d bytes are left", m.total)
	}
}

func TestBuildLogsOfEachDriverAreMapped(t *testing.T) {
	for log, want := range map[string]string{
		"<kernel>:12:5: error: x":                            "mine:2:5: error: x",
		"error: /tmp/pocl/tempfile_a.cl:12:5: x":             "error: mine:2:5: x",
		"error: a.cl:12:5 <Spelling=a.cl:11:9>: x":           "error: mine:2:5 <Spelling=mine:1:9>: x",
		"1:12:5: error: x":                                   "mine:2:5: error: x",
		"cl_kernel.h:90:1: note: x\n<built-in>:3:9: note: y": "cl_kernel.h:90:1: note: x\n<built-in>:3:9: note: y",
	} {
		if got := mapLines(log, func(line int) string { return fmt.Sprint("mine:", line-10) }); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMappedWriterGivesAnExactFile(t *testing.T) {
	folder, err := os.MkdirTemp("/dev/shm", "clbatch-test-")
	must(t, err)
	defer os.RemoveAll(folder)
	file, err := fileid.Create(folder + "/out")
	must(t, err)
	w := mapInMemory(file, 10_000)
	want := make([]byte, 2<<20) // more than was mapped
	for i := range want {
		want[i] = byte(i % 251)
	}
	for _, piece := range [][2]int{{5000, 9000}, {0, 5000}, {9000, len(want)}} {
		_, err := w.WriteAt(want[piece[0]:piece[1]], int64(piece[0]))
		must(t, err)
	}
	must(t, w.Close())
	if got, _ := os.ReadFile(file.Path); !slices.Equal(got, want) {
		t.Errorf("the file of %d bytes is wrong", len(got))
	}
}

func TestInputThatChangesWhileItIsReadIsNoticed(t *testing.T) {
	in := common.Input{Path: filepath.Join(t.TempDir(), "x")}
	must(t, os.WriteFile(in.Path, []byte("old"), 0o666))
	in.ID, _ = fileid.Stat(in.Path)
	err := withInput(in, func(fileid.File) error { return os.WriteFile(in.Path, []byte("new"), 0o666) })
	if !errors.Is(err, errChanged) {
		t.Errorf("got %v", err)
	}
}
