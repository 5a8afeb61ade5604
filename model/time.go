package model

import "time"

// Time is a moment in a report: whole seconds in UTC. The zero Time stands for
// an unknown or open moment, and is null in JSON.
type Time struct{ time.Time }

// At converts t to a report time.
func At(t time.Time) Time {
	if t.IsZero() {
		return Time{}
	}
	return Time{t.UTC().Truncate(time.Second)}
}

// String returns RFC 3339, or "unknown".
func (t Time) String() string {
	if t.IsZero() {
		return "unknown"
	}
	return t.UTC().Format(time.RFC3339)
}

// MarshalJSON writes RFC 3339, or null.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return append(t.UTC().AppendFormat([]byte{'"'}, time.RFC3339), '"'), nil
}

// Span is a stretch of time. A zero To means that it has not ended.
type Span struct {
	From Time `json:"from"`
	To   Time `json:"to"`
}

// Overlaps reports whether the spans share a moment. A zero bound is no bound.
func (s Span) Overlaps(o Span) bool {
	return (s.To.IsZero() || !s.To.Before(o.From.Time)) && (o.To.IsZero() || !o.To.Before(s.From.Time))
}
