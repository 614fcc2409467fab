package scheduler

// TooSmall says why the device could never hold a task, or is nil.
func (d Device) TooSmall(need Need) error {
	t := &entry{job: new(job)}
	t.setNeed(need)
	return (&device{Device: d}).objection(t)
}
