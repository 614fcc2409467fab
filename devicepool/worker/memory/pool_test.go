package memory

import (
	"crypto/sha256"
	"errors"
	"slices"
	"testing"

	"clbatch/devicepool/worker/device/devicetest"
	"clbatch/internal/cl"
)

func TestPoolEvictsTheLeastRecentlyUsed(t *testing.T) {
	m := NewPool(devicetest.Open(t), 3<<20)
	var loads []string
	use := func(name string) {
		b, err := m.Resident(sha256.Sum256([]byte(name)), 1<<20, func(*Block) error { loads = append(loads, name); return nil })
		must(t, err)
		m.Put(b)
		if m.total > m.limit {
			t.Fatalf("%d bytes are held", m.total)
		}
	}
	for _, name := range []string{"a", "b", "c", "a", "d", "a", "c", "b"} {
		use(name)
	}
	if want := []string{"a", "b", "c", "d", "b"}; !slices.Equal(loads, want) {
		t.Errorf("loaded %v, want %v", loads, want)
	}
	if _, err := m.Resident(Key{1}, 10, func(*Block) error { return cl.OutOfResources }); !errors.Is(err, cl.OutOfResources) {
		t.Errorf("got %v", err)
	}
	if b, _ := m.Resident(Key{1}, 10, nil); b != nil {
		t.Error("a failed load is resident")
	}
	m.Drop()
	if m.total != 0 || len(m.residents)+len(m.empty) != 0 {
		t.Errorf("%d bytes are left", m.total)
	}
}
