package plan

import (
	"cmp"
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

func TestNaturalOrderOfPaddedNumbers(t *testing.T) {
	names := []string{"f", "f00", "f01", "f1", "f1a", "f02", "f2", "f009", "f010", "f10", "f19", "f20", "f100", "fa"}
	for i, a := range names {
		for j, b := range names {
			if got := naturalOrder(a, b); got != cmp.Compare(i, j) {
				t.Errorf("%s against %s gives %d", a, b, got)
			}
		}
	}
}
