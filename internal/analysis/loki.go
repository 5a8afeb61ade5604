package analysis

import (
	"context"
	"time"

	"tokenwatch/ingest"
	"tokenwatch/model"
)

// Margin is how much of Loki's history is worth reading on each side of a
// window: a stall is silent, so only lines outside show one that spans it.
const Margin = 24 * time.Hour

// Loki is a span of Loki's history to read.
type Loki struct {
	History  *ingest.LokiHistory
	From, To time.Time
	// Reached, if set, is told how far the reading has come.
	Reached func(time.Time)
}

func (l *Loki) read(ctx context.Context, opts ingest.Options, worker ingest.Worker) (ingest.Summary, []model.Span, error) {
	if l.Reached != nil {
		l.Reached(l.From)
	}
	return l.History.Read(ctx, ingest.LokiSpan{From: l.From, To: l.To, Reached: l.Reached}, opts, worker)
}
