package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"

	"clbatch/internal/task"
	"clbatch/jobs"
	"clbatch/jobs/expr"
)

func digest(data []byte) [16]byte {
	sum := sha256.Sum256(data)
	return [16]byte(sum[:16])
}

// digests hashes the job. Parsing sorted its tables, so their order in the file does not count.
func (s *Sweep) digests() error {
	j := s.Job
	work, err := json.Marshal(append([]any{digest([]byte(j.Source.Text))}, j.EncodeWork()...))
	if err != nil {
		return err
	}
	kind := digest(work)
	whole, err := json.Marshal(append([]any{kind}, j.EncodeData()...))
	s.Kind, s.digest = hex.EncodeToString(kind[:8]), digest(whole)
	return err
}

// RunsLike reports whether two sweeps are of one job, and would run a task of it in the same way.
func (s *Sweep) RunsLike(other *Sweep) bool {
	return s.Job.Name == other.Job.Name && s.digest == other.digest && s.Job.Timeout == other.Job.Timeout
}

func (s *Sweep) key(t *jobs.Task) (key task.Key) {
	data := append(make([]byte, 0, 512), s.digest[:]...)
	for _, b := range t.Each {
		data = b.Value.AppendKey(expr.Text(b.Name).AppendKey(data))
	}
	key.Job, data = digest(data), data[:0]
	add := func(input *task.Input) {
		path, _ := jobs.Below(s.Job.Dir, input.Path)
		data = expr.Text(path).AppendKey(data)
		for _, n := range [...]uint64{uint64(input.ID.Size), uint64(input.ID.Mtime), uint64(input.ID.Ctime), input.ID.Inode} {
			data = binary.LittleEndian.AppendUint64(data, n)
		}
	}
	for i := range t.Buffers {
		b := &t.Buffers[i]
		data = binary.AppendUvarint(data, uint64(len(b.Inputs)))
		for k := range b.Inputs {
			add(&b.Inputs[k])
		}
		if b.Expect != nil {
			add(b.Expect)
		}
	}
	key.Inputs = digest(data)
	return key
}

// planReads prepares readHash: it notes how each buffer is read, and the each values that this depends on.
func (s *Sweep) planReads() {
	j := s.Job
	for i := range j.Buffers {
		b, planned := &j.Buffers[i], &s.buffers[i]
		planned.manner = fmt.Sprint(b.FromJob, ".", b.FromBuffer, b.Gather, b.Cast, b.Pad, b.Slice, b.Offset, b.Member, b.Table)
		uses := b.ReadUses()
		if b.Gather && !planned.lateSlice {
			uses = nil // its parts say it all
		}
		planned.latePath = j.NeedsShapes(b.Read.Uses())
		planned.lateExpect = j.NeedsShapes(b.Expect.Uses())
		if planned.latePath {
			planned.manner += j.Name + "." + b.Name
			uses = append(uses, b.Read.Uses()...)
		}
		reached := j.Reach(uses)
		inherited := slices.ContainsFunc(j.Buffers, func(b jobs.Buffer) bool { return reached[b.Name] && b.FromJob != "" && !b.Gather })
		for c := range s.columns {
			if inherited || reached[s.columns[c].axis.Name] {
				planned.variesBy = append(planned.variesBy, c)
			}
		}
	}
}

// readHash is the same for tasks that read the same files in the same way. It opens none of them.
func (s *Sweep) readHash(task, buffer int, path string) uint64 {
	b := &s.buffers[buffer]
	var h maphash.Hash
	h.SetSeed(seed)
	h.WriteString(b.manner)
	switch {
	case b.upstream == nil && !b.latePath:
		h.WriteString(path)
	case b.upstream != nil && !s.Job.Buffers[buffer].Gather:
		maphash.WriteComparable(&h, s.From[b.link].Parent[task])
	case b.upstream != nil && s.Job.Buffers[buffer].Slice != nil:
		link := &s.From[b.link]
		maphash.WriteComparable(&h, [2]int32{link.Parent[task], link.Count[task]})
	}
	for _, i := range b.variesBy {
		c := s.columns[i]
		h.Write(append(c.axis.appendLabel(nil, c.position(task), s.Job.Files()), ','))
	}
	return h.Sum64()
}
