package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"tokenwatch/internal/jwtwatch"
	"tokenwatch/internal/kube"
)

// maxWatchedJWTs keeps the polling of Secrets within the client's rate limit.
const maxWatchedJWTs = 200

// beyondFlags name what is watched or woken besides Slinky's Tokens.
type beyondFlags struct {
	secrets, files []string
}

func (f *beyondFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.secrets, "watch-secret", nil, "watch the expiry of the JWT in the Secret at `namespace/name[:key]` (repeatable; default key: SLURM_JWT)")
	flags.StringArrayVar(&f.files, "watch-file", nil, "watch the expiry of the JWT in the file at this `path` (repeatable)")
}

// plan comes after the cluster is planned.
func (f *beyondFlags) plan(p *servePlan) error {
	if n := len(f.secrets) + len(f.files); n > maxWatchedJWTs {
		return fmt.Errorf("--watch-secret and --watch-file name %d JWTs; the limit is %d", n, maxWatchedJWTs)
	}
	for _, path := range f.files {
		watch, err := jwtwatch.File(p.service.Cluster, path)
		if err != nil {
			return fmt.Errorf("--watch-file: %w", err)
		}
		p.service.JWTs = append(p.service.JWTs, watch)
	}
	return f.planSecrets(p)
}

func (f *beyondFlags) planSecrets(p *servePlan) error {
	if len(f.secrets) == 0 {
		return nil
	}
	client, err := kube.NewClient(p.repair.Config)
	if err != nil {
		return fmt.Errorf("--watch-secret: %w", err)
	}
	for _, address := range f.secrets {
		watch, err := jwtwatch.Secret(p.service.Cluster, address, client)
		if err != nil {
			return fmt.Errorf("--watch-secret: %w", err)
		}
		p.service.JWTs = append(p.service.JWTs, watch)
	}
	return nil
}
