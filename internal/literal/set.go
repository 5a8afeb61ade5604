// Package literal searches text for many fixed strings at once.
//
// It does not look at every byte. Any occurrence of a literal of n bytes covers
// one of the 4-byte grams that start at every (n-3)th position, so the search
// probes only those against a bit set, and compares whole literals on a hit.
package literal

import (
	"encoding/binary"
	"strings"
)

// MinLength is the shortest literal that a Set takes.
const MinLength = gramSize

const (
	gramSize  = 4
	maxStride = 8
	hashBits  = 17
)

// Set is an immutable set of literals.
type Set struct {
	literals []string
	stride   int
	present  [1 << hashBits / 8]byte
	anchors  map[uint32][]anchor
}

// anchor says that a gram occurs at offset in a literal.
type anchor struct{ literal, offset int }

// NewSet indexes literals, each of at least [MinLength] bytes.
func NewSet(literals []string) *Set {
	s := &Set{literals: literals, stride: maxStride, anchors: map[uint32][]anchor{}}
	for _, l := range literals {
		s.stride = min(s.stride, len(l)-gramSize+1)
	}
	for i, l := range literals {
		from := rarestWindow(l, s.stride)
		for offset := from; offset < from+s.stride; offset++ {
			gram := binary.LittleEndian.Uint32([]byte(l[offset : offset+gramSize]))
			h := hash(gram)
			s.present[h/8] |= 1 << (h % 8)
			s.anchors[gram] = append(s.anchors[gram], anchor{i, offset})
		}
	}
	return s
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
	for i := s.probe(b, 0); i >= 0; i = s.probe(b, i+s.stride) {
		for _, a := range s.anchors[binary.LittleEndian.Uint32(b[i:])] {
			l, start := s.literals[a.literal], i-a.offset
			if start >= 0 && start+len(l) <= len(b) && string(b[start:start+len(l)]) == l && !visit(a.literal) {
				return
			}
		}
	}
}

// probe returns the next sampled position whose gram may be indexed, or -1.
func (s *Set) probe(b []byte, i int) int {
	for stride := s.stride; i+gramSize <= len(b); i += stride {
		if h := hash(binary.LittleEndian.Uint32(b[i : i+gramSize])); s.present[h/8]&(1<<(h%8)) != 0 {
			return i
		}
	}
	return -1
}

// commonText stands for what most log lines contain. It only steers the choice
// of grams, and so the speed.
const commonText = `{"level":"info","ts":"msg":"message":"time":"error":"logger":"caller":"controller":"controllerGroup":` +
	`"controllerKind":"namespace":"name":"reconcileID":"request":"duration":"status":"source":"object":"resource":"response":` +
	` Starting Started Finished syncing Reconciling reconciled successfully Successfully failed to Failed to error: Error ` +
	`authentication authorization certificate connection container operation operator service server client context update ` +
	`Updated created deleted completed timeout token Token secret Secret the server is not for the with from leader lease cache ` +
	`kubernetes slurmctld slurm_ _rpc_ version condition waiting for http https:// info warning debug time= level= msg=`

// rarestWindow returns where in l the n consecutive grams start that are least common.
func rarestWindow(l string, n int) int {
	best, bestCost := 0, -1
	for from := 0; from+n+gramSize-1 <= len(l); from++ {
		cost := 0
		for i := from; i < from+n; i++ {
			cost += strings.Count(commonText, l[i:i+gramSize])
		}
		if bestCost < 0 || cost < bestCost {
			best, bestCost = from, cost
		}
		if cost == 0 {
			break
		}
	}
	return best
}
