package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"tokenwatch/internal/httpserver"
	"tokenwatch/web"
)

// accessFlags say who may reach the dashboard, and how.
type accessFlags struct {
	tokenFile, pushTokenFile, metricsTokenFile string
	generate, insecureNoAuth                   bool
	oidc                                       oidcFlags
	certFile, keyFile, pathPrefix              string
}

type oidcFlags struct {
	config             web.OIDC
	secretFile, caFile string
}

const defaultGroupsClaim = "groups"

func (f *accessFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.tokenFile, "auth-token-file", "", "require the bearer token in this `file`, which may be replaced while running")
	flags.BoolVar(&f.generate, "generate-auth-token", false, "require a bearer token that is made once, kept in --data-dir, and printed by the command auth-token")
	flags.StringVar(&f.pushTokenFile, "push-token-file", "", "`file` with a token that opens only the push route, as a bearer token or a password")
	flags.StringVar(&f.metricsTokenFile, "metrics-token-file", "", "`file` with a bearer token that opens only /metrics")
	flags.BoolVar(&f.insecureNoAuth, "insecure-no-auth", false, "allow listening beyond loopback, and any Host, with no authentication")

	c := &f.oidc.config
	flags.StringVar(&c.Issuer, "oidc-issuer-url", "", "log people in through the OpenID Connect provider at this `URL`")
	flags.StringVar(&c.ClientID, "oidc-client-id", "", "`ID` of tokenwatch at the provider")
	flags.StringVar(&f.oidc.secretFile, "oidc-client-secret-file", "", "`file` with the client's secret, which also signs sessions")
	flags.StringArrayVar(&c.Viewers, "oidc-viewer-group", nil, "members of this `group` may view (repeatable)")
	flags.StringArrayVar(&c.Repairers, "oidc-repairer-group", nil, "members of this `group` may view and nudge (repeatable)")
	flags.StringVar(&c.GroupsClaim, "oidc-groups-claim", defaultGroupsClaim, "`claim` of the ID token that lists groups; dots lead into nested claims")
	flags.StringSliceVar(&c.Scopes, "oidc-scope", nil, "ask for this `scope` beside openid (repeatable; default: profile, email, and groups if offered)")
	flags.StringVar(&f.oidc.caFile, "oidc-ca-file", "", "trust the provider by the certificates in this PEM `file`")

	flags.StringVar(&f.certFile, "tls-cert-file", "", "serve HTTPS with the certificate in this PEM `file`, which may be replaced while running")
	flags.StringVar(&f.keyFile, "tls-key-file", "", "PEM `file` with the certificate's key")
	flags.StringVar(&f.pathPrefix, "path-prefix", "", "also answer under this `path`, for a proxy that does not strip it (default: the path of --external-url)")
}

func (f *accessFlags) authenticates() bool { return f.tokenFile != "" || f.oidc.config.Issuer != "" }

func (f *accessFlags) check(push bool) error {
	switch {
	case f.tokenFile != "" && f.insecureNoAuth:
		return errors.New("--auth-token-file and --insecure-no-auth contradict each other: give one")
	case f.authenticates() && f.insecureNoAuth:
		return errors.New("--oidc-issuer-url and --insecure-no-auth contradict each other: give one")
	case f.pushTokenFile != "" && !push:
		return errors.New("--push-token-file needs --push")
	case push && f.authenticates() && f.tokenFile+f.pushTokenFile == "":
		return errors.New("--push needs --push-token-file, as agents cannot log in by OIDC")
	case (f.certFile == "") != (f.keyFile == ""):
		return errors.New("--tls-cert-file and --tls-key-file need each other")
	case strings.ContainsAny(f.pathPrefix, ":?#"):
		return fmt.Errorf("--path-prefix %q must be a path, such as /tokenwatch", f.pathPrefix)
	}
	return nil
}

