package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"tokenwatch/internal/alert"
	"tokenwatch/internal/httpserver"
	"tokenwatch/internal/kube"
	"tokenwatch/internal/metrics"
	"tokenwatch/internal/notify"
	"tokenwatch/remediate"
)

// notifyFlags say who is told of what.
type notifyFlags struct {
	alerts, labels          []string
	runbookURL, externalURL string

	alertmanagers                             []string
	username, passwordFile, tokenFile, caFile string

	webhookURL, webhookURLFile, webhookFormat string

	events bool
}

func (f *notifyFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.alertmanagers, "alertmanager-url", nil, "send alerts to the Alertmanager at this `URL` (repeatable: give every peer)")
	flags.StringVar(&f.username, "alertmanager-username", "", "`name` for Alertmanager's basic authentication")
	flags.StringVar(&f.passwordFile, "alertmanager-password-file", "", "`file` that holds that user's password")
	flags.StringVar(&f.tokenFile, "alertmanager-token-file", "", "`file` that holds a bearer token for Alertmanager")
	flags.StringVar(&f.caFile, "alertmanager-ca-file", "", "`file` of the authorities that sign Alertmanager's certificate (default: the system's)")
	flags.StringVar(&f.webhookURL, "webhook-url", "", "post alerts to this `URL` when they fire and resolve")
	flags.StringVar(&f.webhookURLFile, "webhook-url-file", "", "`file` that holds the webhook's URL, if that is a secret")
	flags.StringVar(&f.webhookFormat, "webhook-format", "json", "`form` of the webhook's messages: json or slack")
	flags.BoolVar(&f.events, "events", true, "with --remediate on, write Kubernetes Events on Tokens")
	flags.StringSliceVar(&f.alerts, "alert", nil, "send only the alert of this `name` (repeatable; default: all)")
	flags.StringArrayVar(&f.labels, "alert-label", nil, "add this `name=value` to every alert (repeatable)")
	flags.StringVar(&f.runbookURL, "runbook-url", "", "`URL` of the runbook, for alerts to link to (default: the dashboard)")
	flags.StringVar(&f.externalURL, "external-url", "", "`URL` at which people reach the dashboard, for alerts to link to and OIDC to return to")
}

// plan adds the notifier. The cluster must be planned first.
func (f *notifyFlags) plan(p *servePlan, log *slog.Logger) error {
	opts := notify.Options{Policy: alert.Policy{Started: time.Now()}, Logger: log}
	for _, s := range f.alerts {
		name, err := alert.ParseName(s)
		if err != nil {
			return fmt.Errorf("--alert: %w", err)
		}
		opts.Policy.Only = append(opts.Policy.Only, name)
	}
	format, err := f.format()
	if err != nil {
		return err
	}
	alertmanagers, alertmanagerErr := f.alertmanagerReceivers(format)
	webhook, webhookErr := f.webhookReceivers(format)
	events, eventsErr := f.eventReceivers(p, log)
	if err := errors.Join(alertmanagerErr, webhookErr, eventsErr); err != nil {
		return err
	}
	opts.Receivers = slices.Concat(alertmanagers, webhook, events)
	var names []string
	for _, r := range opts.Receivers {
		names = append(names, r.Name())
	}
	p.metrics.Alerts, p.metrics.Deliveries = opts.Policy, metrics.NewDeliveries(names...)
	opts.Delivered = p.metrics.Deliveries.Count
	if len(opts.Receivers) > 0 {
		p.notifier = func() duty { return notify.New(opts) }
	}
	return nil
}

func (f *notifyFlags) format() (notify.Format, error) {
	labels, err := notify.ParseLabels(f.labels)
	if err != nil {
		return notify.Format{}, fmt.Errorf("--alert-label: %w", err)
	}
	return notify.Format{Labels: labels, Runbook: f.runbookURL, Dashboard: f.externalURL},
		errors.Join(checkLink("--runbook-url", f.runbookURL), checkLink("--external-url", f.externalURL))
}

func checkLink(flag, link string) error {
	if link == "" {
		return nil
	}
	u, err := notify.ParseURL(link)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", flag, err)
	case u.User != nil:
		return fmt.Errorf("%s must hold no credentials, since every alert shows it", flag)
	}
	return nil
}

