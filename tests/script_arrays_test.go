package tests

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	kit "clbatch/internal/testkit"
)

// arrayType is what scripts can do with arrays of one element type.
type arrayType interface {
	save(s *script, name, typeAndShape string, words []string)
	holds(s *script, name string, words []string)
	encode(s *script, word string) []byte
}

var arrayTypes = map[string]arrayType{
	"i8": arrayOf[int8]{}, "i16": arrayOf[int16]{}, "i32": arrayOf[int32]{}, "i64": arrayOf[int64]{},
	"u8": arrayOf[uint8]{}, "u16": arrayOf[uint16]{}, "u32": arrayOf[uint32]{}, "u64": arrayOf[uint64]{},
	"f32": arrayOf[float32]{}, "f64": arrayOf[float64]{},
}

// arrayType takes f32, or f32[2,3].
func (s *script) arrayType(text string) arrayType {
	name, _, _ := strings.Cut(text, "[")
	if arrayTypes[name] == nil {
		s.ts.Fatalf("no type %q", name)
	}
	return arrayTypes[name]
}

type arrayOf[T kit.Number] struct{}

func (arrayOf[T]) save(s *script, name, typeAndShape string, words []string) {
	var shape []int64
	if _, axes, found := strings.Cut(typeAndShape, "["); found {
		shape = numbers[int64](s, strings.TrimSuffix(axes, "]"), ",")
	}
	kit.Save(s.Project, name, values[T](s, words), shape...)
}

func (arrayOf[T]) holds(s *script, name string, words []string) {
	kit.Holds(s.Project, name, values[T](s, words)...)
}

func (arrayOf[T]) encode(s *script, word string) []byte {
	data, err := binary.Append(nil, binary.LittleEndian, values[T](s, []string{word}))
	s.ts.Check(err)
	return data
}

// values expands words of the forms value, value*count, start:stop and start:stop:step.
func values[T kit.Number](s *script, words []string) (all []T) {
	for _, word := range words {
		word, count, repeated := strings.Cut(word, "*")
		n := numbers[T](s, word, ":")
		switch {
		case repeated:
			all = append(all, slices.Repeat(n, s.number(count))...)
		case len(n) == 1:
			all = append(all, n[0])
		default:
			step := append(n, 1)[2]
			for value := n[0]; value < n[1]; value += step {
				all = append(all, value)
			}
		}
	}
	return all
}

func numbers[T kit.Number](s *script, text, separator string) (all []T) {
	for word := range strings.SplitSeq(text, separator) {
		var value T
		_, err := fmt.Sscanln(word, &value)
		s.ts.Check(err)
		all = append(all, value)
	}
	return all
}
