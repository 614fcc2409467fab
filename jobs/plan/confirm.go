package plan

import (
	"clbatch/internal/checksum"
	"clbatch/internal/fileid"
	"clbatch/internal/task"
	"clbatch/jobs"
)

// opener opens a file, and says which version of it that is.
type opener func(path string) (fileid.File, task.Input, error)

// openInput is the opener of a file that the job names.
func (s *Sweep) openInput(path string) (fileid.File, task.Input, error) {
	file, id, err := s.Job.Files().Open(path)
	input := task.Input{Path: path, ID: id}
	if err == nil && !file.Trusted(id) {
		input.Epoch = s.plan.epoch
	}
	return file, input, err
}

// openOutput is the opener of another job's output, which only clbatch is meant to write.
func openOutput(path string) (fileid.File, task.Input, error) {
	file, id, err := fileid.Open(path)
	return file, task.Input{Path: path, ID: id}, err
}

// resolveExpected gives a file to compare with, if there is one, its epoch. An input gets it with its header.
func (s *Sweep) resolveExpected(expected *task.Input) error {
	if expected == nil {
		return nil
	}
	file, now, err := s.openInput(expected.Path)
	if err != nil {
		return err
	}
	expected.Epoch = now.Epoch
	return file.Close()
}

type pastRead struct {
	input       task.Input
	fingerprint checksum.Fingerprint
}

type confirmation struct{ same, trusted bool }

// Confirm reports whether the files of a task from Identify hold what an earlier run of it read, and
// whether their IDs would tell of any change from now on. What many tasks read is read once.
func (s *Sweep) Confirm(t *jobs.Task, fingerprints []checksum.Fingerprint) (same, trusted bool) {
	trusted = true
	for slot, fingerprint := range fingerprints {
		if fingerprint == "" {
			continue
		}
		input := t.InputAt(slot)
		if input == nil {
			return false, false
		}
		read := pastRead{*input, fingerprint}
		found := s.plan.confirmed.Get(read, func() confirmation { return s.confirm(read) })
		if !found.same {
			return false, false
		}
		trusted = trusted && found.trusted
	}
	return true, trusted
}

func (s *Sweep) confirm(t pastRead) confirmation {
	file, now, err := s.openInput(t.input.Path)
	if err != nil {
		return confirmation{} // the task runs, and says why it cannot
	}
	defer file.Close()
	return confirmation{same: now.ID == t.input.ID && t.fingerprint.Matches(file, now.ID.Size), trusted: now.Epoch == 0}
}
