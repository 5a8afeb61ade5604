//go:build e2e

package rig

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Prometheus is a real Prometheus.
type Prometheus struct {
	*Process
	URL string
}

const prometheusConfig = `
scrape_configs:
  - job_name: tokenwatch
    scrape_interval: 2s
    static_configs: [{targets: [%q]}]
`

// StartPrometheus starts one that scrapes the service.
func StartPrometheus(t testing.TB, target *Service) *Prometheus {
	t.Helper()
	program, dir, address := Need(t, "prometheus"), t.TempDir(), FreeAddress(t)
	config := filepath.Join(dir, "prometheus.yml")
	must(t, "configuring Prometheus", os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, strings.TrimPrefix(target.URL, "http://")), 0o600))
	p := &Prometheus{URL: "http://" + address, Process: StartProcess(t, exec.Command(program,
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address))}
	must(t, "starting Prometheus", p.awaitURL(p.URL+"/-/ready"))
	return p
}

// AwaitSeries waits until a query has exactly this many results.
func (p *Prometheus) AwaitSeries(t testing.TB, query string, want int) {
	t.Helper()
	Eventually(t, Patience, func() error {
		body, err := fetchOK(p.URL + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return err
		}
		var reply struct {
			Data struct{ Result []json.RawMessage }
		}
		if err = json.Unmarshal(body, &reply); err == nil && len(reply.Data.Result) != want {
			err = fmt.Errorf("%s has %d series, want %d: %s", query, len(reply.Data.Result), want, body)
		}
		return err
	})
}
