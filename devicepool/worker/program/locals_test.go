package program

import (
	"testing"

	"clbatch/devicepool/worker/device/devicetest"
)

func TestKernelsOwnLocalMemoryIsKnown(t *testing.T) {
	d := devicetest.Open(t)
	c := NewCache(d, t.TempDir())
	r := recipe{text: `
#define USE(t) t[get_local_id(0)] = out[0]; barrier(CLK_LOCAL_MEM_FENCE); out[get_global_id(0)] += t[3];
kernel void none(global int *out, int two, local int *fixed) { USE(fixed) }
kernel void two(global int *out, int a, int b) { local int t[64]; local char u[8]; USE(t) USE(u) }
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fixed(global int *out) { local int t[4]; USE(t) }`}
	for _, origin := range []string{"source", "cache"} {
		b, err := c.build(r)
		must(t, err)
		defer b.handle.Release()
		poclBinary, err := b.handle.Binary()
		must(t, err)
		for kernel, want := range map[string]int64{"none": 0, "two": 264, "fixed": 16} {
			s := b.signatures[kernel]
			if got := s.Group.LocalMemory; got < want || d.IsPoCL() && got > want { // others may add some of their own
				t.Errorf("built from %s, %s has %d bytes, want %d", origin, kernel, got, want)
			}
			if got := localMemoryIn(poclBinary, s); d.IsPoCLBefore(7) && got != want {
				t.Errorf("in the binary from %s, %s has %d bytes, want %d", origin, kernel, got, want)
			}
		}
	}
}
