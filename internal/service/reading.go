package service

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"tokenwatch/ingest"
	"tokenwatch/internal/store"
	"tokenwatch/model"
)

const (
	// maxAhead is how far in the future a line may be stamped. One further ahead
	// would hide everything that happens to its object until then.
	maxAhead = 10 * time.Minute
	// maxGaps is how many of a source's latest gaps are kept.
	maxGaps = 100
)

// reading is a source's batch, and what decoding it showed.
type reading struct {
	source  *source
	batch   ingest.Batch
	arrived time.Time
	// from and to are the earliest and the latest stamp.
	from, to time.Time
	// ahead is the largest lead of an event that was re-dated.
	ahead time.Duration
	// undated means that a line had no stamp.
	undated bool
	// garbled counts the lines that are not UTF-8.
	garbled int
	// events counts what its lines meant, and tooOld those that can no longer be folded.
	events, tooOld int
	heard          map[string]heard
	// collected holds the collector's stamps by Origin.Order, once one is needed.
	collected map[int64]time.Time
}

// newSink returns the sink of a source. It decodes and matches on the caller's goroutine.
func (s *Service) newSink(src *source) ingest.Sink {
	decoder := ingest.NewDecoder(ingest.Options{
		Source: src.Name(), Cluster: s.opts.Cluster, Zone: s.opts.Zone, Year: s.opts.Year, Literals: s.opts.Rules.Literals(),
	})
	matcher := s.opts.Rules.NewMatcher()
	// Each batch builds on the position of the one before, so they take turns.
	var turn sync.Mutex
	return func(ctx context.Context, batch ingest.Batch) error {
		turn.Lock()
		defer turn.Unlock()
		r := &reading{source: src, batch: batch, arrived: now()}
		r.hear(s.opts.Cluster)
		for i := range batch.Entries {
			r.cover(batch.Entries[i].Time)
			if !utf8.ValidString(batch.Entries[i].Text) {
				r.garbled++
			}
		}
		var events []model.Event
		previous := r.arrived
		decoder.Decode(batch.Entries, func(record *model.Record) {
			// The tracker takes no event without a time.
			if record.Time.IsZero() {
				record.Time, r.undated = previous, true
			}
			previous = record.Time
			r.cover(record.Time)
			events = matcher.Match(record, events)
		})
		for i := range events {
			// The tracker looks up a source's progress by this name.
			events[i].Origin.Source = src.Name()
			r.redate(&events[i])
		}
		return s.submit(ctx, request{reading: r, events: storable(events)})
	}
}

func (r *reading) plausible(t time.Time) bool {
	return t.Unix() > 0 && t.Sub(r.arrived) <= maxAhead
}

// hear notes when each cluster's lines were collected, a run of them at a time.
func (r *reading) hear(unnamed string) {
	for entries := r.batch.Entries; len(entries) > 0; {
		if r.heard == nil {
			r.heard = map[string]heard{}
		}
		label := entries[0].Cluster
		lines := r.heard[cmp.Or(label, unnamed)]
		for ; len(entries) > 0 && entries[0].Cluster == label; entries = entries[1:] {
			at := entries[0].Time
			if !r.plausible(at) {
				at = r.arrived
			}
			lines = heard{earlier(lines.first, at), later(lines.last, at)}
		}
		r.heard[cmp.Or(label, unnamed)] = lines
	}
}

func (r *reading) cover(t time.Time) {
	if r.plausible(t) {
		r.from, r.to = earlier(r.from, t), later(r.to, t)
	}
}

// redate moves an event from the future to its arrival. Its arrival at the
// collector is best, since that is the same whenever the line is delivered.
func (r *reading) redate(e *model.Event) {
	ahead := e.Time.Sub(r.arrived)
	if ahead <= maxAhead {
		return
	}
	if r.collected == nil {
		r.collected = map[int64]time.Time{}
		for _, entry := range r.batch.Entries {
			r.collected[entry.Order] = entry.Time
		}
	}
	e.Time = r.collected[e.Origin.Order]
	if !r.plausible(e.Time) {
		e.Time = r.arrived
	}
	r.ahead = max(r.ahead, ahead)
	r.cover(e.Time)
}

// advance returns the source's record as it is once the reading is stored.
func (r *reading) advance() store.Source {
	next := r.source.stored
	if r.batch.Position != nil {
		next.Position = slices.Clone(r.batch.Position)
	}
	if !r.batch.CaughtUp.IsZero() {
		next.CaughtUp = r.batch.CaughtUp.UTC()
	}
	next.Lines += len(r.batch.Entries)
	next.From, next.To = model.At(earlier(next.From.Time, r.from)), model.At(later(next.To.Time, r.to))
	for _, gap := range r.batch.Gaps {
		if !slices.Contains(next.Gaps, gap) {
			// Published reports share the old list.
			next.Gaps = slices.Concat(next.Gaps[max(0, len(next.Gaps)+1-maxGaps):], []model.Span{gap})
		}
	}
	return next
}

// recordBacklog adds the source's backlog to change, and reports whether it has
// moved. A restart that forgot it would take the unread span for a silence.
func (r *reading) recordBacklog(change *store.Change) bool {
	if r.batch.Backlog == r.source.backlog {
		return false
	}
	if change.Records == nil {
		change.Records = map[string][]byte{}
	}
	var data []byte
	if r.batch.Backlog != (model.Span{}) {
		data, _ = json.Marshal(r.batch.Backlog) // A span always encodes.
	}
	change.Records[backlogRecord+r.source.Name()] = data
	return true
}
