//go:build e2e

package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// Alertmanager is a real Alertmanager that pages a recorder at once.
type Alertmanager struct {
	*Process
	URL string

	mu    sync.Mutex
	pages []Alert
}

// Alert is an alert as a page shows it.
type Alert struct {
	// Status is "firing" or "resolved".
	Status              string
	Labels, Annotations map[string]string
}

const alertmanagerConfig = `
route: {receiver: recorder, group_by: ["..."], group_wait: 0s, group_interval: 1s}
receivers:
  - name: recorder
    webhook_configs: [{url: %q, send_resolved: true}]
`

// StartAlertmanager starts one, with no clustering.
func StartAlertmanager(t testing.TB) *Alertmanager {
	t.Helper()
	program, dir, address := Need(t, "prometheus-alertmanager"), t.TempDir(), FreeAddress(t)
	a := &Alertmanager{URL: "http://" + address}
	recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var page struct{ Alerts []Alert }
		if err := json.NewDecoder(r.Body).Decode(&page); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pages = append(a.pages, page.Alerts...)
	}))
	t.Cleanup(recorder.Close)
	config := filepath.Join(dir, "alertmanager.yml")
	must(t, "configuring Alertmanager", os.WriteFile(config, fmt.Appendf(nil, alertmanagerConfig, recorder.URL), 0o600))
	a.Process = StartProcess(t, exec.Command(program,
		"--config.file="+config, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address="))
	must(t, "starting Alertmanager", a.awaitURL(a.URL+"/-/ready"))
	return a
}

// Pages returns every alert that it has paged so far, oldest first.
func (a *Alertmanager) Pages() []Alert {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.pages)
}

// AwaitPage returns the first page of this status, alertname and name.
func (a *Alertmanager) AwaitPage(t testing.TB, status, alertname, name string) (page Alert) {
	t.Helper()
	Eventually(t, Patience, func() error {
		pages := a.Pages()
		for _, page = range pages {
			if page.Status == status && page.Labels["alertname"] == alertname && page.Labels["name"] == name {
				return nil
			}
		}
		return fmt.Errorf("no page says that %s of %q is %s: %v", alertname, name, status, pages)
	})
	return page
}
