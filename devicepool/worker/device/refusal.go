package device

import (
	"errors"
	"fmt"

	"clbatch/internal/cl"
)

// Refusal is an error that another device may not have.
type Refusal struct {
	Err          error
	WholeProgram bool   // no task of the program can run here
	Log          string // the compiler's output, after a failed build
}

func (r *Refusal) Error() string { return r.Err.Error() }

// Refuse is fmt.Errorf for a Refusal.
func Refuse(format string, args ...any) error { return &Refusal{Err: fmt.Errorf(format, args...)} }

// IsOutOfMemory reports whether the device, or its driver, had no room.
func IsOutOfMemory(err error) bool {
	return errors.Is(err, cl.MemObjectAllocationFailure) || errors.Is(err, cl.OutOfHostMemory)
}
