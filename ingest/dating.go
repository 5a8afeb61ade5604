package ingest

import (
	"time"

	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

const halfYear = 183 * 24 * time.Hour

// calendar completes the stamps that lack a year or a zone.
type calendar struct {
	zone *time.Location
	year int
	// near is a neighbouring line's time, or zero.
	near time.Time
	// elsewhere, if set, gives a time from beyond the lines at hand, or zero.
	elsewhere func() time.Time
}

// date sets rec's time from its own stamp and its wrapper's; either may be absent.
func (c *calendar) date(rec *model.Record, own *stamp.Stamp, outer time.Time) {
	rec.Time = outer
	if own == nil {
		return
	}
	rec.YearAssumed, rec.ZoneAssumed = !own.HasYear, !own.HasZone
	rec.Time = c.resolve(own, outer)
	if own.HasZone || outer.IsZero() {
		return
	}
	// A wrapper that is a whole zone offset away has shown the zone.
	const quarter, slack, widest = 15 * time.Minute, 10 * time.Second, 14 * time.Hour
	apart := outer.Sub(rec.Time)
	if offset := apart.Round(quarter); (apart-offset).Abs() < slack && offset.Abs() <= widest {
		rec.Time, rec.YearAssumed, rec.ZoneAssumed = rec.Time.Add(offset), false, false
	}
}

func (c *calendar) resolve(s *stamp.Stamp, outer time.Time) time.Time {
	switch {
	case s.HasYear:
		t := s.Time(0, c.zone)
		if c.year == 0 {
			c.near = t
		}
		return t
	case c.year != 0:
		// The year given is the first line's; a log may run into the next.
		t := s.Time(c.year, c.zone)
		if c.near.IsZero() {
			c.near = t
		} else if c.near.Sub(t) > halfYear {
			return s.Time(c.year+1, c.zone)
		}
		return t
	case !outer.IsZero():
		return s.Near(outer, c.zone)
	}
	if c.near.IsZero() && c.elsewhere != nil {
		c.near = c.elsewhere()
	}
	if !c.near.IsZero() {
		return s.Near(c.near, c.zone)
	}
	// A day's allowance covers a log written east of the assumed zone.
	return s.Latest(time.Now().Add(24*time.Hour), c.zone)
}
