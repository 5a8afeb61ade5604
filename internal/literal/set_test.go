package literal

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSetAgreesWithNaiveSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Few letters make for overlaps and shared grams.
		letters := rapid.RuneFrom([]rune("toke "))
		shortest := rapid.IntRange(MinLength, 14).Draw(t, "shortest")
		literals := rapid.SliceOfN(rapid.StringOfN(letters, shortest, 24, -1), 1, 6).Draw(t, "literals")
		pieces := rapid.OneOf(rapid.SampledFrom(literals), rapid.StringOfN(letters, 0, 12, -1))
		text := strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), "")

		got, want := make([]int, len(literals)), make([]int, len(literals))
		for i, l := range literals {
			for from := range text {
				if strings.HasPrefix(text[from:], l) {
					want[i]++
				}
			}
		}
		set := NewSet(literals)
		set.Each([]byte(text), func(i int) bool {
			got[i]++
			return true
		})
		if !slices.Equal(got, want) {
			t.Fatalf("occurrences: got %v, want %v", got, want)
		}
		if got := set.Contains([]byte(text)); got != (slices.Max(want) > 0) {
			t.Fatalf("Contains is %v with occurrences %v", got, want)
		}
	})
}

func TestEachStopsWhenTold(t *testing.T) {
	visits := 0
	NewSet([]string{"token"}).Each([]byte("token token"), func(int) bool {
		visits++
		return false
	})
	if visits != 1 {
		t.Errorf("%d visits, want 1", visits)
	}
}

func TestEmptySetFindsNothing(t *testing.T) {
	if NewSet(nil).Contains([]byte("token expired")) {
		t.Error("found a literal")
	}
}
