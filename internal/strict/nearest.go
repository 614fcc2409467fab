package strict

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns `; did you mean "x"?` for the known name that is most like name, or "" if none is close.
func Nearest(name string, known []string) string {
	const longest = 100 // the distance costs the product of the lengths
	if len(name) > longest {
		return ""
	}
	name = strings.ToLower(name)
	best, least := "", min(len(name), max(2, len(name)/3)+1)
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(name, lower)
		if min(len(name), len(lower)) >= 3 && (strings.HasPrefix(name, lower) || strings.HasPrefix(lower, name)) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
