package scheduler

import (
	"slices"
	"testing"
	"time"

	"clbatch/internal/task"
)

// longSim has job 1's task run for an hour, and all others for a second. Each takes that much memory.
func longSim(t *testing.T, bytes int64, speeds ...float64) (*sim, task.ID) {
	m, long := newSim(t, speeds...), task.ID{Job: 1}
	m.need = func(task.ID) Need { return needing(bytes) }
	m.cost = func(id task.ID) time.Duration {
		if id == long {
			return time.Hour
		}
		return time.Second
	}
	m.add(Job{ID: 1, Name: "long", Kind: "long", Tasks: 1})
	m.runUntil(time.Second)
	m.Long(long)
	return m, long
}

func TestALongTaskMakesWayOnlyForAHigherPriorityThatCannotFit(t *testing.T) {
	for _, c := range []struct {
		priority int
		bytes    int64
		handedOn int
	}{{1, gib * 2 / 3, 1}, {0, gib * 2 / 3, 0}, {-1, gib * 2 / 3, 0}, {1, gib / 3, 0}} {
		m, long := longSim(t, c.bytes, 1)
		m.add(Job{ID: 2, Name: "other", Kind: "other", Tasks: 1, Priority: c.priority})
		m.finish()
		m.expect(Counts{Done: 2})
		if m.handedOn != c.handedOn || (m.order[0] != long) != (c.handedOn > 0) {
			t.Errorf("%+v: %d were handed on, and they ended as %v", c, m.handedOn, m.order)
		}
	}
}

func TestALongTaskIsHandedOnOnceFromAPausedDevice(t *testing.T) {
	m, long := longSim(t, 1024, 1, 1)
	first := m.where[long].ID
	m.Pause(first)
	m.Long(long)
	m.finish()
	if o := m.outcomes[long]; m.handedOn != 1 || o.State != Done || o.Device == first || o.Tries != 1 {
		t.Errorf("it was handed on %d times from %s, and ended as %+v", m.handedOn, first, o)
	}
}

func TestOneOfTwoLongTasksMovesToAnIdleDevice(t *testing.T) {
	m, long := longSim(t, 1024, 1)
	m.add(Job{ID: 2, Name: "other", Kind: "other", Tasks: 1, Priority: 1, Allows: only("d0")})
	m.runUntil(2 * time.Second)
	m.Long(task.ID{Job: 2})
	m.plugIn("d1", 1, gib)
	m.finish()
	if o := m.outcomes[long]; m.handedOn != 1 || o.Device != "d1" {
		t.Errorf("%d were handed on, and it ended as %+v", m.handedOn, o)
	}
}

func TestALongTaskIsChargedAsItGoesAndOnlyOnce(t *testing.T) {
	m, long := longSim(t, 1024, 1)
	j := m.jobs[long.Job]
	for _, c := range []struct{ reported, charged time.Duration }{{time.Minute, time.Minute}, {0, time.Minute}, {time.Hour / 2, time.Hour / 2}} {
		m.Used(long, c.reported)
		if own, owners := duration(j.account.used), duration(j.owner.account.used); (own-c.charged).Abs() > time.Millisecond || own != owners {
			t.Errorf("after %v the job has been charged %v, and its owner %v", c.reported, own, owners)
		}
	}
	m.finish()
	if charged := duration(j.account.used); (charged - time.Hour).Abs() > time.Second {
		t.Errorf("an hour was charged as %v", charged)
	}
}

func TestSlowTasksLeaveLanesForANewJob(t *testing.T) {
	m := newSim(t, 1)
	m.cost = func(task.ID) time.Duration { return time.Hour }
	m.add(Job{ID: 1, Tasks: 40})
	m.runUntil(20*time.Hour + time.Minute)
	c := m.cards["d0"]
	if len(c.queue) != c.Lanes-keptLanes {
		t.Fatalf("the device has %d tasks, for %d lanes", len(c.queue), c.Lanes)
	}
	m.add(Job{ID: 2, Tasks: 1})
	m.runUntil(20*time.Hour + 2*time.Minute)
	if at := slices.Index(c.queue, task.ID{Job: 2}); at < 0 || at >= c.Lanes {
		t.Errorf("the new job has no lane: %v", c.queue)
	}
	m.finish()
	m.expect(Counts{Done: 41})
}

func TestLongSuspectsDoNotDisplaceEachOther(t *testing.T) {
	m, _ := longSim(t, 1024, 1)
	m.add(Job{ID: 2, Tasks: 1})
	m.runUntil(2 * time.Second)
	m.Long(task.ID{Job: 2})
	m.lose(m.cards["d0"], Loss{Cause: task.Killed, Err: errCrash})
	m.runUntil(3 * time.Second)
	if m.handedOn > 0 {
		t.Fatalf("%d were handed on", m.handedOn)
	}
	m.finish()
	m.expect(Counts{Done: 2})
}
