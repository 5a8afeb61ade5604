//go:build e2e

package operator

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
)

// Schedule says whether the operator's cache is stale just after a Token's nth
// refresh, counted from 1. A stale cache loses the requeue, unless the Token's
// status already lags or its JWT had expired.
type Schedule func(token string, n int) bool

// Always loses every requeue that can be lost.
func Always(string, int) bool { return true }

// Never loses none.
func Never(string, int) bool { return false }

// Seeded picks about the given share of refreshes. The choice depends only on
// the seed, the Token's name and n, so it is the same in every run.
func Seeded(seed int, share float64) Schedule {
	return func(token string, n int) bool {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %d", seed, token, n))
		return float64(binary.BigEndian.Uint32(sum[:])) < share*(math.MaxUint32+1)
	}
}
