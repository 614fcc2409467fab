package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"clbatch/devicepool/wire"
	"clbatch/internal/fileid"
	"clbatch/jobs"
)

const maxOutputs = 1_000_000 // of one task, as in a worker

// arrivals are the outputs of one task that have reached the coordinator's staging folder, under
// names of its own choice.
type arrivals struct {
	list  []wire.Output
	names map[string]bool
	open  bool // the last of list has more to come
	size  int64
	err   error // of this machine's disk, which fails the task and not the agent
}

func (m *member) acceptPiece(e *errand, p *outputPiece) error {
	a, t := &e.outputs, e.Task.Task
	if !a.open {
		if err := e.checkName(p.Name); err != nil {
			return err
		}
		if a.names == nil {
			a.names = map[string]bool{}
		}
		m.staged++
		staged := filepath.Join(e.job.Staging, m.link.life+"-"+strconv.Itoa(m.staged))
		a.list, a.names[p.Name], a.size = append(a.list, wire.Output{Staged: staged, Name: p.Name}), true, 0
	}
	output, inShared := a.list[len(a.list)-1], m.isShared(e.job.Folder)
	switch {
	case p.Name != output.Name:
		return fmt.Errorf("%s broke off in %s", t.Name, output.Name)
	case inShared != (p.Staged != ""), inShared && (!p.Last || !filepath.IsLocal(p.Staged)):
		return fmt.Errorf("%s staged %s in the wrong place", t.Name, p.Name)
	case p.Kept > 0, p.Kept < 0 && (inShared || !p.Last || !isWanted(t, p.Name)):
		return fmt.Errorf("%s kept %s, which no job wants", t.Name, p.Name)
	}
	a.open = !p.Last
	if inShared {
		size, err := adopt(e.job.Staging, filepath.Join(m.link.life, p.Staged), filepath.Base(output.Staged))
		a.size, a.err = size, cmp.Or(a.err, err)
	}
	if a.size += int64(len(p.Data)); a.size > largestOutput(t) {
		return fmt.Errorf("%s is larger than any buffer of %s could make it", p.Name, t.Name)
	}
	if !inShared && a.err == nil {
		a.err = appendTo(output.Staged, p.Data)
	}
	if p.Kept != 0 {
		id, _ := fileid.Stat(output.Staged) // without one, no input matches it, and it is dropped in its turn
		m.cache.keep(version{filepath.Join(e.job.Folder, p.Name), id}, p.Kept)
	}
	return nil
}

// checkName allows the task's own write names. A snapshot's is known only as the task runs, so it
// may be any in the job's folder; storage refuses one that another task has.
func (e *errand) checkName(name string) error {
	t := e.Task.Task
	if clean, err := jobs.OutputPath(name); err != nil || clean != name {
		return fmt.Errorf("%.300q is no name for an output", name)
	}
	if e.outputs.names[name] || len(e.outputs.list) == maxOutputs {
		return fmt.Errorf("%s wrote %.300q twice, or too many files", t.Name, name)
	}
	if !slices.ContainsFunc(t.Buffers, func(b jobs.TaskBuffer) bool { return b.Write == name }) && !takesSnapshots(e.job.Job.Steps) {
		return fmt.Errorf("%.300q is no output of %s", name, t.Name)
	}
	return nil
}

func takesSnapshots(steps []jobs.Step) bool {
	return slices.ContainsFunc(steps, func(s jobs.Step) bool {
		return s.Snapshot != nil || s.For != nil && takesSnapshots(s.For.Do) || s.While != nil && takesSnapshots(s.While.Do)
	})
}

// largestOutput is more than any format makes of any of the task's buffers: text takes several
// bytes for each, and a TIFF has a directory for each page.
func largestOutput(t *jobs.Task) (most int64) {
	const perByte, perPage, header = 16, 512, 1 << 20
	for _, b := range t.Buffers {
		size := header + perByte*b.Header.Bytes()
		if len(b.Header.Shape) > 2 {
			size += perPage * b.Header.Shape[0]
		}
		most = max(most, size)
	}
	return most
}

func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// adopt renames a file that an agent wrote in a shared staging folder, and returns its size.
func adopt(staging, from, to string) (int64, error) {
	root, err := os.OpenRoot(staging)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	if err := root.Rename(from, to); err != nil {
		return 0, err
	}
	info, err := root.Lstat(to)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("what the agent staged is %w", fileid.ErrNotRegular)
	}
	return info.Size(), nil
}

func (a *arrivals) complete(t *jobs.Task) error {
	for _, b := range t.Buffers {
		if b.Write != "" && !a.names[b.Write] {
			return fmt.Errorf("%s came without %s", t.Name, b.Write)
		}
	}
	if a.open {
		return fmt.Errorf("%s came with part of a file", t.Name)
	}
	return nil
}

func (a *arrivals) discard() {
	for _, output := range a.list {
		os.Remove(output.Staged)
	}
}
