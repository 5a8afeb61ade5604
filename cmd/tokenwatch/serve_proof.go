package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/slurmrest"
	"tokenwatch/remediate"
)

// proofFlags say which slurmrestd confirms a repair.
type proofFlags struct {
	urls   []string
	caFile string
}

func (f *proofFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.urls, "slurmrestd-url", nil, "confirm repairs by showing the new JWT to the slurmrestd at this `URL`; NAMESPACE=URL is for one namespace's Tokens (repeatable)")
	flags.StringVar(&f.caFile, "slurmrestd-ca-file", "", "`file` of the authorities that sign slurmrestd's certificate (default: the system's)")
}

// fill sets the Prove of opts, which must know its cluster and namespaces.
func (f *proofFlags) fill(opts *remediate.Options) error {
	switch {
	case len(f.urls) == 0 && f.caFile != "":
		return errors.New("--slurmrestd-ca-file needs --slurmrestd-url")
	case len(f.urls) == 0:
		return nil
	}
	roots, err := authorities(f.caFile)
	if err != nil {
		return fmt.Errorf("--slurmrestd-ca-file: %w", err)
	}
	servers := slurmrestds{}
	for _, value := range f.urls {
		if err := servers.add(value, roots, opts.Namespaces); err != nil {
			return fmt.Errorf("--slurmrestd-url: %w", err)
		}
	}
	if opts.Config == nil {
		return fmt.Errorf("--slurmrestd-url: %w", kube.ErrNoCluster)
	}
	opts.Prove = servers.prove
	return nil
}

// slurmrestds has each namespace's server, and under "" the one for the rest.
type slurmrestds map[string]*slurmrest.Client

func (s slurmrestds) add(value string, roots *x509.CertPool, watched []string) error {
	namespace, address, named := strings.Cut(value, "=")
	if !named || strings.Contains(namespace, "/") {
		namespace, address, named = "", value, false
	}
	switch {
	case named && len(validation.IsDNS1123Label(namespace)) > 0:
		return errors.New("what stands before = must be the name of a namespace")
	case named && len(watched) > 0 && !slices.Contains(watched, namespace):
		return fmt.Errorf("%s is not among the namespaces of --namespace", namespace)
	case named && s[namespace] != nil:
		return fmt.Errorf("the namespace %s is given twice", namespace)
	case s[namespace] != nil:
		return errors.New("only one may be for all namespaces: write the others as NAMESPACE=URL")
	}
	client, err := slurmrest.New(address, roots)
	s[namespace] = client
	return err
}

func (s slurmrestds) prove(ctx context.Context, namespace, user string, jwt []byte) error {
	server := cmp.Or(s[namespace], s[""])
	if server == nil {
		return fmt.Errorf("no --slurmrestd-url is for the namespace %s", namespace)
	}
	err := server.Check(ctx, user, jwt)
	if errors.Is(err, slurmrest.ErrRefused) {
		return refusedBySlurm{err}
	}
	return err
}

// refusedBySlurm matches [remediate.ErrRefused], and keeps its own words.
type refusedBySlurm struct{ error }

func (refusedBySlurm) Is(target error) bool { return target == remediate.ErrRefused }
