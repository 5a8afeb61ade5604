package ingest

import (
	"time"

	"tokenwatch/ingest/internal/frame"
	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// calendar completes the stamps that lack a year or a zone.
type calendar struct {
	zone *time.Location
	year int
	bearing
	// elsewhere, if set, gives a time from beyond the lines at hand, or zero.
	elsewhere func() time.Time
	// latest is the last stamp that had a year. In a busy log, the next is mostly the same.
	latest     stamp.Stamp
	latestTime time.Time
}

// bearing is what neighbouring lines have shown of the time.
type bearing struct {
	// near is a neighbouring line's time, or zero.
	near time.Time
	// offset is that of the latest stamp with a zone, and local means that
	// stamps without one have been seen to share it.
	offset time.Duration
	local  bool
}

// date sets rec's time from its own stamp and its wrapper's; either may be absent.
func (c *calendar) date(rec *model.Record, own *stamp.Stamp, outer time.Time) {
	rec.Time = outer
	if own == nil {
		return
	}
	rec.YearAssumed, rec.ZoneAssumed = !own.HasYear, !own.HasZone
	neighbour := c.near
	rec.Time = c.resolve(own, outer)
	if own.HasZone {
		c.offset = own.Offset()
		return
	}
	if outer.IsZero() {
		if !own.HasYear && c.sharesZone(rec.Time, neighbour) {
			rec.Time, rec.ZoneAssumed = rec.Time.Add(-c.offset), false
			c.near = rec.Time
		}
		return
	}
	// A wrapper that is a whole zone offset away has shown the zone.
	const quarter, slack, widest = 15 * time.Minute, 10 * time.Second, 14 * time.Hour
	apart := outer.Sub(rec.Time)
	if offset := apart.Round(quarter); (apart-offset).Abs() < slack && offset.Abs() <= widest {
		rec.Time, rec.YearAssumed, rec.ZoneAssumed = rec.Time.Add(offset), false, false
	}
}

// sharesZone reports whether a time that was read as UTC is really in its
// neighbour's zone: klog writes local time beside a logger that names the zone.
// The answer stands until a line fits only the other reading.
func (c *calendar) sharesZone(asUTC, neighbour time.Time) bool {
	const nearby = 15 * time.Minute
	if c.offset == 0 || c.zone != nil && c.zone != time.UTC {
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
	t := c.complete(s, outer)
	// A year that only today's date suggests is no guide to the next stamp.
	guessed := !s.HasYear && c.year == 0 && c.near.IsZero()
	if !guessed && (!s.HasYear || c.year == 0) {
		c.near = t
	}
	return t
}

func (c *calendar) complete(s *stamp.Stamp, outer time.Time) time.Time {
	switch {
	case s.HasYear:
		if *s != c.latest {
			c.latest, c.latestTime = *s, s.Time(0, c.zone)
		}
		return c.latestTime
	case c.year != 0:
		// The year given is the first line's, and no line is from an earlier one.
		if !c.near.IsZero() {
			if t := s.Near(c.near, c.zone); t.Year() > c.year {
				return t
			}
		}
		return s.Time(c.year, c.zone)
	case !outer.IsZero():
		return s.Near(outer, c.zone)
	}
	if c.near.IsZero() && c.elsewhere != nil {
		c.near = c.elsewhere()
	}
	// A day's allowance covers a log written east of the assumed zone.
	tomorrow := time.Now().Add(24 * time.Hour)
	if !c.near.IsZero() {
		if t := s.Near(c.near, c.zone); !t.After(tomorrow) || c.near.After(tomorrow) {
			return t
		}
	}
	return s.Latest(tomorrow, c.zone)
}

// bearingAfter returns the bearing for the line that follows frames. It steps
// through them, so the next chunk need not wait until they are all parsed.
func (r *recorder) bearingAfter(frames []frame.Frame) bearing {
	const steps, enough = 8, 512
	before := r.calendar.bearing
	for i := 1; i <= steps && len(frames) > 0; i++ {
		f := frames[(len(frames)-1)*i/steps]
		f.Text = f.Text[:min(len(f.Text), enough)]
		r.records(&f, time.Time{}, func(*model.Record) {})
	}
	after := r.calendar.bearing
	r.calendar.bearing = before
	return after
}
