package storage

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"clbatch/internal/task"
)

// Give these a count, as in -benchtime 200000x: it is the number of tasks or folders.

func stageSweep(p *project, n int) []Result {
	results := make([]Result, n)
	for i := range results {
		results[i] = p.result(fmt.Sprintf("scale[frame=frames/%07d.npy]", i), 1, fmt.Sprintf("%07d.npy", i))
		results[i].Timings = Timings{20e3, 30e3, 10e3, 30e3, 50e3, 2 * time.Millisecond}
	}
	return results
}

// publishAll hands results in a few at a time, with a bounded number on their way, as a run does.
func publishAll(p *project, results []Result) {
	room := make(chan struct{}, 256)
	for part := range slices.Chunk(results, 64) {
		room <- struct{}{}
		p.store.Publish(part, func(_ []Result, errs []error) {
			if errs != nil {
				p.Error(errs)
			}
			<-room
		})
	}
	p.store.pipeline.wait()
}

func BenchmarkPublish(b *testing.B) {
	p := newProject(b)
	p.refreshes = true
	p.start(FolderOptions{})
	results := stageSweep(p, b.N)
	b.ResetTimer()
	publishAll(p, results)
	p.finish()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "results/s")
}

func BenchmarkAllCurrent(b *testing.B) {
	p := newProject(b)
	p.refreshes = true
	p.start(FolderOptions{})
	results := stageSweep(p, b.N)
	publishAll(p, results)
	p.finish()
	before := heapInUse()
	b.ResetTimer()
	p.start(FolderOptions{})
	for i, r := range results {
		q := Query{Task: r.Task, Index: i, Key: r.Key, Each: r.Each}
		p.folder.Check(&q)
		if q.Reason != Current {
			b.Fatal(r.Task, " is not current")
		}
	}
	b.StopTimer()
	b.ReportMetric((heapInUse()-before)/float64(b.N), "bytes/task")
	runtime.KeepAlive(results)
	b.StartTimer()
	p.finish()
}

func heapInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkOneTaskFolders(b *testing.B) {
	p := newProject(b)
	p.open()
	var closed sync.WaitGroup
	for i := range b.N {
		f, err := p.store.Folder(p.path(fmt.Sprint(i)), firstForm)
		p.must(err)
		f.Check(&Query{Task: "task"})
		out := task.Output{Staged: f.Staging() + "/0", Name: "out.npy"}
		p.must(os.WriteFile(out.Staged, []byte("data"), 0o666))
		closed.Add(1)
		p.store.Publish([]Result{{Folder: f, Task: "task", Outputs: []task.Output{out}}}, func(_ []Result, errs []error) {
			go func() {
				defer closed.Done()
				if err := f.Close(); err != nil || errs != nil {
					b.Error(err, errs)
				}
			}()
		})
	}
	closed.Wait()
	p.must(p.store.Close())
}
