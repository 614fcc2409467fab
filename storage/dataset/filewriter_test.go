package dataset

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"clbatch/internal/fileid"
	"clbatch/jobs"
	"clbatch/storage/array"
)

func TestMappedWritersGiveAnExactFile(t *testing.T) {
	folder, err := os.MkdirTemp("/dev/shm", "clbatch-test-")
	noError(t, err)
	defer os.RemoveAll(folder)
	const mapped = 5*hugePage + 5000
	for _, size := range []int{mapped - hugePage, mapped + hugePage} {
		want := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		file, err := fileid.Create(fmt.Sprint(folder, "/", size))
		noError(t, err)
		first := mapNew(file, mapped)
		file, err = fileid.OpenToWrite(file.Path)
		noError(t, err)
		// The second has a mapping of its own, as another worker would, and asks for the same huge pages.
		second := mapShared(file, mapped)
		var group errgroup.Group
		const step = 700_001
		for piece := range (size + step - 1) / step {
			w := first
			if fromEnd := (size-1)/step - piece; fromEnd%2 == 1 {
				w = second
			}
			group.Go(func() error {
				at := piece * step
				_, err := w.WriteAt(want[at:min(at+step, size)], int64(at))
				return err
			})
		}
		noError(t, errors.Join(group.Wait(), second.Close(), first.Close()))
		if got, _ := os.ReadFile(file.Path); !slices.Equal(got, want) {
			t.Errorf("the file of %d bytes is wrong, and has %d", size, len(got))
		}
	}
}

func TestAFullDiskIsBlamedOnTheRealScratchFile(t *testing.T) {
	out, err := WriteInto(&jobs.Scratch{Path: "/dev/full", Placement: array.WholeAt(0)}, bytesHeader(4), 1)
	noError(t, err)
	defer out.Close()
	const want = "the disk is full; make room and run again: write /dev/full: no space left on device"
	if err := out.Write(make([]byte, 4), 0); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
