package detectors

import (
	"hash/maphash"

	"tokenwatch/detectors/internal/fold"
)

// identities counts the held events under several hashed keys.
type identities map[uint64]int32

var identitySeed = maphash.MakeSeed()

// identity is a line, or with Writer one stream's copies of it, or with Order one delivery.
type identity struct {
	Track  fold.Track
	Kind   fold.Kind
	At     fold.Instant
	Hash   uint64
	Writer writer
	Order  int64
	Exact  bool
}

func (e *entry) line(key fold.Track) identity {
	return identity{Track: key, Kind: e.Kind, At: e.At, Hash: e.Hash}
}

// exact identifies a delivery. A reconcile's id makes a line unique, whoever delivers it.
func (e *entry) exact(key fold.Track) uint64 {
	id := e.line(key)
	id.Exact = true
	if e.Pass == 0 || !e.Kind.Reconcile() {
		id.Writer, id.Order = e.writer, e.Order
	}
	return maphash.Comparable(identitySeed, id)
}

// add counts e, and reports whether it is an echo: the same line counts as
// often as it stands in the stream that has it most.
func (known identities) add(key fold.Track, e *entry) (echo bool) {
	known[e.exact(key)]++
	if !e.Kind.Logged() || e.Pass != 0 && e.Kind.Reconcile() {
		return false
	}
	id := e.line(key)
	counted := maphash.Comparable(identitySeed, id)
	id.Writer, id.Order = e.writer, 1
	own := maphash.Comparable(identitySeed, id)
	known[own]++
	if known[own] <= known[counted] {
		return true
	}
	known[counted]++
	return false
}
