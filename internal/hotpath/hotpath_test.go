package hotpath

import (
	"slices"
	"testing"
)

func TestExtendClearsAnElementThatIsUsedAgain(t *testing.T) {
	s := []int{1, 2}[:1]
	if next := Extend(&s); *next != 0 || len(s) != 2 || next != &s[1] {
		t.Errorf("got %v", s)
	}
}

func TestApartCopiesWithACacheLineToSpare(t *testing.T) {
	s := []uint64{1, 2, 3}
	if got := Apart(s); !slices.Equal(got, s) || &got[0] == &s[0] || (cap(got)-len(got))*8 < cacheLine {
		t.Errorf("got %v with capacity %d", got, cap(got))
	}
}
