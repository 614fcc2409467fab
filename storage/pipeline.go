package storage

import (
	"clbatch/internal/task"
)

// pipeline publishes. Each stage has a goroutine and takes all that the stage before has finished,
// so the stages overlap and share their syncs and commits among all folders.
type pipeline struct {
	disk    fileSystem
	journal *journal
	intake  *queue[*delivery]
	stopped chan struct{}
}

// delivery is items that were handed in together and are reported together.
type delivery struct {
	items []item
	done  func()
}

// item is a result, a manifest, a rearrangement, or none: then it only has its folder's manifest withdrawn.
type item struct {
	folder    *Folder
	result    *Result
	manifest  string        // a staged manifest
	tables    []task.Output // that go with the manifest
	doubts    int           // manifest.doubts when the staged manifest was made
	rearrange func(*item)   // moves files that were published earlier
	unsynced  []string      // what the next sync has to cover
	err       error

	admitted bool // the result has a place and a row, and its output names are claimed
	place    uint32
	row      uint32
	placed   int // number of snapshots that were published earlier, with which the record's outputs start
	renamed  int // number of outputs that are in place
	record   record
	packed   string
}

// fresh gives the record's outputs that are being published now.
func (it *item) fresh() []published { return it.record.outputs[it.placed:] }

func (it *item) fail(err error) {
	if it.err == nil {
		it.err = err
	}
}

// Publish makes results durable and visible, and then calls done from the store's goroutine; errs
// is nil or parallel to results. A result that fails leaves neither outputs nor staged files, and
// its task is unlisted. Publish does not block, and keeps the slice. done must not wait for a Close.
func (s *Store) Publish(results []Result, done func(results []Result, errs []error)) {
	items := make([]item, len(results))
	for i := range results {
		items[i] = item{folder: results[i].Folder, result: &results[i]}
	}
	s.pipeline.submit(items, func() {
		var errs []error
		for i := range items {
			if items[i].err == nil {
				continue
			}
			if errs == nil {
				errs = make([]error, len(items))
			}
			errs[i] = explain("cannot save the result", items[i].err)
		}
		done(results, errs)
	})
}

func startPipeline(disk fileSystem, j *journal) *pipeline {
	p := &pipeline{disk: disk, journal: j, intake: newQueue[*delivery](), stopped: make(chan struct{})}
	last := p.intake
	for _, stage := range []func([]*item){p.syncData, p.rename, p.syncFolders, p.commit} {
		next := newQueue[*delivery]()
		go runStage(stage, last, next)
		last = next
	}
	go func() {
		defer close(p.stopped)
		for batch := range last.batches {
			for _, d := range batch {
				p.conclude(d.items)
				d.done()
			}
		}
	}()
	return p
}

// runStage hands a stage the items that have not failed. The others keep their place in line.
func runStage(stage func([]*item), in, out *queue[*delivery]) {
	defer out.close()
	for batch := range in.batches {
		var live []*item
		for _, d := range batch {
			for i := range d.items {
				if d.items[i].err == nil {
					live = append(live, &d.items[i])
				}
			}
		}
		stage(live)
		out.put(batch...)
	}
}

func (p *pipeline) submit(items []item, done func()) {
	if p.intake.put(&delivery{items, done}) {
		return
	}
	for i := range items {
		items[i].err = errClosed
	}
	go done()
}

// wait returns when the items, and all that were handed in before them, have been reported.
func (p *pipeline) wait(items ...item) {
	done := make(chan struct{})
	p.submit(items, func() { close(done) })
	<-done
}

// tend has a folder's outdated manifest withdrawn durably, without waiting for it.
func (p *pipeline) tend(f *Folder) { p.submit([]item{{folder: f}}, func() {}) }

func (p *pipeline) publishManifest(f *Folder, staged string, tables []task.Output, doubts int) error {
	items := []item{{folder: f, manifest: staged, tables: tables, doubts: doubts}}
	p.wait(items...)
	return items[0].err
}

// rearrange runs work once an outdated manifest is durably withdrawn, while no result is being
// renamed. Then it syncs the folder, and what work has added to item.unsynced.
func (p *pipeline) rearrange(f *Folder, work func(*item)) error {
	items := []item{{folder: f, rearrange: work}}
	p.wait(items...)
	return items[0].err
}

func (p *pipeline) stop() {
	p.intake.close()
	<-p.stopped
}
