package tests

import (
	"strings"
	"syscall"
	"testing"

	kit "clbatch/internal/testkit"
)

// Floats as a file holds them.
const one, three, five = "\x00\x00\x80\x3f", "\x00\x00\x40\x40", "\x00\x00\xa0\x40"

func TestAnEditOnTmpfsRunsTheTasksThatReadIt(t *testing.T) {
	p := kit.New(t)
	p.InMemory("shm")
	const row = 200_000
	kit.Save(p, "shm/x.npy", kit.Series(3*row, func(i int) float32 { return float32(1 + i/row) }), 3, row)
	kit.Save(p, "shm/want.npy", []float32{1})
	p.Write("shm/t.csv", "1\n2\n")
	config := tableJob("rows", `read = "shm/x.npy", slice = ["i", "i + 1"]`, "{i}.npy", "each.i = [0, 1, 2]") +
		tableJob("next", `from = "rows.out"`, "{i}.npy", "") +
		tableJob("shared", `read = "shm/x.npy"`, "{i}.npy", "each.i = [0, 1]") +
		tableJob("table", `read = "shm/t.csv", type = "f32"`, "o.npy", "") +
		tableJob("compared", `type = "f32", values = [1], expect = "shm/want.npy"`, "o.npy", "")
	p.Run(config).Ends(kit.Counts{Done: 10})
	p.Run("").Ends(kit.Counts{Cached: 10})

	p.EditMapped("shm/x.npy", three, five)
	p.Run("").Ends(kit.Counts{Done: 4, Cached: 6})
	if got, _ := kit.Load[float32](p, "results/next/2.npy"); got[row-1] != 20 {
		t.Errorf("the job downstream gives %v", got[row-1])
	}
	p.Run("").Ends(kit.Counts{Cached: 10})

	p.EditMapped("shm/t.csv", "1\n2", "2\n1")
	p.EditMapped("shm/want.npy", one, five)
	p.Run("").Ends(kit.Counts{Done: 1, Failed: 1, Cached: 8})
	kit.Holds[float32](p, "results/table/o.npy", 4, 2)
}

func TestAMappingThatIsHeldAcrossARun(t *testing.T) {
	p := kit.New(t)
	kit.Save(p, "x.npy", []float32{1})
	m := p.Map("x.npy")
	m.Replace(one, three) // the page is dirty from here on, so no later write sets the times
	p.Run(scaleJob("j", "x.npy", "y.npy", "")).Ends(kit.Counts{Done: 1})
	p.Run("").Ends(kit.Counts{Cached: 1})
	m.Replace(three, five)
	p.Run("").Ends(kit.Counts{Done: 1})
	kit.Holds[float32](p, "results/j/y.npy", 10)

	m.Replace(five, one)
	m.Close()
	p.Run("").Ends(kit.Counts{Done: 1})
	kit.Holds[float32](p, "results/j/y.npy", 2)
	p.Run("").Ends(kit.Counts{Cached: 1})
}

func TestAServiceKeepsNoStaleCopyOfAnEditedFile(t *testing.T) {
	p := kit.New(t)
	p.InMemory("shm")
	kit.Save(p, "shm/x.npy", []float32{1})
	p.Write("shm/t.csv", "1\n2\n")
	service := p.Start(`watch = { dir = "inbox", settle = "50ms" }` + scaleJob("array", "shm/x.npy", "{i}.npy", "each.i = [0, 1]") +
		tableJob("table", `read = "shm/t.csv", type = "f32"`, "{i}.npy", "each.i = [0, 1]"))
	await := func(done int) {
		p.Until("the tasks", func() bool { return len(service.Events("task_done")) == done })
	}
	await(4)
	p.EditMapped("shm/x.npy", one, five)
	p.EditMapped("shm/t.csv", "1\n2", "789") // another shape, too
	p.Must(service.Process.Signal(syscall.SIGHUP))
	await(8)
	kit.Holds[float32](p, "results/array/1.npy", 10)
	kit.Holds[float32](p, "results/table/1.npy", 2*789)
	if said := p.Command("explain", "array").Out(); !strings.Contains(said, "an input changed") {
		t.Errorf("explain says: %s", said)
	}
	service.Stop(syscall.SIGTERM)
}
