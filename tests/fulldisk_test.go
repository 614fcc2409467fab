//go:build root

package tests

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

func TestFullDiskIsNamedAndTheNextRunCarriesOn(t *testing.T) {
	for _, full := range []string{"results", "."} {
		t.Run(full, func(t *testing.T) {
			p := kit.New(t)
			const tasks, size = 40, 100_000
			for i := range tasks {
				kit.Save(p, fmt.Sprintf("in/%d.npy", i), ramp(size, i, 1))
			}
			disk := p.Path("disk/" + full)
			p.Must(os.MkdirAll(disk, 0o777))
			p.Must(syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=6m"))
			t.Cleanup(func() { p.Must(syscall.Unmount(disk, syscall.MNT_DETACH)) })
			first := p.Run("results = 'disk/results'\nstate = 'disk/state'\n" + sweep).Exits(1).Says("disk is full").Summary()
			if first.Failed == 0 || first.Done+first.Failed != tasks {
				t.Fatalf("got %+v", first.Counts)
			}
			p.Must(syscall.Mount("", disk, "", syscall.MS_REMOUNT, "size=64m"))
			p.Run("").Ends(kit.Counts{Done: first.Failed, Cached: first.Done})
			for i := range tasks {
				kit.Holds(p, fmt.Sprintf("disk/results/scale/%d.npy", i), ramp(size, i, 2)...)
			}
		})
	}
}
