package program

import (
	"fmt"
	"path/filepath"
	"testing"

	"clbatch/devicepool/worker/device/devicetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRefusedBinaryIsRebuilt(t *testing.T) {
	c := NewCache(devicetest.Open(t), t.TempDir())
	must(t, c.SelfTest())
	entries, _ := filepath.Glob(c.folder + "/*")
	const junk = "a binary of some other driver, long enough to have a header of any kind that it might want"
	must(t, writeEntry(entries[0], cacheEntry{Binary: []byte(junk)}))
	must(t, c.SelfTest())
	if entry, ok := readEntry(entries[0]); !ok || string(entry.Binary) == junk || entry.Signatures["test"] == nil {
		t.Error("the entry was not replaced")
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
