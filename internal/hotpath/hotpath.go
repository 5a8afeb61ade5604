// Package hotpath lays out memory for the loops that every line of a log goes through.
package hotpath

// cacheLine is the widest in common use.
const cacheLine = 128

// Extend adds one zero element to s, for the caller to fill in where it lies.
// Appending a struct builds it on the stack and then copies it, and the processor
// stalls on reading back whole what was just written field by field.
func Extend[T any](s *[]T) *T {
	var zero T
	*s = append(*s, zero)
	return &(*s)[len(*s)-1]
}

// Pad keeps a struct's cache lines to itself, if it is the last field. Small
// values that are made together lie together, and workers that each write to
// their own would slow each other down.
type Pad struct{ _ [cacheLine]byte }

// Apart returns a copy of s whose cache lines are its own; see [Pad].
func Apart[S ~[]uint64](s S) S {
	const words = cacheLine / 8
	return append(make(S, words, len(s)+2*words), s...)[words:]
}