func (f *notifyFlags) alertmanagerReceivers(format notify.Format) ([]notify.Receiver, error) {
	if len(f.alertmanagers) == 0 && f.username+f.passwordFile+f.tokenFile+f.caFile != "" {
		return nil, errors.New("the other --alertmanager flags need --alertmanager-url")
	}
	authorization, err := f.authorization()
	if err != nil {
		return nil, err
	}
	transport, err := trusting(f.caFile)
	if err != nil {
		return nil, fmt.Errorf("--alertmanager-ca-file: %w", err)
	}
	var receivers []notify.Receiver
	for _, address := range f.alertmanagers {
		u, err := notify.ParseURL(address)
		if err != nil {
			return nil, fmt.Errorf("--alertmanager-url: %w", err)
		}
		next := &notify.Alertmanager{URL: u, Format: format, Authorization: authorization, Transport: transport}
		if slices.ContainsFunc(receivers, func(r notify.Receiver) bool { return r.Name() == next.Name() }) {
			return nil, fmt.Errorf("--alertmanager-url: %s is given twice", next.Name())
		}
		receivers = append(receivers, next)
	}
	return receivers, nil
}

// authorization returns nil if there are no credentials. Their files are read
// for each request, so they may rotate.
func (f *notifyFlags) authorization() (func() (string, error), error) {
	flag, path, header := "--alertmanager-token-file", f.tokenFile, func(token string) string { return "Bearer " + token }
	switch {
	case (f.username == "") != (f.passwordFile == ""):
		return nil, errors.New("--alertmanager-username and --alertmanager-password-file need each other")
	case f.username != "" && f.tokenFile != "":
		return nil, errors.New("--alertmanager-username and --alertmanager-token-file contradict each other: give one")
	case strings.Contains(f.username, ":"):
		return nil, errors.New("--alertmanager-username cannot hold a colon")
	case f.username != "":
		flag, path, header = "--alertmanager-password-file", f.passwordFile, func(password string) string {
			return "Basic " + base64.StdEncoding.EncodeToString([]byte(f.username+":"+password))
		}
	case f.tokenFile == "":
		return nil, nil
	}
	read := func() (string, error) {
		secret, err := httpserver.ReadToken(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", flag, err)
		}
		return header(secret), nil
	}
	_, err := read()
	return read, err
}

// trusting returns a transport that trusts only the certificates in caFile, or nil if there is none.
func trusting(caFile string) (http.RoundTripper, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute}, nil
}

func (f *notifyFlags) webhookReceivers(format notify.Format) ([]notify.Receiver, error) {
	switch given := f.webhookURL+f.webhookURLFile != ""; {
	case f.webhookFormat != "json" && f.webhookFormat != "slack":
		return nil, fmt.Errorf("--webhook-format must be json or slack, not %q", f.webhookFormat)
	case f.webhookURL != "" && f.webhookURLFile != "":
		return nil, errors.New("--webhook-url and --webhook-url-file contradict each other: give one")
	case !given && f.webhookFormat != "json":
		return nil, errors.New("--webhook-format needs --webhook-url or --webhook-url-file")
	case !given:
		return nil, nil
	}
	if _, err := f.webhookAddress(); err != nil {
		return nil, err
	}
	return []notify.Receiver{&notify.Webhook{URL: f.webhookAddress, Slack: f.webhookFormat == "slack", Format: format}}, nil
}

func (f *notifyFlags) webhookAddress() (u *url.URL, err error) {
	flag, address := "--webhook-url", f.webhookURL
	if f.webhookURLFile != "" {
		flag = "--webhook-url-file"
		address, err = httpserver.ReadToken(f.webhookURLFile)
	}
	if err == nil {
		u, err = notify.ParseURL(address)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return u, nil
}

// eventReceivers returns none for a dry run, which writes nothing to the cluster.
func (f *notifyFlags) eventReceivers(p *servePlan, log *slog.Logger) ([]notify.Receiver, error) {
	if !f.events || p.repair.Mode != remediate.On {
		return nil, nil
	}
	writer, err := kube.NewEventWriter(p.repair.Config, p.repair.Actor)
	if err != nil {
		return nil, err
	}
	return []notify.Receiver{&notify.Events{Write: writer.Write, Cluster: p.repair.Cluster, Namespaces: p.repair.Namespaces, Logger: log}}, nil
}
