package source

// MaySpell returns a test of whether a name could stand in the preprocessed source. more is text
// that macros may bring in. It errs towards yes.
func (s Source) MaySpell(more string) func(name string) bool {
	found := vocabulary{}
	add := func(code string) {
		for _, word := range words(code) {
			found[word] = true
		}
	}
	add(more)
	for text := s.Text; text != ""; {
		length, code, _ := logicalLine(text)
		add(code)
		if disputed.MatchString(code) { // what looks like a comment may be none
			add(text[:length])
		}
		text = text[length:]
	}
	return func(name string) bool { return found.spells(name) }
}
