package plan

import (
	"clbatch/internal/task"
	"clbatch/jobs"
)

func (s *Sweep) NewTask(i int) *jobs.Task { return s.newTask(i) }

func (s *Sweep) Key(t *jobs.Task) task.Key { return s.resolver(t).key() }

func (s *Sweep) First() *Sweep { return s.plan.Sweeps[0] }
