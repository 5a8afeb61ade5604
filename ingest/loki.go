package ingest

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"tokenwatch/ingest/internal/loki"
)

// LokiAccess names the credentials and certificates for a Loki. Their files may
// be replaced at any time.
type LokiAccess = loki.Access

// DefaultLokiQueries is the default of [LokiOptions.MaxQueries].
const DefaultLokiQueries = loki.DefaultMaxQueries

// LokiOptions configure [NewLoki].
type LokiOptions struct {
	// URL is Loki's address, with any prefix that comes before /loki/api/v1.
	// A user and password in it are sent as basic authentication, and never shown.
	URL string
	// Tenant is sent as X-Scope-OrgID, unless empty.
	Tenant string
	Access LokiAccess
	// Selectors are LogQL stream selectors; filter stages may follow the braces.
	// The default selects Slinky's containers by the label "container".
	Selectors []string
	// Literals, if given, let Loki leave out lines that hold none of them.
	Literals []string
	// ClusterLabel is the label or structured metadata that names a line's cluster.
	ClusterLabel string
	// Cluster is the cluster of lines that have no such label.
	Cluster string
	// ExpectClusters are listed in every probe, even if they have never logged.
	ExpectClusters []string
	// Since is how far back to read at the first start, and after a change of
	// Selectors or Literals; 24 h by default.
	Since time.Duration
	// MaxQueries is the most queries that a source makes in any minute.
	MaxQueries int
	// Transport, if set, carries the requests, unless Access has TLS files.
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
	return lokiSource{poller, opts.Cluster}, nil
}

type lokiSource struct {
	*loki.Poller
	cluster string
}

func (s lokiSource) Run(ctx context.Context, position []byte, sink Sink) {
	s.Poller.Run(ctx, position, func(ctx context.Context, b loki.Batch) error {
		return sink(ctx, Batch{
			Entries: s.entries(b.Lines), Position: b.Position, CaughtUp: b.CaughtUp,
			Backlog: b.Backlog, Gaps: b.Gaps, Probe: s.probe(b.Probe), Err: b.Err,
		})
	})
}

func (s lokiSource) probe(p *loki.Probe) *Probe {
	if p == nil {
		return nil
	}
	latest := map[string]time.Time{}
	for cluster, at := range p.Latest {
		cluster = cmp.Or(cluster, s.cluster)
		if !at.Before(latest[cluster]) {
			latest[cluster] = at
		}
	}
	probe := &Probe{Window: p.Window}
	for _, cluster := range slices.Sorted(maps.Keys(latest)) {
		probe.Clusters = append(probe.Clusters, Heard{Cluster: cluster, Latest: latest[cluster]})
	}
	return probe
}

func (s lokiSource) entries(lines []loki.Line) []Entry {
	entries := make([]Entry, len(lines))
	for i, line := range lines {
		e := &entries[i]
		e.Source, e.Stream, e.Order = s.Name(), line.Stream, line.At
		e.Cluster, e.Time, e.Text = cmp.Or(line.Cluster, s.cluster), time.Unix(0, line.At).UTC(), line.Text
	}
	return entries
}
