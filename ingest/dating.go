package ingest

import (
	"cmp"
	"time"

	"tokenwatch/ingest/internal/frame"
	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// collectorSlack is how far a collector's time may be from a line's own, and still show its zone.
const collectorSlack = 10 * time.Second

// calendar completes the stamps that lack a year or a zone.
type calendar struct {
	// These are as in [Options].
	zone   *time.Location
	stated bool
	shown  func(offset time.Duration)
	year   int
	timeContext
	// elsewhere, if set, gives a time from beyond the lines at hand, or zero.
	neighbour func() time.Time
	// judged, unless zero, is a collector's time whose last line has already shown all that it can of the zone.
	zoneCheckedAt time.Time
	// sampled means that the first lines have been looked through, so that
	// the years of stamps that have none can be settled.
	sampled bool
	// latest is the last stamp that had a year. In a busy log, the next is mostly the same.
	latest     stamp.Stamp
	latestTime time.Time
	// orders, while lines are looked through, gathers their dates in digits alone.
	orders *stamp.Orders
}

// timeContext is what neighbouring lines have shown of the time.
type timeContext struct {
	// near is the time of a neighbouring line whose year is known, or zero.
	near time.Time
	// offset is that of the latest stamp with a zone, and local means that
	// stamps without one have been seen to share it.
	offset time.Duration
	local  bool
	// collector is the zone that a collector's times last showed.
	collector shownZone
	// previous is the time of the latest stamp with no zone, and backward means that those run from new to old.
	previous time.Time
	backward bool
	yearless yearless
	// order is that of dates such as 02/03/25.
	order stamp.Order
}

// shownZone is the zone of one stream.
type shownZone struct {
	stream string
	offset time.Duration
	known  bool
}

// yearless has the times of the stamps whose year nothing shows.
type yearless struct {
	stamp.Period
	first, last time.Time
	settled     bool
}

// setZone changes the zone of the stamps to come.
func (c *calendar) setZone(zone *time.Location, stated bool) {
	if zone != c.zone {
		c.latest = stamp.Stamp{}
	}
	c.zone, c.stated = zone, stated
}

// date sets rec's time from its own stamp and its wrapper's; either may be absent.
func (c *calendar) date(rec *model.Record, own *stamp.Stamp, outer time.Time) {
	rec.Time = outer
	if own == nil {
		return
	}
	if own.Unordered() {
		if c.orders != nil && outer.IsZero() {
			c.orders.Add(own)
		}
		own.Settle(c.order, cmp.Or(outer, c.near, time.Now()))
	}
	rec.YearAssumed, rec.ZoneAssumed = !own.HasYear, !own.HasZone && !c.stated
	if own.HasZone {
		rec.Time, c.offset = c.resolve(own, outer), own.Offset()
		return
	}
	if t, ok := c.fromCollector(own, rec.Stream, outer); ok {
		rec.Time, rec.YearAssumed, rec.ZoneAssumed = t, false, false
		c.near, c.previous = t, t
		return
	}
	neighbour := c.near
	rec.Time = c.resolve(own, outer)
	switch zone := c.zone; {
	case c.collector.known && c.collector.stream == rec.Stream && !outer.IsZero():
		// The collector was late with this line, but has shown the zone before.
		rec.Time, rec.ZoneAssumed = rec.Time.Add(stamp.OffsetAt(rec.Time, zone)-c.collector.offset), false
	case zone != nil && zone != time.UTC:
		rec.Time = c.occurrence(rec.Time)
	case outer.IsZero() && !own.HasYear && !c.stated && c.sharesZone(rec.Time, neighbour):
		rec.Time, rec.ZoneAssumed = rec.Time.Add(-c.offset), false
		c.near = rec.Time
	}
}

// fromCollector dates s by when its line was collected: a time that is a whole
// zone offset away shows both the zone and the year.
func (c *calendar) fromCollector(s *stamp.Stamp, stream string, collected time.Time) (time.Time, bool) {
	if collected.IsZero() {
		return collected, false
	}
	asUTC := s.Near(collected, time.UTC)
	offset, ok := stamp.OffsetNear(asUTC.Sub(collected), collectorSlack)
	t := asUTC.Add(-offset)
	switch shown := (shownZone{stream, offset, true}); {
	case c.stated:
		ok = ok && offset == stamp.OffsetAt(t, c.zone)
	case shown != c.collector && c.zoneCheckedAt.Sub(collected).Abs() <= collectorSlack:
		ok = false
	case !ok:
		// No line is collected before it is written, so an old line had fitted that zone by chance.
		if c.collector.stream == stream && asUTC.Sub(collected)-c.collector.offset > collectorSlack {
			c.collector = shownZone{}
		}
	case shown != c.collector:
		c.collector = shown
		if c.shown != nil && offset != stamp.OffsetAt(t, c.zone) {
			c.shown(offset)
		}
	}
	return t, ok
}

// occurrence picks between the two moments that a stamp may mean when summer time
// ends: the next to come, in the direction in which the log runs.
func (c *calendar) occurrence(t time.Time) time.Time {
	const jitter = time.Minute // between the threads of one writer
	if t.Equal(c.previous) {
		return t
	}
	switch first, last := stamp.Occurrences(t, c.zone); {
	case first.Equal(last):
		if step := t.Sub(c.previous); step.Abs() > jitter && !c.previous.IsZero() {
			c.backward = step < 0
		}
	case c.previous.IsZero():
		t = first
	case c.previous.Sub(last) > jitter:
		t, c.backward = last, true
	case c.backward && last.Sub(c.previous) <= jitter, !c.backward && c.previous.Sub(first) > jitter:
		t = last
	default:
		t = first
	}
	c.previous = t
	return t
}

// sharesZone reports whether a time that was read as UTC is really in its
// neighbour's zone: klog writes local time beside a logger that names the zone.
// The answer stands until a line fits only the other reading.
func (c *calendar) sharesZone(asUTC, neighbour time.Time) bool {
	const nearby = 15 * time.Minute
	if c.offset == 0 {
		return false
	}
	if apart := asUTC.Sub(neighbour); (apart - c.offset).Abs() < nearby {
		c.local = true
	} else if apart.Abs() < nearby {
		c.local = false
	}
	return c.local
}

// resolve completes s. Each stamp becomes the neighbour of the next, so a log
// without years may run on for any length of time.
func (c *calendar) resolve(s *stamp.Stamp, outer time.Time) time.Time {
	zone := c.zone
	switch {
	case s.HasYear:
		if *s != c.latest {
			c.latest, c.latestTime = *s, s.Time(0, zone)
		}
		if c.year == 0 {
			c.near = c.latestTime
		}
		return c.latestTime
	case c.year != 0 && c.near.IsZero():
		return c.guessYear(s)
	case !outer.IsZero():
		return s.Near(outer, zone)
	case c.near.IsZero() && c.neighbour != nil:
		c.near = c.neighbour()
	}
	if c.near.IsZero() {
		return c.guessYear(s)
	}
	t := s.Near(c.near, zone)
	// A neighbour from the future vouches only for the stamps right beside it.
	if tomorrow := stamp.Tomorrow(); t.After(tomorrow) && (!c.near.After(tomorrow) || t.Sub(c.near).Abs() > 24*time.Hour) {
		t = s.Latest(tomorrow, zone)
	}
	c.near = t
	return t
}

// guessYear completes a stamp whose year nothing shows. It stays beside the stamps
// before it, so a log that runs into January gets two years in any order of lines.
func (c *calendar) guessYear(s *stamp.Stamp) time.Time {
	y, zone := &c.yearless, c.zone
	if c.sampled && !y.settled {
		if y.settled = true; !y.IsZero() {
			off := y.YearsOff(c.year, zone)
			y.Period, y.last = y.AddYears(off), y.first.AddDate(off, 0, 0)
		}
	}
	t := s.Near(y.last, zone)
	switch {
	case y.Adjoins(stamp.Period{From: t, To: t}):
	case c.year == 0:
		t = s.Latest(stamp.Tomorrow(), zone)
	case t.Year() <= c.year: // else it has run on into a later year
		t = s.Time(c.year, zone)
	}
	if y.IsZero() {
		y.first = t
	}
	y.Period, y.last = y.Join(stamp.Period{From: t, To: t}), t
	return t
}

// contextAfter returns the time context for the line that follows frames. It steps
// through them, so the next chunk need not wait until they are all parsed.
func (r *recordParser) contextAfter(frames []frame.Frame) timeContext {
	const steps, enough = 8, 512
	before := r.calendar.timeContext
	for i := 1; i <= steps && len(frames) > 0; i++ {
		f := frames[(len(frames)-1)*i/steps]
		f.Text = f.Text[:min(len(f.Text), enough)]
		r.lookAt(&f)
	}
	after := r.calendar.timeContext
	r.calendar.timeContext = before
	return after
}
