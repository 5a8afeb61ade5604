package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tokenwatch/model"
)

func TestServeFindsAStallInWhatEachAgentPushes(t *testing.T) {
	quote := func(s string) string {
		quoted, _ := json.Marshal(s)
		return string(quoted)
	}
	const pod = `"kubernetes":{"pod_name":"operator-0","container_name":"slurm-operator"}`
	// Each shape is pushed as a cluster of its name.
	shapes := map[string]func(line string) string{
		"bare":       func(line string) string { return line },
		"fluent-bit": func(line string) string { return `{"stream":"stderr","_p":"F","log":` + quote(line) + "," + pod + "}" },
		"merge-log":  func(line string) string { return `{"stream":"stderr",` + line[1:len(line)-1] + "," + pod + "}" },
		"single-key": quote,
		"key-value":  func(line string) string { return `stream="stderr" log=` + quote(line) },
		"vector": func(line string) string {
			return "{" + pod + `,"message":` + quote(line) + `,"source_type":"kubernetes_logs"}`
		},
	}
	s := startServe(t, "--push", "--loki-cluster-label", "site", "--auth-token-file", serveFile(t, "a-long-enough-secret-token"))
	const token = "a-long-enough-secret-token"
	at := time.Now().Add(-time.Minute).UTC()
	var want []string
	for cluster, wrap := range shapes {
		var values []string
		for line := range strings.Lines(strings.ReplaceAll(serveStall, "2026-03-01T12:00:00Z", at.Format(time.RFC3339))) {
			values = append(values, fmt.Sprintf("[%q,%s]", strconv.FormatInt(at.UnixNano(), 10), quote(wrap(strings.TrimSpace(line)))))
		}
		body := fmt.Sprintf(`{"streams":[{"stream":{"site":%q},"values":[%s]}]}`, cluster, strings.Join(values, ","))
		if status, _ := s.ask("/loki/api/v1/push", "", body); status != http.StatusUnauthorized {
			t.Fatalf("a push with no token got %d", status)
		}
		for range 2 {
			if status, answer := s.ask("/loki/api/v1/push", token, body); status != http.StatusNoContent {
				t.Fatalf("%s got %d %s", cluster, status, answer)
			}
		}
		want = append(want, cluster)
	}
	var got []string
	s.await("stalls are found", func() bool {
		var report model.Report
		_, body := s.ask("/api/v1/report", token, "")
		if err := json.Unmarshal([]byte(body), &report); err != nil {
			t.Fatal(err)
		}
		got = nil
		for _, f := range report.Findings {
			if f.Kind == model.KindStalledRefresh {
				got = append(got, f.Subject.Cluster)
			}
		}
		return len(got) > 0 && len(got) >= len(report.Objects)
	})
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("stalls in %q, want one in each of %q", got, want)
	}
}

func TestServeRefusesPodFlagsThatCannotWork(t *testing.T) {
	for flag, want := range map[string]string{
		"--pod-logs":           "--pod-logs: no cluster",
		"--pod-selector=app=x": "need --pod-logs",
		"--pod-namespace=x":    "need --pod-logs",
	} {
		startServe(t, flag).expectRefusal(want)
	}
}
