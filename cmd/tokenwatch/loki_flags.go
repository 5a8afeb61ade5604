package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"tokenwatch/ingest"
)

// lokiFlags say which Lokis to read, offline and live.
type lokiFlags struct {
	// lokiSpec holds for every Loki that does not say otherwise.
	lokiSpec
	urls         []string
	own          lokiList
	clusterLabel string
	since        time.Duration
	// url is the first Loki's, once checked; empty if there is none.
	url string
}

func (f *lokiFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.urls, "loki-url", nil, "read logs from the Loki at this `URL` (repeatable)")
	flags.StringArrayVar((*[]string)(&f.Selectors), "loki-selector", nil, "stream `selector` to read, such as '{namespace=\"slinky\"}' (repeatable; default: Slinky's containers)")
	flags.StringVar(&f.Tenant, "loki-tenant", "", "tenant `ID`, sent as X-Scope-OrgID")
	flags.StringVar(&f.clusterLabel, "loki-cluster-label", "", "`label` that names each stream's cluster")
	flags.StringVar(&f.Username, "loki-username", "", "`name` for Loki's basic authentication")
	flags.StringVar(&f.PasswordFile, "loki-password-file", "", "`file` with that user's password")
	flags.StringVar(&f.BearerTokenFile, "loki-bearer-token-file", "", "`file` with a bearer token for Loki")
	flags.StringVar(&f.CAFile, "loki-ca-file", "", "`file` with the authorities to trust for Loki (default: the system's)")
	flags.StringVar(&f.CertFile, "loki-cert-file", "", "`file` with a client certificate for Loki")
	flags.StringVar(&f.KeyFile, "loki-key-file", "", "`file` with that certificate's key")
	flags.Var(&f.own, "loki", "read a Loki with its own `settings`, such as 'url=http://loki:3100,tenant=hpc,cluster=east' (repeatable)")
	f.since = day
	flags.Var((*daysFlag)(&f.since), "since", "how far back in Loki to start, such as 90m, 6h or 7d")
}

// registerLive adds the flags that only polling has a use for.
func (f *lokiFlags) registerLive(flags *pflag.FlagSet) {
	f.register(flags)
	flags.StringSliceVar((*[]string)(&f.ExpectClusters), "loki-expect-cluster", nil, "`name` of a cluster that must have lines in Loki (repeatable)")
	flags.IntVar(&f.MaxQueries, "loki-max-queries", ingest.DefaultLokiQueries, "the highest `number` of queries a minute to each Loki")
}

func (f *lokiFlags) check() error {
	if specs := f.specs(); len(specs) > 0 {
		f.url = specs[0].URL
	}
	switch {
	case f.own.err != nil:
		return fmt.Errorf("--loki: %w", f.own.err)
	case f.url == "" && (len(f.Selectors) > 0 || f.Tenant != ""):
		return errors.New("--loki-selector and --loki-tenant need --loki-url")
	case f.url == "" && f.access() != ingest.LokiAccess{}:
		return errors.New("--loki-username and the --loki-*-file flags need --loki-url")
	case f.url == "" && len(f.ExpectClusters) > 0:
		return errors.New("--loki-expect-cluster needs --loki-url")
	case f.since <= 0:
		return fmt.Errorf("--since must be more than 0, not %s", f.since)
	}
	return nil
}

func (f *lokiFlags) specs() []lokiSpec {
	var specs []lokiSpec
	for _, url := range f.urls {
		if url != "" { // as from a variable that is not set
			specs = append(specs, lokiSpec{URL: url})
		}
	}
	specs = append(specs, f.own.specs...)
	shared := f.lokiSpec
	shared.ClusterLabel = f.clusterLabel
	for i := range specs {
		specs[i].inherit(shared, len(specs) == 1)
	}
	return specs
}

// namesClusters reports whether some Loki says which cluster its lines are from.
func (f *lokiFlags) namesClusters() bool {
	return slices.ContainsFunc(f.specs(), func(s lokiSpec) bool { return s.ClusterLabel+s.Cluster != "" })
}

func (f *lokiFlags) options(literals []string) (all []ingest.LokiOptions) {
	for _, s := range f.specs() {
		all = append(all, ingest.LokiOptions{
			URL: s.URL, Tenant: s.Tenant, Access: s.access(), Selectors: s.Selectors, Literals: literals,
			ClusterLabel: s.ClusterLabel, Cluster: s.Cluster, ExpectClusters: s.ExpectClusters, Since: f.since, MaxQueries: s.MaxQueries,
		})
	}
	return all
}

func (f *lokiFlags) sources(literals []string, log *slog.Logger) (sources []ingest.Source, err error) {
	all := f.options(literals)
	for i, opts := range all {
		opts.Logger = log
		source, err := ingest.NewLoki(opts)
		if err != nil && len(all) > 1 {
			err = fmt.Errorf("in Loki %d of %d: %w", i+1, len(all), err)
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}
