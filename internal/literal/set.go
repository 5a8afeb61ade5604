// Package literal searches text for many fixed strings at once.
//
// It does not look at every byte. Any occurrence of a literal of n bytes covers
// one of the 4-byte grams that start at every (n-3)th position, so the search
// probes only those against a table. It compares whole literals if a second table knows
// the n bytes around the gram too. For each way in which a literal can lie against the
// probes, its rarest gram is indexed.
package literal

import (
	"encoding/binary"
	"math/bits"
)

// MinLength is the shortest literal that a Set takes.
const MinLength = gramSize

const (
	gramSize = 4
	// maxWindow is the bytes of a uint64.
	maxWindow = 8
	maxStride = maxWindow - gramSize + 1
	hashBits  = 17
	buckets   = 1 << 13
	// batch is how many probes are made at a time.
	batch = 64
)

// Set is an immutable set of literals.
type Set struct {
	literals [][]byte
	stride   int
	// present is 1 for each anchor's gram.
	present [1 << hashBits]uint8
	// Common words are present too, so each anchor also has a window: a part of its literal around it, as long as
	// the shortest literal or maxWindow. By a window's hash, windows has bit n set if the gram lies n bytes into it.
	windows [1 << hashBits]uint8
	// spread hashes a window, and shifts out the bytes that were loaded beyond it.
	spread uint64
	// anchors are chained by hash. A chain ends at the first anchor, which is not used.
	anchors []anchor
	chains  [buckets]int32
}

// anchor says that a gram occurs at offset in a literal.
type anchor struct {
	gram                  uint32
	literal, offset, next int32
}

// NewSet indexes literals, each of at least [MinLength] bytes. The set is faster in text
// that is like sample, which may be nil, as it looks for grams that are rare there.
func NewSet(literals []string, sample []byte) *Set {
	s := &Set{stride: maxStride, anchors: make([]anchor, 1, 1+maxStride*len(literals))}
	for _, l := range literals {
		s.literals = append(s.literals, []byte(l))
		s.stride = min(s.stride, len(l)-gramSize+1)
	}
	size := s.stride + gramSize - 1
	s.spread = 0x9E3779B97F4A7C15 << (8 * (maxWindow - size))
	common := new(rarity)
	common.count([]byte(commonText))
	common.count(sample)
	for i, text := range s.literals {
		for first := range s.stride {
			offset := common.rarest(text, first, s.stride)
			gram := gramAt(text, offset)
			chain := &s.chains[hash(gram)%buckets]
			s.anchors = append(s.anchors, anchor{gram, int32(i), int32(offset), *chain})
			s.present[hash(gram)], *chain = 1, int32(len(s.anchors)-1)

			var window [maxWindow]byte
			start := common.rarestWindow(text, offset, size)
			copy(window[:], text[start:])
			*s.window(window[:]) |= 1 << (offset - start)
		}
	}
	return s
}

func gramAt(b []byte, i int) uint32 {
	return binary.LittleEndian.Uint32(b[i : i+gramSize : i+gramSize])
}

func hash(gram uint32) uint32 { return gram * 0x9E3779B1 >> (32 - hashBits) }

func (s *Set) window(b []byte) *uint8 {
	return &s.windows[binary.LittleEndian.Uint64(b)*s.spread>>(64-hashBits)]
}

// First returns a literal that occurs in b, or nil.
func (s *Set) First(b []byte) (found []byte) {
	s.search(b, func(literal int) bool {
		found = s.literals[literal]
		return false
	})
	return found
}

// Find returns a place inside an occurrence of a literal in b, or -1. No
// occurrence ends before that place.
func (s *Set) Find(b []byte) int { return s.search(b, func(int) bool { return false }) }

// Each calls visit with the index of the literal at each occurrence in b,
// until it returns false.
func (s *Set) Each(b []byte, visit func(literal int) bool) { s.search(b, visit) }

// search returns the place at which visit stopped it, or -1.
func (s *Set) search(b []byte, visit func(literal int) bool) int {
	for from := 0; from+gramSize <= len(b); from += batch * s.stride {
		for hits := s.probe(b[from:]); hits != 0; hits &= hits - 1 {
			i := from + s.stride*bits.TrailingZeros64(hits)
			if !s.inWindow(b, i) {
				continue
			}
			gram := gramAt(b, i)
			for at := s.chains[hash(gram)%buckets]; at != 0; at = s.anchors[at].next {
				a := &s.anchors[at]
				if a.gram != gram {
					continue
				}
				l, start := s.literals[a.literal], i-int(a.offset)
				if start >= 0 && start+len(l) <= len(b) && b[start] == l[0] && string(b[start:start+len(l)]) == string(l) && !visit(int(a.literal)) {
					return i
				}
			}
		}
	}
	return -1
}

// probe has a bit for each of the first 64 probes in b, set if its gram may be indexed.
// Its loop is the largest part of the time spent on a log, so it has no branch
// that depends on the text, and stays out of line to keep its registers.
//
//go:noinline
func (s *Set) probe(b []byte) (hits uint64) {
	// Arrays, and offsets masked to fit them, need no bounds checks.
	present := &s.present
	one, two, three, half := s.stride&7, 2*s.stride&15, 3*s.stride&15, 4*s.stride&31
	four := func(b *[32]byte) uint64 {
		return uint64(present[hash(gramAt(b[:], 0))]) + 2*uint64(present[hash(gramAt(b[:], one))]) +
			4*uint64(present[hash(gramAt(b[:], two))]) + 8*uint64(present[hash(gramAt(b[:], three))])
	}
	n := 0
	for ; len(b) > 64 && n < batch; b, n = b[2*half:], n+8 {
		hits = hits>>8 | four((*[32]byte)(b))<<56 | four((*[32]byte)((*[64]byte)(b)[half:half+32]))<<60
	}
	hits >>= uint(batch - n)
	for i := 0; i+gramSize <= len(b) && n < batch; i, n = i+one, n+1 {
		hits |= uint64(present[hash(gramAt(b, i))]) << (n % batch)
	}
	return hits
}

// inWindow reports whether the gram at i may lie in an indexed window.
func (s *Set) inWindow(b []byte, i int) bool {
	const before = maxStride - 1
	if i < before || i+maxWindow > len(b) {
		return true
	}
	w := (*[before + maxWindow]byte)(b[i-before : i+maxWindow])
	return *s.window(w[4:])&1|*s.window(w[3:])&2|*s.window(w[2:])&4|*s.window(w[1:])&8|*s.window(w[:])&16 != 0
}
