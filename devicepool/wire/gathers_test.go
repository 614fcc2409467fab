package wire

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"clbatch/internal/task"
	"clbatch/jobs"
)

func TestAGathersPartsAreSentOnce(t *testing.T) {
	var sender, receiver Gathers
	send := func(id task.GatherID, parts int) (travelled bool) {
		t.Helper()
		inputs := make([]task.Input, parts)
		inputs[0].Path = fmt.Sprint(id)
		planned := &jobs.Task{Buffers: []jobs.TaskBuffer{{Inputs: inputs[:1]}, {Inputs: inputs, Gather: id}}}
		o := &Orders{Tasks: []Task{{Task: planned}}}
		sender.Pack(o)
		travelled = o.Tasks[0].Task.Buffers[1].Inputs != nil
		if planned.Buffers[1].Inputs == nil {
			t.Fatal("the planned task was changed")
		}
		receiver.Unpack(o)
		if !reflect.DeepEqual(o.Tasks[0].Task, planned) {
			t.Fatalf("gather %d arrived as another", id)
		}
		return travelled
	}
	if got := []bool{send(1, 5), send(2, 7), send(1, 5), send(2, 7)}; !slices.Equal(got, []bool{true, true, false, false}) {
		t.Errorf("travelled: %v", got)
	}
	const large = maxGatherParts / 10
	for id := range task.GatherID(12) {
		send(10+id, large)
	}
	if !send(1, 5) || send(1, 5) || len(receiver.known) > 12 {
		t.Errorf("old gathers were not forgotten: %d are known", len(receiver.known))
	}
}
