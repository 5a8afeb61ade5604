//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tokenwatch/e2e/internal/rig"
	"tokenwatch/model"
)

// The rules, templates and styles must all be inside the installed program.
func TestInstalledProgramShowsTheExample(t *testing.T) {
	example := filepath.Join(rig.Checkout(t), "examples", "incident.log")

	result := rig.Run(t, "", "analyze", "--output", "json", example)
	var offline model.Report
	if err := json.Unmarshal([]byte(result.Stdout), &offline); err != nil || result.Status != 0 {
		t.Fatalf("analyze: status %d, %v\n%s", result.Status, err, result.Stderr)
	}
	i := slices.IndexFunc(offline.Findings, func(f model.Finding) bool { return f.Kind == model.KindStalledRefresh })
	if i < 0 {
		t.Fatalf("analyze found no stall: %+v", offline.Findings)
	}
	stall := offline.Findings[i]

	service := rig.Serve(t, "--follow", example) // as `make run` does
	service.AwaitReport(t, func(r *model.Report) error {
		if !slices.ContainsFunc(r.Findings, func(f model.Finding) bool { return f.ID == stall.ID }) {
			return errors.New("serve lacks the stall that analyze found: " + stall.Summary)
		}
		return nil
	})
	status, page := service.Get(t, "/")
	if status != http.StatusOK || !strings.Contains(page, stall.Subject.Name) {
		t.Fatalf("the dashboard (status %d) does not name %s:\n%s", status, stall.Subject, page)
	}
	routes := []string{"/metrics", "/healthz", "/readyz"}
	for _, link := range regexp.MustCompile(`(?:href|src)="([^"]+\.(?:css|js)[^"]*)"`).FindAllStringSubmatch(page, -1) {
		routes = append(routes, path.Join("/", link[1]))
	}
	for _, route := range routes {
		if status, body := service.Get(t, route); status != http.StatusOK {
			t.Errorf("GET %s: %d %s", route, status, body)
		}
	}
}
