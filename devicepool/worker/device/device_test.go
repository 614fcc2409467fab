package device_test

import (
	"fmt"
	"testing"

	"clbatch/devicepool/worker/device/devicetest"
)

func TestErrorsNameTheCallAndTheStatus(t *testing.T) {
	_, err := devicetest.Open(t).Context.NewBuffer(0)
	if got, want := fmt.Sprint(err), "clCreateBuffer: CL_INVALID_BUFFER_SIZE"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
