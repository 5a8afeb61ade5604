package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"tokenwatch/ingest"
)

// lokiFlags say which Loki to read, offline and live.
type lokiFlags struct {
	url, tenant, clusterLabel string
	selectors                 []string
	since                     time.Duration
}

func (f *lokiFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "loki-url", "", "read logs from the Loki at this `URL`")
	flags.StringArrayVar(&f.selectors, "loki-selector", nil, "stream `selector` to read, such as '{namespace=\"slinky\"}' (repeatable; default: Slinky's containers)")
	flags.StringVar(&f.tenant, "loki-tenant", "", "tenant `ID`, sent as X-Scope-OrgID")
	flags.StringVar(&f.clusterLabel, "loki-cluster-label", "", "`label` that names each stream's cluster")
	flags.DurationVar(&f.since, "since", 24*time.Hour, "how far back in Loki to start")
}

func (f *lokiFlags) check() error {
	switch {
	case f.url == "" && (len(f.selectors) > 0 || f.tenant != ""):
		return errors.New("--loki-selector and --loki-tenant need --loki-url")
	case f.since <= 0:
		return fmt.Errorf("--since must be more than 0, not %s", f.since)
	}
	return nil
}

func (f *lokiFlags) options(literals []string) ingest.LokiOptions {
	return ingest.LokiOptions{
		URL: f.url, Tenant: f.tenant, Selectors: f.selectors, ClusterLabel: f.clusterLabel, Since: f.since, Literals: literals,
	}
}
