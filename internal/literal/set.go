// Package literal searches text for many fixed strings at once.
//
// It does not look at every byte. Any occurrence of a literal of n bytes covers
// one of the 4-byte grams that start at every (n-3)th position, so the search
// probes only those against a bit set, and compares whole literals on a hit.
package literal

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// MinLength is the shortest literal that a Set takes.
const MinLength = gramSize

const (
	gramSize  = 4
	maxStride = 8
	hashBits  = 17
	buckets   = 1 << hashBits / 64
)

// Set is an immutable set of literals.
type Set struct {
	literals []string
	stride   int
	// present has a bit for the hash of each anchor's gram. It fits the fastest cache.
	present [buckets]uint64
	// anchors are sorted by hash. Those whose hash/64 is w start at first[w].
	anchors []anchor
	first   [buckets + 1]int32
}

// anchor says that a gram occurs at offset in a literal.
type anchor struct {
	gram            uint32
	literal, offset int32
}

// NewSet indexes literals, each of at least [MinLength] bytes.
func NewSet(literals []string) *Set { return NewSetFor(literals, nil) }

// NewSetFor is [NewSet] for text that is like sample. The set finds the same
// in any text, but is faster in such text, as it looks for grams that are rare there.
func NewSetFor(literals []string, sample []byte) *Set {
	s := &Set{literals: literals, stride: maxStride}
	for _, l := range literals {
		s.stride = min(s.stride, len(l)-gramSize+1)
	}
	common := new(rarity)
	common.count([]byte(commonText))
	common.count(sample)
	for i, l := range literals {
		text := []byte(l)
		from := common.window(text, s.stride)
		for offset := from; offset < from+s.stride; offset++ {
			s.anchors = append(s.anchors, anchor{gramAt(text, offset), int32(i), int32(offset)})
		}
	}
	slices.SortFunc(s.anchors, func(a, b anchor) int { return cmp.Compare(hash(a.gram), hash(b.gram)) })
	for _, a := range s.anchors {
		h := hash(a.gram)
		s.present[h/64] |= 1 << (h % 64)
		s.first[h/64+1]++
	}
	for w := range buckets {
		s.first[w+1] += s.first[w]
	}
	return s
}

func gramAt(b []byte, i int) uint32 {
	return binary.LittleEndian.Uint32(b[i : i+gramSize : i+gramSize])
}

func hash(gram uint32) uint32 { return gram * 0x9E3779B1 >> (32 - hashBits) }

// Contains reports whether any literal occurs in b.
func (s *Set) Contains(b []byte) bool {
	found := false
	s.Each(b, func(int) bool {
		found = true
		return false
	})
	return found
}

// Each calls visit with the index of the literal at each occurrence in b,
// until it returns false.
func (s *Set) Each(b []byte, visit func(literal int) bool) {
	for from := 0; from+gramSize <= len(b); from += 64 * s.stride {
		for hits := s.probe(b[from:min(len(b), from+63*s.stride+gramSize)]); hits != 0; hits &= hits - 1 {
			i := from + bits.TrailingZeros64(hits)*s.stride
			gram := gramAt(b, i)
			w := hash(gram) / 64
			for _, a := range s.anchors[s.first[w]:s.first[w+1]] {
				if a.gram != gram {
					continue
				}
				l, start := s.literals[a.literal], i-int(a.offset)
				if start >= 0 && start+len(l) <= len(b) && b[start] == l[0] && string(b[start:start+len(l)]) == l && !visit(int(a.literal)) {
					return
				}
			}
		}
	}
}

// probe samples b, and sets bit n if the nth gram may be indexed. It takes at
// most 64 samples. Its loop is most of the time spent on a log, so it has no
// branch on the text, and stays out of line to keep its registers.
//
//go:noinline
func (s *Set) probe(b []byte) (hits uint64) {
	// A window of fixed size, and offsets masked to fit it, need no bounds checks.
	type window = [32 + gramSize]byte
	at := func(w *window, i int) uint64 { return s.bit(binary.LittleEndian.Uint32(w[i&31 : i&31+gramSize])) }
	stride, i, n := s.stride, 0, 0
	for ; i+len(window{}) <= len(b); i, n = i+4*stride, n+4 {
		w := (*window)(b[i : i+len(window{})])
		hits |= (at(w, 0) + at(w, stride)*2 + (at(w, 2*stride)+at(w, 3*stride)*2)*4) << (n & 63)
	}
	for ; i+gramSize <= len(b); i, n = i+stride, n+1 {
		hits |= s.bit(gramAt(b, i)) << (n & 63)
	}
	return hits
}

func (s *Set) bit(gram uint32) uint64 {
	h := hash(gram)
	return s.present[h/64] >> (h % 64) & 1
}
