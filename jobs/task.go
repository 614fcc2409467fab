package jobs

import (
	"clbatch/internal/fileid"
	"clbatch/jobs/expr"
	"clbatch/storage/array"
)

// Task is one combination of a job's sweep, with its inputs looked at and its shapes worked out.
// It travels to a worker by encoding/gob.
type Task struct {
	Index   int
	Name    string    // unique among all jobs of the plan, and the same from run to run
	Each    []Binding // its own and inherited each values
	Defines string    // whole "#define" lines, to stand before the source
	Options string
	Buffers []TaskBuffer // parallel to Job.Buffers
}

// Binding is one each value.
type Binding struct {
	Name  string
	Value expr.Value
}

// TaskBuffer is one buffer of one task.
type TaskBuffer struct {
	Header array.Header
	Inputs []Input // none; one; or, for a gather, one for each index of axis 0
	Gather bool    // Inputs are the parts of axis 0, and Read applies to each
	Read   array.ReadOptions
	Shared bool   // other tasks read the same inputs in the same way
	Write  string // clean path below the job's results folder, or empty
	Wanted bool   // another job takes the written file by from, task by task
	Expect *Input

	ExpectTable array.TableKeys // how Expect is read, if it is a table
	warning     string          // see Task.Warnings
}

// Input is a file, as it was when the task was made.
type Input struct {
	Path     string // absolute
	ID       fileid.ID
	Produced bool // an output of another job, named by from
}
