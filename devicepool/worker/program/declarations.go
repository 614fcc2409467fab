package program

import (
	"regexp"
	"slices"
	"strings"
)

// declarations are the structs and typedefs that a source appears to have. OpenCL cannot list a
// struct's members, so their names are guessed from the text, without a preprocessor. The compiler
// then confirms each one and gives its layout.
type declarations struct {
	bodies  map[string][]*structBody // by tag or typedef name; an #if can give several
	aliases map[string][]string      // the words of each typedef
	axes    map[string]int           // of each typedef of an array
}

type structBody struct{ members []memberDecl }

type memberDecl struct {
	name  string
	axes  int
	words []string    // of its type
	body  *structBody // if that is written in place
}

var (
	notCode = regexp.MustCompile(`(?ms)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'|^[ \t]*#(?:\\\n|[^\n])*`)
	token   = regexp.MustCompile(`\w+|[{}()\[\];,]`)
)

func scanDeclarations(source string) declarations {
	s := scanner{
		declarations: declarations{map[string][]*structBody{}, map[string][]string{}, map[string]int{}},
		tokens:       token.FindAllString(notCode.ReplaceAllString(source, " "), -1),
	}
	for len(s.tokens) > 0 {
		s.block(0)
	}
	return s.declarations
}

type scanner struct {
	declarations
	tokens []string
}

func (s *scanner) next() string {
	if len(s.tokens) == 0 {
		return "}"
	}
	t := s.tokens[0]
	s.tokens = s.tokens[1:]
	return t
}

// skip passes over the rest of a bracket.
func (s *scanner) skip(open, shut string) {
	for depth := 1; depth > 0 && len(s.tokens) > 0; {
		switch s.next() {
		case open:
			depth++
		case shut:
			depth--
		}
	}
}

const maxStructDepth = 16

// block reads declarations up to a closing brace.
func (s *scanner) block(depth int) *structBody {
	block := &structBody{}
	var decl memberDecl
	for {
		switch t := s.next(); t {
		case "}":
			return block
		case "(":
			s.skip("(", ")")
		case "[":
			s.skip("[", "]")
			decl.axes++
		case "{":
			at := slices.IndexFunc(decl.words, func(word string) bool { return word == "struct" || word == "union" })
			// A function that returns a struct has a tag and then its own name.
			if at < 0 || len(decl.words) > at+2 || depth == maxStructDepth {
				s.skip("{", "}")
				if !slices.Contains(decl.words, "enum") {
					decl = memberDecl{}
				}
				continue
			}
			decl.body = s.block(depth + 1)
			for _, tag := range decl.words[at+1:] {
				s.bodies[tag] = append(s.bodies[tag], decl.body)
			}
			decl.words = decl.words[:at+1]
		case ",", ";":
			s.declare(block, &decl)
			decl.axes = 0
			if t == ";" {
				decl = memberDecl{}
			}
		case "__attribute__":
		default:
			decl.words = append(decl.words, t)
		}
	}
}

// declare takes the last word as the name, and leaves the type for a further name after a comma.
func (s *scanner) declare(block *structBody, decl *memberDecl) {
	if len(decl.words) == 0 {
		return
	}
	last := len(decl.words) - 1
	decl.name = decl.words[last]
	decl.words = decl.words[:last:last]
	if slices.Contains(decl.words, "typedef") {
		s.axes[decl.name] = decl.axes
	}
	switch {
	case decl.body != nil && (decl.name == "struct" || decl.name == "union"):
		block.members = append(block.members, decl.body.members...) // anonymous, so its members are ours
	case !slices.Contains(decl.words, "typedef"):
		block.members = append(block.members, *decl)
	case decl.body != nil:
		s.bodies[decl.name] = append(s.bodies[decl.name], decl.body)
	default:
		s.aliases[decl.name] = append(s.aliases[decl.name], decl.words...)
	}
}

// resolve gives words and all that typedefs make of them.
func (d declarations) resolve(words ...string) []string {
	words = slices.Clone(words)
	for i := 0; i < len(words); i++ {
		for _, word := range d.aliases[words[i]] {
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	return words
}

// typedefAxes guesses how many axes typedefs give the type that words spell.
func (d declarations) typedefAxes(words []string) (axes int) {
	for _, word := range d.resolve(words...) {
		axes += d.axes[word]
	}
	return axes
}

// members guesses the members of the type that words spell.
func (d declarations) members(words []string) (members []memberDecl) {
	for _, word := range d.resolve(words...) {
		for _, body := range d.bodies[word] {
			for _, m := range body.members {
				if !slices.ContainsFunc(members, func(other memberDecl) bool { return other.name == m.name }) {
					members = append(members, m)
				}
			}
		}
	}
	return members
}

var imageType = regexp.MustCompile(`^image[123]d_\w*t$`)

// opaque gives the image or sampler type that a name stands for, if it does.
func (d declarations) opaque(name string) string {
	for _, word := range d.resolve(strings.TrimSpace(name)) {
		if word == "sampler_t" || imageType.MatchString(word) {
			return word
		}
	}
	return ""
}
