package engine

// HoldPreparing keeps tasks from being prepared. release returns when the loop has taken their answers.
func (e *Engine) HoldPreparing() (release func()) {
	for range cap(e.preparers) {
		e.preparers <- struct{}{}
	}
	return func() {
		var answers []chan struct{}
		e.call(func() {
			for _, s := range e.stages {
				answers = append(answers, s.answered)
			}
		})
		for range cap(e.preparers) {
			<-e.preparers
		}
		for _, answered := range answers {
			<-answered
		}
		e.Ping()
	}
}
