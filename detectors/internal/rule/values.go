package rule

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"time"

	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// maxDuration keeps sums of times and delays from overflowing.
const maxDuration = 20 * 365 * 24 * time.Hour

// times fills in the event's typed captures, and reports whether those that
// its kind needs were readable.
func (m *Matcher) times(r *Rule, e *model.Event) bool {
	c := &m.captured
	if c[captureDelay] == nil && c[captureTook] == nil && c[captureDue] == nil && c[captureExpires] == nil && c[captureFrom] == nil && c[captureTo] == nil {
		return e.Kind != model.EventTimer && e.Kind != model.EventLate
	}
	delay, hasDelay := duration(c[captureDelay], r.Unit)
	e.Took, _ = duration(c[captureTook], r.Unit)
	e.Delay, e.Expires = delay, m.moment(c[captureExpires])
	e.From, e.To = m.moment(c[captureFrom]), m.moment(c[captureTo])
	// A rule that captures one end of a gap alone means the line's own time for the other.
	if r.Join.Gap > 0 && r.Join.Stage == 0 && e.From.IsZero() != e.To.IsZero() {
		known := cmp.Or(e.From, e.To)
		e.From, e.To = cmp.Or(e.From, m.recordTime(known)), cmp.Or(e.To, m.recordTime(known))
	}
	due := m.moment(c[captureDue])
	if !due.IsZero() && !e.Time.IsZero() && !hasDelay {
		e.Delay, hasDelay = due.Sub(m.recordTime(due)), true
	}
	switch {
	case e.Kind == model.EventLate:
		e.From, e.Delay = e.Time.Add(e.Delay), 0
		return hasDelay
	case e.Kind == model.EventTimer && hasDelay && e.Delay <= 0:
		e.Kind, e.Delay = model.EventNoTimer, 0 // as controller-runtime takes it
	}
	return hasDelay && e.Delay.Abs() < maxDuration || e.Kind != model.EventTimer
}

// recordTime returns the record's time for comparing with one that it mentions,
// whose year is better than a guess.
func (m *Matcher) recordTime(mentioned time.Time) time.Time {
	t := m.rec.Time
	if !m.rec.YearAssumed {
		return t
	}
	years := math.Round(mentioned.Sub(t).Hours() / 24 / 365)
	return t.AddDate(int(years), 0, 0)
}

func (m *Matcher) moment(b []byte) time.Time {
	var s stamp.Stamp
	if b == nil || s.Parse(bytes.Trim(b, `"`)) == 0 || !s.HasYear {
		return time.Time{}
	}
	return s.Time(0, time.UTC)
}

// duration reads Go's notation, or a number of units, by default nanoseconds.
// Words may follow it.
func duration(b []byte, unit time.Duration) (time.Duration, bool) {
	if i := bytes.IndexByte(b, ' '); i >= 0 {
		if bytes.HasPrefix(b[i:], []byte(" hours")) {
			unit = time.Hour
		}
		b = b[:i]
	}
	if len(b) == 0 {
		return 0, false
	}
	if last := b[len(b)-1]; last > '9' {
		d, err := time.ParseDuration(string(b))
		return d, err == nil && d.Abs() < maxDuration
	}
	n, err := number(b)
	n *= float64(cmp.Or(unit, time.Nanosecond))
	if err != nil || math.Abs(n) > float64(maxDuration) {
		return 0, false
	}
	return time.Duration(n), true
}

// number is [strconv.ParseFloat], with a short cut for the whole numbers that
// timers mostly are. b is not empty.
func number(b []byte) (float64, error) {
	const exactDigits = 15
	var n int64
	for i, c := range b {
		if c-'0' > 9 || i == exactDigits {
			return strconv.ParseFloat(string(b), 64)
		}
		n = 10*n + int64(c-'0')
	}
	return float64(n), nil
}
