package worker

import (
	"errors"
	"fmt"

	"clbatch/devicepool/wire"
	"clbatch/internal/cl"
)

var (
	errReturned = errors.New("the task was taken back")
	errChanged  = errors.New("changed while the task was waiting or reading it")
)

// refusal is an error that another device may not have.
type refusal struct {
	error
	wholeProgram bool
	log          string
}

func refuse(format string, args ...any) error { return &refusal{error: fmt.Errorf(format, args...)} }

func isOutOfMemory(err error) bool {
	return errors.Is(err, cl.MemObjectAllocationFailure) || errors.Is(err, cl.OutOfHostMemory)
}

// judge fills in the verdict on a task that ended with err.
func judge(result *wire.Result, err error) {
	var refused *refusal
	switch {
	case err == nil:
		result.Verdict = wire.Staged
		return
	case errors.Is(err, errReturned):
		result.Verdict = wire.Returned
	case errors.Is(err, errChanged):
		result.Verdict = wire.Changed
	case isOutOfMemory(err):
		result.Verdict = wire.OutOfMemory
	case errors.As(err, &refused):
		result.Verdict, result.Log = wire.Refused, refused.log
		if refused.wholeProgram {
			result.Verdict = wire.RefusedProgram
		}
	default:
		result.Verdict = wire.Failed
	}
	result.Error = err.Error()
}
