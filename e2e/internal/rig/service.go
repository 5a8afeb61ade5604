//go:build e2e

package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"tokenwatch/model"
)

// Service is a running `tokenwatch serve`.
type Service struct {
	*Process
	// URL has no trailing slash.
	URL string
}

// Serve starts `tokenwatch serve` on a free port with a new store, and waits
// until it listens. Pass --data-dir to use one store across restarts.
func Serve(t testing.TB, args ...string) *Service {
	t.Helper()
	return StartService(t, Command(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...))
}

// StartService is [Serve] for a command that the caller has put together.
func StartService(t testing.TB, cmd *exec.Cmd) *Service {
	t.Helper()
	s := &Service{Process: StartProcess(t, cmd)}
	must(t, "starting the service", s.await(func() error {
		for line := range strings.Lines(s.Log.String()) {
			var entry struct{ Msg, URL string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "serving the dashboard" {
				s.URL = strings.TrimSuffix(entry.URL, "/")
				return nil
			}
		}
		return errors.New("it has logged no address")
	}))
	return s
}

// Get fetches a path, and returns the status and the body.
func (s *Service) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	resp, err := httpClient.Get(s.URL + path)
	must(t, "GET "+path, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	must(t, "GET "+path, err)
	return resp.StatusCode, string(data)
}

// Report fetches the live report.
func (s *Service) Report(t testing.TB) *model.Report {
	t.Helper()
	status, body := s.Get(t, "/api/v1/report")
	if status != http.StatusOK {
		t.Fatalf("the report has status %d: %s", status, body)
	}
	var report model.Report
	must(t, "decoding the report", json.Unmarshal([]byte(body), &report))
	return &report
}

// AwaitReport returns the first report that check accepts, and fails the test
// if there is none within [Patience].
func (s *Service) AwaitReport(t testing.TB, check func(*model.Report) error) *model.Report {
	t.Helper()
	var report *model.Report
	Eventually(t, Patience, func() error {
		t.Helper()
		report = s.Report(t)
		return check(report)
	})
	return report
}

// AwaitLog waits for one line of the log that holds all these texts.
func (s *Service) AwaitLog(t testing.TB, texts ...string) {
	t.Helper()
	must(t, "reading the service's log", s.await(func() error {
	lines:
		for line := range strings.Lines(s.Log.String()) {
			for _, text := range texts {
				if !strings.Contains(line, text) {
					continue lines
				}
			}
			return nil
		}
		return fmt.Errorf("no line holds %q", texts)
	}))
}
