package source

// formula is a Boolean function of what only a compiler can tell, such as whether it defines
// cl_khr_fp16. It is a node of a binary decision diagram, so equal functions are equal numbers.
type formula int

const (
	never formula = iota
	always
)

const maxFormulaSteps = 500_000

// logic makes and combines formulas. After maxFormulaSteps it gives up, and anything is possible.
type logic struct {
	nodes    []decision // by formula
	formulas map[decision]formula
	choices  map[[3]formula]formula
	unknowns int
}

// decision is yes if an unknown is true, and no otherwise. Later unknowns are decided first.
type decision struct {
	unknown int
	yes, no formula
}

func newLogic() *logic {
	return &logic{nodes: make([]decision, 2), formulas: map[decision]formula{}, choices: map[[3]formula]formula{}}
}

// unknown returns a formula that is independent of all others.
func (l *logic) unknown() formula {
	l.unknowns++
	return l.node(decision{l.unknowns, always, never})
}

func (l *logic) and(a, b formula) formula    { return l.choose(a, b, never) }
func (l *logic) or(a, b formula) formula     { return l.choose(a, always, b) }
func (l *logic) unless(a, b formula) formula { return l.choose(b, never, a) }
func (l *logic) possible(a formula) bool     { return a != never || l.gaveUp() }
func (l *logic) gaveUp() bool                { return len(l.choices)+l.unknowns > maxFormulaSteps }

// choose is test ? yes : no.
func (l *logic) choose(test, yes, no formula) formula {
	switch {
	case test == always || yes == no:
		return yes
	case test == never || l.gaveUp():
		return no
	}
	key := [3]formula{test, yes, no}
	if known, ok := l.choices[key]; ok {
		return known
	}
	first := max(l.nodes[test].unknown, l.nodes[yes].unknown, l.nodes[no].unknown)
	t, y, n := l.split(test, first), l.split(yes, first), l.split(no, first)
	result := l.node(decision{first, l.choose(t.yes, y.yes, n.yes), l.choose(t.no, y.no, n.no)})
	l.choices[key] = result
	return result
}

func (l *logic) split(f formula, unknown int) decision {
	if l.nodes[f].unknown == unknown {
		return l.nodes[f]
	}
	return decision{unknown, f, f}
}

func (l *logic) node(d decision) formula {
	if d.yes == d.no {
		return d.yes
	}
	if _, ok := l.formulas[d]; !ok {
		l.formulas[d] = formula(len(l.nodes))
		l.nodes = append(l.nodes, d)
	}
	return l.formulas[d]
}
