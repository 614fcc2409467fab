package source

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// paste stands for the ## operator among words.
const paste = "##"

func isWordRune(c rune) bool {
	return c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func isIdentifier(token string) bool {
	return isWordRune(rune(token[0])) && !unicode.IsDigit(rune(token[0]))
}

func firstWord(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, isWordRune))]
}

// words lists the names and numbers in code, also those in strings, which _Pragma reads.
func words(code string) []string {
	list := strings.FieldsFunc(code, func(c rune) bool { return !isWordRune(c) })
	if strings.Contains(code, paste) || strings.Contains(code, "%:%:") || strings.Contains(code, "??=") {
		list = append(list, paste)
	}
	return list
}

// vocabulary is the words that some code is made of.
type vocabulary map[string]bool

// spells reports whether one of the wanted words is there, or could be pasted together.
func (v vocabulary) spells(wanted ...string) bool {
	return slices.ContainsFunc(wanted, func(word string) bool { return v[word] || v[paste] && v.joins(word) })
}

func (v vocabulary) joins(word string) bool {
	ends := []int{0} // of the beginnings of word that can be made
	for end := 1; end <= len(word); end++ {
		if slices.ContainsFunc(ends, func(start int) bool { return v[word[start:end]] }) {
			ends = append(ends, end)
		}
	}
	return ends[len(ends)-1] == len(word)
}

// macroWords has the words in all the definitions of each macro.
type macroWords map[string][]string

// add takes what follows a #define.
func (m macroWords) add(definition string) {
	name := firstWord(definition)
	m[name] = append(m[name], words(definition[len(name):])...)
}

// reach returns all the words that replacing macros could bring in, and how much work it was to find them.
func (m macroWords) reach(start []string) (reached vocabulary, work int) {
	reached = vocabulary{}
	for todo := slices.Clone(start); len(todo) > 0; {
		for ; len(todo) > 0; todo = todo[1:] {
			work++
			if word := todo[0]; !reached[word] {
				reached[word] = true
				todo = append(todo, m[word]...)
			}
		}
		if reached[paste] {
			work += len(m)
			todo = slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(name string) bool { return reached[name] || !reached.joins(name) })
		}
	}
	return reached, work
}