// plan sets up access to the dashboard, which people reach at externalURL if that is not empty.
func (f *accessFlags) plan(p *servePlan, externalURL string, log *slog.Logger) (err error) {
	if err := checkLink("--external-url", externalURL); err != nil {
		return err
	}
	external, err := url.Parse(externalURL)
	if err != nil {
		return fmt.Errorf("--external-url: %w", err)
	}
	opts := &p.web
	opts.ExternalURL, opts.PathPrefix = externalURL, cmp.Or(f.pathPrefix, external.Path)
	opts.LocalOnly = !f.authenticates() && !f.insecureNoAuth
	if err := f.planTokens(opts); err != nil {
		return err
	}
	if opts.OIDC, err = f.oidc.options(externalURL); err != nil {
		return err
	}
	if opts.OIDC != nil && opts.AuthToken == nil && opts.MetricsToken == nil {
		log.Warn("Prometheus cannot log in by OIDC: give --metrics-token-file to let it read /metrics")
	}
	if f.certFile != "" {
		if p.tls, err = httpserver.TLSConfig(f.certFile, f.keyFile, log); err != nil {
			return fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
		}
	}
	return nil
}

func (f *accessFlags) planTokens(opts *web.Options) error {
	var authErr, pushErr, metricsErr error
	var main, push, metrics string
	opts.AuthToken, main, authErr = secretFile("--auth-token-file", f.tokenFile)
	opts.PushToken, push, pushErr = secretFile("--push-token-file", f.pushTokenFile)
	opts.MetricsToken, metrics, metricsErr = secretFile("--metrics-token-file", f.metricsTokenFile)
	if main != "" && (main == push || main == metrics) {
		return errors.New("the token for pushes or metrics is that of --auth-token-file, so it would open every route: give it its own")
	}
	return errors.Join(authErr, pushErr, metricsErr)
}

// options returns nil if there is to be no OIDC. It does not contact the provider.
func (f *oidcFlags) options(externalURL string) (*web.OIDC, error) {
	c := f.config
	groups := slices.Concat(c.Viewers, c.Repairers)
	if c.Issuer == "" {
		if c.ClientID+f.secretFile+f.caFile != "" || len(groups)+len(c.Scopes) > 0 || c.GroupsClaim != defaultGroupsClaim {
			return nil, errors.New("the other --oidc flags need --oidc-issuer-url")
		}
		return nil, nil
	}
	switch issuer, err := url.Parse(c.Issuer); {
	case err != nil || issuer.Host == "" || issuer.User != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !httpserver.IsLoopback(issuer.Hostname())):
		return nil, errors.New("--oidc-issuer-url must be an https URL without credentials, such as https://sso.example.org; http is for loopback only")
	case c.ClientID == "" || f.secretFile == "":
		return nil, errors.New("--oidc-issuer-url needs --oidc-client-id and --oidc-client-secret-file")
	case len(groups) == 0:
		return nil, errors.New("--oidc-issuer-url needs --oidc-viewer-group or --oidc-repairer-group, to say who is let in")
	case slices.Contains(groups, "") || c.GroupsClaim == "":
		return nil, errors.New("--oidc-viewer-group, --oidc-repairer-group and --oidc-groups-claim cannot be empty")
	case externalURL == "":
		return nil, errors.New("--oidc-issuer-url needs --external-url, to which the provider sends people back")
	}
	var err error
	if c.ClientSecret, _, err = secretFile("--oidc-client-secret-file", f.secretFile); err != nil {
		return nil, err
	}
	if c.Transport, err = trusting(f.caFile); err != nil {
		return nil, fmt.Errorf("--oidc-ca-file: %w", err)
	}
	return &c, nil
}

// listen binds the dashboard's address, and says where a browser on this machine finds it.
func (p *servePlan) listen(address *net.TCPAddr) (net.Listener, string, error) {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("--listen: %w", err)
	}
	local := httpserver.URL(listener.Addr().(*net.TCPAddr))
	if p.tls == nil {
		return listener, local, nil
	}
	return tls.NewListener(listener, p.tls), strings.Replace(local, "http:", "https:", 1), nil
}
