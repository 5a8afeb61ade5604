package ingest

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"tokenwatch/ingest/internal/loki"
)

// LokiOptions configure [NewLoki].
type LokiOptions struct {
	// URL is Loki's address, with any prefix that comes before /loki/api/v1.
	// A user and password in it are sent as basic authentication, and never shown.
	URL string
	// Tenant is sent as X-Scope-OrgID, unless empty.
	Tenant string
	// Selectors are LogQL stream selectors; filter stages may follow the braces.
	// The default selects Slinky's containers by the label "container".
	Selectors []string
	// Literals, if given, let Loki leave out lines that hold none of them.
	Literals []string
	// ClusterLabel is the label or structured metadata that names a line's cluster.
	ClusterLabel string
	// Since is how far back to read at the first start, and after a change of
	// Selectors or Literals; 24 h by default.
	Since time.Duration
	// Transport carries the requests; [http.DefaultTransport] by default.
	Transport http.RoundTripper
	// Logger is told of trouble that no batch reports; nil discards it.
	Logger *slog.Logger
}

// NewLoki returns a source that polls Loki. It checks the options, and makes no
// request until it runs.
//
// A line is delivered within about 2 s of becoming visible if it is under a
// minute late, and within about a minute if it is up to 10 minutes late. A
// later one may be missed. The first start reads the last 15 minutes first, and
// the rest of Since as a backlog that does not hold up the polls.
func NewLoki(opts LokiOptions) (Source, error) {
	poller, err := loki.New(loki.Options(opts))
	if err != nil {
		return nil, err
	}
	return lokiSource{poller}, nil
}

type lokiSource struct{ *loki.Poller }

func (s lokiSource) Run(ctx context.Context, position []byte, sink Sink) {
	s.Poller.Run(ctx, position, func(ctx context.Context, b loki.Batch) error {
		return sink(ctx, Batch{
			Entries: lokiEntries(s.Name(), b.Lines), Position: b.Position, CaughtUp: b.CaughtUp, Backlog: b.Backlog, Gaps: b.Gaps, Err: b.Err,
		})
	})
}

func lokiEntries(source string, lines []loki.Line) []Entry {
	entries := make([]Entry, len(lines))
	for i, line := range lines {
		e := &entries[i]
		e.Source, e.Stream, e.Order = source, line.Stream, line.At
		e.Cluster, e.Time, e.Text = line.Cluster, time.Unix(0, line.At).UTC(), line.Text
	}
	return entries
}
