package jobs

// Preview makes task i as it would be, before anything has run.
func (s *Sweep) Preview(i int) (*Task, error) {
	t, _, err := s.Identify(i)
	if err != nil {
		return nil, err
	}
	return t, s.Resolve(t)
}
