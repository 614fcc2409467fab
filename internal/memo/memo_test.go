package memo

import "testing"

func TestAnAnswerInUseOutlastsTheOthers(t *testing.T) {
	var m Map[int, int]
	finds := 0
	for i := range 5 * generation {
		m.Get(i, func() int { return i })
		m.Get(-1, func() int { finds++; return 0 })
	}
	if kept := len(m.recent) + len(m.older); finds != 1 || kept > 2*generation {
		t.Errorf("it was found %d times, and %d answers are kept", finds, kept)
	}
}
