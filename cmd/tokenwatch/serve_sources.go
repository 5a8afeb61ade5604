package main

import (
	"log/slog"

	"github.com/spf13/pflag"

	"tokenwatch/ingest"
)

// directFlags turn on the sources that do without a Loki.
type directFlags struct {
	push bool
}

func (f *directFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.push, "push", false, "take logs from Alloy, Promtail, Fluent Bit or Vector at /loki/api/v1/push")
}

// plan adds the sources to a plan that already knows its cluster.
func (f *directFlags) plan(p *servePlan, log *slog.Logger) error {
	if f.push {
		source, err := ingest.NewPush(ingest.PushOptions{ClusterLabel: p.analysis.ClusterLabel, Logger: log})
		if err != nil {
			return err
		}
		p.service.Sources, p.web.Push = append(p.service.Sources, source), source
	}
	return nil
}
