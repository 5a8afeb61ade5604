package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"tokenwatch/internal/alert"
	"tokenwatch/internal/metrics"
	"tokenwatch/internal/notify"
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
