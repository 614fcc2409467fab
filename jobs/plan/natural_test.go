package plan

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
)

func TestNaturalOrderInParallel(t *testing.T) {
	var want []string
	for i := range 5 * leastShare {
		want = append(want, fmt.Sprintf("run%d/f%d.npy", i/150, i%150))
	}
	got := slices.Clone(want)
	rand.New(rand.NewSource(1)).Shuffle(len(got), func(i, j int) { got[i], got[j] = got[j], got[i] })
	sortOn(4, got, naturalOrder)
	if !slices.Equal(got, want) {
		t.Errorf("sorted as %v…", got[:20])
	}
}
