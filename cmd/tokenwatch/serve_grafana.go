package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"tokenwatch/web"
)

// operatorSelector finds the operator's lines where no selector is given.
const operatorSelector = `{container="slurm-operator"}`

// grafanaFlags say where an incident's logs can be explored.
type grafanaFlags struct{ url, datasource string }

func (f *grafanaFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "grafana-url", "", "link each incident to its logs in the Grafana at this `URL`")
	flags.StringVar(&f.datasource, "grafana-datasource", "", "`uid` of Grafana's Loki data source (default: Grafana's choice)")
}

// options returns nil if there is no Grafana. Its links select what is read from Loki.
func (f *grafanaFlags) options(lokis []lokiSpec) (*web.Grafana, error) {
	switch {
	case f.url == "" && f.datasource != "":
		return nil, errors.New("--grafana-datasource needs --grafana-url")
	case f.url == "":
		return nil, nil
	}
	root, err := web.ParseGrafanaURL(f.url)
	if err != nil {
		return nil, fmt.Errorf("--grafana-url: %w", err)
	}
	var selectors []string
	for _, loki := range lokis {
		selectors = append(selectors, loki.Selectors...)
		if len(loki.Selectors) == 0 {
			selectors = append(selectors, operatorSelector)
		}
	}
	if len(lokis) == 0 {
		selectors = []string{operatorSelector}
	}
	slices.Sort(selectors)
	return &web.Grafana{URL: root, Datasource: f.datasource, Selectors: slices.Compact(selectors)}, nil
}
