package ingest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tokenwatch/model"
)

func TestDecode(t *testing.T) {
	entry := func(stream string, order int64, text string) Entry {
		return Entry{Origin: model.Origin{Stream: stream, Order: order}, Time: time.Date(2025, 2, 4, 10, 0, 0, 0, time.UTC), Text: text}
	}
	elsewhere := entry("c", 60, "token\x00 \xff")
	elsewhere.Cluster = "west"
	entries := []Entry{
		entry("a", 10, "2025-02-04T09:00:00Z stderr P token in"),
		entry("b", 20, "I0204 10:00:02.000000 1 a.go:1] token of b\n"),
		entry("a", 30, "2025-02-04T09:00:00Z stderr F  two parts"),
		entry("a", 40, "nothing of interest"),
		entry("b", 50, `{"msg":"token 1"}{"msg":"token 2"}`+"\n"+`{"msg":"token 3"}`),
		elsewhere,
	}
	want := []string{
		"loki east a 10 2025-02-04 09:00:00 token in two parts",
		"loki east b 20 2025-02-04 10:00:02 token of b",
		"loki east b 50 2025-02-04 10:00:00 token 1",
		"loki east b 51 2025-02-04 10:00:00 token 2",
		"loki east b 52 2025-02-04 10:00:00 token 3",
		"loki west c 60 2025-02-04 10:00:00 token \uFFFD",
	}
	d := NewDecoder(Options{Source: "loki", Cluster: "east", Literals: []string{"token"}})
	for delivery := range 2 {
		var got []string
		d.Decode(entries, func(r *model.Record) {
			got = append(got, fmt.Sprintf("%s %s %s %d %s %s", r.Source, r.Cluster, r.Stream, r.Order, r.Time.Format(time.DateTime), r.Message))
		})
		if !slices.Equal(got, want) {
			t.Errorf("delivery %d:\n got %q\nwant %q", delivery, got, want)
		}
	}
}
