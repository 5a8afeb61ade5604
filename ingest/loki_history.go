package ingest

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"tokenwatch/ingest/internal/loki"
	"tokenwatch/model"
)

// LokiHistory reads finished spans from Loki, as [Read] does files.
type LokiHistory struct{ poller *loki.Poller }

// LokiSpan is the time [From, To) to read.
type LokiSpan struct {
	From, To time.Time
	// Reached, if set, is told how far the reading has come.
	Reached func(time.Time)
}

// NewLokiHistory checks the options, of which Since plays no part. It makes no request.
func NewLokiHistory(opts LokiOptions) (*LokiHistory, error) {
	poller, err := loki.New(loki.Options(opts))
	if err != nil {
		return nil, err
	}
	return &LokiHistory{poller}, nil
}

// Name is the address without credentials, and the tenant.
func (h *LokiHistory) Name() string { return h.poller.Name() }

// Read passes the records of span to worker, oldest first, and with them the
// times of the first and last lines that Loki's filter hides. It also returns the
// gaps in which Loki would not give every line. It is an error if no selector
// matches any line.
func (h *LokiHistory) Read(ctx context.Context, span LokiSpan, opts Options, worker Worker) (summary Summary, gaps []model.Span, err error) {
	opts.Literals = nil // Loki has filtered, and an edge is wanted for its time
	decoder, latest := NewDecoder(opts), map[model.Format]time.Time{}
	idle, err := h.poller.History(ctx, span.From, span.To, func(piece loki.Piece) {
		for _, rec := range inOrder(decoder, lokiEntries(h.Name(), piece.Lines)) {
			later := rec.Time.After(latest[rec.Format])
			if later {
				latest[rec.Format] = rec.Time
			}
			// An edge that went back in time would look like another excerpt.
			if !piece.Edge {
				worker.Record(&rec)
			} else if later && rec.Format != model.FormatObject {
				worker.Record(&model.Record{Format: rec.Format, Time: rec.Time})
			}
		}
		worker.Commit()
		if gaps = append(gaps, piece.Gaps...); !piece.Edge {
			summary.Lines += len(piece.Lines)
		}
		if span.Reached != nil {
			span.Reached(piece.Reached)
		}
	})
	for _, selector := range idle {
		summary.Notes = append(summary.Notes, "no line matches the selector "+selector)
	}
	if summary.Lines == 0 {
		summary.Notes = append(summary.Notes, "it has lines for the selectors, but none that a rule could match")
	}
	return summary, gaps, err
}

// inOrder returns copies of the entries' records, with their streams merged again.
func inOrder(decoder *Decoder, entries []Entry) (records []model.Record) {
	decoder.Decode(entries, func(rec *model.Record) {
		kept := *rec
		kept.Message, kept.Text, kept.Fields = bytes.Clone(rec.Message), bytes.Clone(rec.Text), slices.Clone(rec.Fields)
		for i, f := range kept.Fields {
			kept.Fields[i] = model.Field{Key: bytes.Clone(f.Key), Value: bytes.Clone(f.Value)}
		}
		records = append(records, kept)
	})
	slices.SortStableFunc(records, func(a, b model.Record) int { return cmp.Compare(a.Order, b.Order) })
	return records
}
