package source

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxConditionSteps bounds the work on one #if. It also ends macros that name themselves.
const maxConditionSteps = 1000

var (
	conditionToken = regexp.MustCompile(`[\w$]+|&&|\|\||<<|>>|[<>=!]=|\S`)
	signedInteger  = regexp.MustCompile(`^(\d+|0[xX][[:xdigit:]]+)[lL]*$`)

	precedence = map[string]int{
		"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6, "<": 7, ">": 7, "<=": 7, ">=": 7,
		"+": 8, "-": 8, "*": 9, "/": 9, "%": 9,
	}
)

// test says when the condition of a branch holds. What it cannot work out is a new unknown.
func (p *preprocessor) test(line cLine) formula {
	switch line.directive {
	case "else":
		return always
	case "ifdef":
		return p.isDefined(firstWord(line.rest))
	case "ifndef":
		return p.unless(always, p.isDefined(firstWord(line.rest)))
	case "if", "elif":
		c := condition{preprocessor: p, otherwise: p.unknown()}
		if tokens := conditionToken.FindAllString(line.rest, maxConditionSteps); !p.gaveUp() {
			return c.holds(nil, tokens, p.reached)
		}
	}
	return p.unknown()
}

// condition is the evaluation of one #if.
type condition struct {
	*preprocessor
	otherwise formula
	steps     int
}

// holds replaces the macros in todo, trying each alternative, and says in which of the builds
// in when the whole is true.
func (c *condition) holds(done, todo []string, when formula) formula {
	c.steps++
	if when == never || c.steps+len(done)+len(todo) > maxConditionSteps {
		return c.and(when, c.otherwise)
	}
	next := slices.IndexFunc(todo, isIdentifier)
	if next < 0 {
		return c.and(when, c.value(slices.Concat(done, todo)))
	}
	name := todo[next]
	done = slices.Concat(done, todo[:next])
	todo = todo[next+1:]
	if name == "defined" {
		return c.holdsAfterDefined(done, todo, when)
	}
	result := never
	for _, a := range c.lookup(name) {
		body := conditionToken.FindAllString(a.body, maxConditionSteps)
		if !a.defined {
			body = []string{"0"}
		}
		if a.opaque {
			result = c.or(result, c.and(c.and(when, a.when), c.otherwise))
		} else {
			result = c.or(result, c.holds(done, slices.Concat(body, todo), c.and(when, a.when)))
		}
	}
	return result
}

func (c *condition) holdsAfterDefined(done, todo []string, when formula) formula {
	if len(todo) >= 3 && todo[0] == "(" && todo[2] == ")" {
		todo = slices.Concat(todo[1:2], todo[3:])
	}
	if len(todo) == 0 {
		return c.and(when, c.otherwise)
	}
	defined := c.isDefined(todo[0])
	ifSo := c.holds(slices.Concat(done, []string{"1"}), todo[1:], c.and(when, defined))
	ifNot := c.holds(slices.Concat(done, []string{"0"}), todo[1:], c.unless(when, defined))
	return c.or(ifSo, ifNot)
}

func (c *condition) value(tokens []string) formula {
	a := arithmetic{tokens: tokens}
	switch n := a.binary(1); {
	case a.failed || len(a.tokens) > 0:
		return c.otherwise
	case n == 0:
		return never
	}
	return always
}

// arithmetic evaluates signed integers. It fails on the rest: unsigned numbers, characters, shifts and ?:.
type arithmetic struct {
	tokens []string
	failed bool
}

func (a *arithmetic) take() string {
	if len(a.tokens) == 0 {
		return ""
	}
	token := a.tokens[0]
	a.tokens = a.tokens[1:]
	return token
}

func (a *arithmetic) binary(least int) int64 {
	left := a.unary()
	for len(a.tokens) > 0 && precedence[a.tokens[0]] >= least {
		operator := a.take()
		left = a.apply(operator, left, a.binary(precedence[operator]+1))
	}
	return left
}

func (a *arithmetic) unary() int64 {
	token := a.take()
	switch token {
	case "!":
		return truth(a.unary() == 0)
	case "-":
		return -a.unary()
	case "~":
		return ^a.unary()
	case "(":
		n := a.binary(1)
		if a.take() != ")" {
			a.failed = true
		}
		return n
	}
	n, err := strconv.ParseInt(strings.TrimRight(token, "lL"), 0, 64)
	if err != nil || !signedInteger.MatchString(token) {
		a.failed = true
	}
	return n
}

func (a *arithmetic) apply(operator string, x, y int64) int64 {
	switch operator {
	case "||":
		return truth(x != 0 || y != 0)
	case "&&":
		return truth(x != 0 && y != 0)
	case "|":
		return x | y
	case "^":
		return x ^ y
	case "&":
		return x & y
	case "==":
		return truth(x == y)
	case "!=":
		return truth(x != y)
	case "<":
		return truth(x < y)
	case ">":
		return truth(x > y)
	case "<=":
		return truth(x <= y)
	case ">=":
		return truth(x >= y)
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	}
	switch {
	case y == 0:
		a.failed = true
		return 0
	case operator == "/":
		return x / y
	}
	return x % y
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
