package ingest_test

import (
	"context"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tokenwatch/ingest"
	"tokenwatch/internal/lokitest"
	"tokenwatch/model"
)

func TestLokiSourceDeliversEntriesOverHTTP(t *testing.T) {
	loki, at := lokitest.New(lokitest.Options{RequireTenant: true}), time.Now()
	loki.Push("hpc", lokitest.Labels{"container": "slurmrestd", "site": "east"}, at, "a line")
	server := httptest.NewServer(loki)
	defer server.Close()
	source, err := ingest.NewLoki(ingest.LokiOptions{URL: server.URL + "/", Tenant: "hpc", ClusterLabel: "site"})
	if err != nil {
		t.Fatal(err)
	}

	var got ingest.Batch
	ctx, cancel := context.WithCancel(t.Context())
	source.Run(ctx, nil, func(_ context.Context, b ingest.Batch) error {
		got = b
		cancel()
		return nil
	})

	want := []ingest.Entry{{
		Origin: model.Origin{
			Source: server.URL + " (hpc)",
			Stream: `{container="slurmrestd",service_name="slurmrestd",site="east"}`,
			Order:  at.UnixNano(),
		},
		Cluster: "east", Time: at.Round(0), Text: "a line",
	}}
	if diff := cmp.Diff(want, got.Entries); diff != "" {
		t.Errorf("entries (-want +got):\n%s", diff)
	}
	if got.Err != nil || got.Position == nil || got.CaughtUp.IsZero() || got.Backlog.From.IsZero() {
		t.Errorf("batch: %+v", got)
	}
}
