package memory

import (
	"math/rand/v2"
	"slices"
	"testing"

	"clbatch/devicepool/worker/device"
	"clbatch/devicepool/worker/device/devicetest"
	"clbatch/internal/checksum"
	"clbatch/internal/cl"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func realChecker(t *testing.T, kind cl.DeviceType) (*Pool, *Checker) {
	d := devicetest.Open(t)
	d.Info.Type = kind
	program, err := d.Context.Build(CheckerSource(d))
	must(t, err)
	s := device.NewStream(d, d.Wait)
	must(t, s.Open())
	c, err := NewChecker(d, s, program)
	must(t, err)
	return NewPool(d, 1<<30), c
}

// The checker has work-groups of one on a CPU, and large ones elsewhere.
func TestHostAndDeviceAgreeOnChecksumsAndGuards(t *testing.T) {
	t.Run("as a CPU", func(t *testing.T) { testAgreement(t, cl.CPU) })
	t.Run("as a GPU", func(t *testing.T) { testAgreement(t, cl.GPU) })
}

func testAgreement(t *testing.T, kind cl.DeviceType) {
	pool, c := realChecker(t, kind)
	d := pool.device
	random := rand.New(rand.NewPCG(1, 2))
	host, err := d.Pin(1 << 20)
	must(t, err)
	write := func(b *Block, at int64, data []byte) {
		must(t, d.Complete(d.Up, func(o cl.Order) error { return d.Up.Write(b.Mem, at, host.Bytes[:copy(host.Bytes, data)], o) }))
	}
	for round := range 60 {
		data := make([]byte, 1+random.IntN(1<<(1+round%20)))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		var want checksum.Sum
		cuts := []int{0, random.IntN(len(data)), random.IntN(len(data)), random.IntN(len(data)), len(data)}
		slices.Sort(cuts)
		for _, i := range random.Perm(4) {
			want.Add(data[cuts[i]:cuts[i+1]], int64(cuts[i]))
		}

		from, to := pool.LayOut(int64(len(data)), 0, 0), pool.LayOut(int64(len(data)), 1, round)
		for _, p := range []*Place{&from, &to} {
			p.Block, err = pool.Take(p.Total())
			must(t, err)
			defer pool.Put(p.Block)
		}
		write(from.Block, 0, data)
		var loaded, summed uint64
		var found damage
		c.paint(to)
		c.onArray(operation{kind: loadArray, place: to, other: from.Block, answer: &loaded})
		c.onArray(operation{kind: sumArray, place: to, answer: &summed})
		c.inspect(to, &found)
		must(t, c.run())
		if loaded != want.Total() || summed != loaded || found != (damage{}) {
			t.Fatalf("%d bytes: the host has %x, the device %x and %x, with damage %x", len(data), want.Total(), loaded, summed, found)
		}

		before, after, inside := 1+random.Int64N(to.Offset), 1+random.Int64N(to.after), random.IntN(len(data))
		write(to.Block, to.Offset-before, []byte{0})
		write(to.Block, to.Offset+to.size+after-1, []byte{0})
		write(to.Block, to.Offset+int64(inside), []byte{data[inside] ^ 0x80})
		c.onArray(operation{kind: sumArray, place: to, answer: &summed})
		c.inspect(to, &found)
		must(t, c.run())
		if summed == loaded || int64(uint32(found.before)) != before || int64(uint32(found.after)) != after {
			t.Fatalf("%d bytes: writes at -%d, %d and +%d give the sum %x and the damage %x", len(data), before, inside, after, summed, found)
		}
	}
}

func TestGuardsShrinkToFit(t *testing.T) {
	d := &device.Device{Found: device.Found{Info: cl.DeviceInfo{MaxBuffer: 1 << 30}}}
	pool := NewPool(d, 1<<30)
	for size, want := range map[int64][2]int64{
		1: {64 << 10, 64 << 10}, 1 << 20: {1 << 20, 1 << 20}, 100 << 20: {16 << 20, 16 << 20},
		1<<30 - 10000: {4096, 5904}, 1 << 30: {0, 0},
	} {
		if p := pool.LayOut(size, 1, 0); [2]int64{p.Offset, p.after} != want || p.Total() > d.Info.MaxBuffer {
			t.Errorf("%d bytes get %+v", size, p)
		}
	}
}
