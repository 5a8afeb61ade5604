package guard

import "time"

// Backoff holds a step back for 1 s after a failure, doubling with each in a row.
// The zero value holds nothing.
type Backoff struct {
	Failures int
	// Until is the time before which nothing may be written.
	Until time.Time
}

// Fail counts a failure at the given time. The hold is no longer than limit.
func (b *Backoff) Fail(at time.Time, limit time.Duration) {
	b.Hold(at.Add(min(time.Second<<min(b.Failures, 10), limit)))
	b.Failures++
}

// Hold extends the hold, and never shortens it.
func (b *Backoff) Hold(until time.Time) {
	if until.After(b.Until) {
		b.Until = until
	}
}

// Holds reports whether it is too early to write.
func (b *Backoff) Holds(now time.Time) bool { return now.Before(b.Until) }
