package ingest

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"tokenwatch/ingest/internal/frame"
	"tokenwatch/ingest/internal/parse"
	"tokenwatch/internal/literal"
	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// Options say how to read a log. The zero value reads everything, in UTC.
type Options struct {
	// Source names the input in each record.
	Source string
	// Cluster is the cluster that the lines are from. Where an export keeps
	// Loki's labels, the one named ClusterLabel overrides it.
	Cluster, ClusterLabel string
	// Zone applies to stamps that have none; nil is UTC. It yields to the zone that a
	// collector's times show, unless ZoneStated says that it was given for this very input.
	Zone       *time.Location
	ZoneStated bool
	// ZoneShown, if set, is told of each zone that it yields to, perhaps often, and from several goroutines.
	ZoneShown func(offset time.Duration)
	// Year is the one in which the stamps that have none begin. By default they take
	// the year of neighbouring lines, or else the latest that is not in the future.
	Year int
	// DateOrder is that of dates such as 02/03/25, from the [Summary] of an earlier reading. By default it is worked out.
	DateOrder stamp.Order
	// Neighbour, if set, is asked for a time from some other input when this
	// one has no stamp with a year. It may return zero.
	Neighbour func() time.Time
	// Literals, if any, limit the records to those that contain one. Each must
	// be at least four bytes long.
	Literals []string
}

// recordParser turns frames into records. Each goroutine has its own.
type recordParser struct {
	opts     *Options
	filter   *literal.Set // nil lets everything through
	literal  []byte       // the one that the last entry held, or nil
	parser   parse.Parser
	calendar calendar
	streams  map[string]streamName
	labels   []byte // a buffer
	// runOn counts the records that share their frame.
	runOn int
}

// newFilter returns nil if literals cannot serve as a filter. The sample is optional.
func newFilter(literals []string, sample []byte) *literal.Set {
	for _, l := range literals {
		if len(l) < literal.MinLength {
			return nil
		}
		if strings.Contains(l, "\t") { // An envelope is searched before it is unescaped.
			literals = append(slices.Clip(literals), strings.ReplaceAll(l, "\t", `\t`))
		}
	}
	if len(literals) == 0 {
		return nil
	}
	return literal.NewSet(literals, sample)
}

// reset readies r for an input, and keeps its buffers.
func (r *recordParser) reset(opts *Options, filter *literal.Set) {
	r.opts, r.filter, r.literal, r.streams = opts, filter, nil, map[string]streamName{}
	r.calendar = calendar{zone: opts.Zone, stated: opts.ZoneStated, shown: opts.ZoneShown, year: opts.Year}
}

func (r *recordParser) wanted(f *frame.Frame) bool {
	if f.Kind != frame.Entry || r.filter == nil {
		return true
	}
	// A wanted line is mostly followed by its like, and one literal is found faster than any.
	if r.literal == nil || !bytes.Contains(f.Text, r.literal) {
		r.literal = r.filter.First(f.Text)
	}
	return r.literal != nil
}

// records emits the records of f, and reports whether any had a time.
// collected is when a collector saw the line, or zero.
func (r *recordParser) records(f *frame.Frame, collected time.Time, emit func(*model.Record)) (timed bool) {
	var outer stamp.Stamp
	if f.Outer != nil && outer.Parse(f.Outer) > 0 && outer.HasYear {
		if at := r.calendar.resolve(&outer, collected); outer.HasZone {
			collected = at
		}
	}
	wrapped := f.Stamp != nil && outer.Parse(f.Stamp) > 0
	if wrapped && outer.HasYear && !outer.HasZone {
		r.calendar.resolve(&outer, collected) // lends its year to the line inside
	}
	name := r.name(f.Stream)
	rec := &r.parser.Record
	for rest, first := f.Text, true; ; first = false {
		switch f.Kind {
		case frame.Entry:
			rest = r.parser.Next(rest)
		case frame.Object:
			*rec, rest, r.parser.Stamped = model.Record{Format: model.FormatObject, Text: rest}, nil, false
		case frame.Clock:
			*rec, r.parser.Stamped = model.Record{Format: model.FormatClock}, false
		}
		rec.Source, rec.Stream, rec.Line, rec.Cluster = r.opts.Source, name.stream, f.Line, name.cluster
		rec.Excerpt = f.Excerpt
		if wrapped && outer.Exact() {
			collected = outer.Time(0, nil)
			rec.Order = collected.UnixNano()
		}
		var own *stamp.Stamp
		if r.parser.Stamped {
			own = &r.parser.Stamp
		} else if wrapped {
			own = &outer
		}
		r.calendar.date(rec, own, collected)
		timed = timed || !rec.Time.IsZero()
		emit(rec)
		if !first || len(rest) > 0 {
			r.runOn++
		}
		if len(rest) == 0 {
			return timed
		}
		// A prefix's time is the first record's, and says nothing of the zone of those run on after it.
		if wrapped && r.parser.Stamped {
			wrapped, collected = false, time.Time{}
			if r.calendar.near.IsZero() {
				r.calendar.near = rec.Time
			}
		}
	}
}
