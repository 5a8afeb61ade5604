package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"tokenwatch/internal/text"
)

const (
	resendEvery = 30 * time.Second
	// validFor is how long Alertmanager keeps an alert firing without word from
	// us, which is enough for a restart or a new leader.
	validFor = 4 * time.Minute
	// maxBatch bounds the alerts in one request.
	maxBatch = 500

	alertsPath = "/api/v2/alerts"
)

// Alertmanager is one Alertmanager. Each peer of a cluster needs its own.
type Alertmanager struct {
	// URL is its root, with any path prefix.
	URL    *url.URL
	Format Format
	// Authorization returns that header's value for each request; it may be nil.
	Authorization func() (string, error)
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// Name implements [Receiver].
func (a *Alertmanager) Name() string { return "alertmanager " + a.URL.Host + a.root() }

func (a *Alertmanager) root() string {
	return strings.TrimSuffix(strings.TrimRight(a.URL.Path, "/"), alertsPath)
}

func (a *Alertmanager) open() session { return &alertmanagerSession{Alertmanager: a, told: told{}} }

type alertmanagerSession struct {
	*Alertmanager
	told   told
	resent time.Time
}

// sync sends changes at once, and everything now and then: Alertmanager stores
// no alerts, so one that restarts must hear of them again.
func (a *alertmanagerSession) sync(ctx context.Context, s *state, done outcome) error {
	now := time.Now()
	due, all := a.told.news(s, now), now.Sub(a.resent) >= resendEvery
	if all {
		due = s.notices
		// What the state has forgotten has run out in Alertmanager too.
		clear(a.told)
	}
	for batch := range slices.Chunk(due, maxBatch) {
		if err := done(a.send(ctx, batch)); err != nil {
			return err
		}
		a.told.record(batch...)
	}
	if all {
		a.resent = now
	}
	return nil
}

func (a *Alertmanager) send(ctx context.Context, notices []*notice) (err error) {
	var authorization string
	if a.Authorization != nil {
		if authorization, err = a.Authorization(); err != nil {
			return err
		}
	}
	alerts := make([]wireAlert, len(notices))
	for i, n := range notices {
		alerts[i] = a.Format.wire(n)
		if n.firing() {
			alerts[i].EndsAt = time.Now().Add(validFor).UTC()
		}
	}
	address := *a.URL
	address.Path, address.RawPath = a.root()+alertsPath, ""
	err = post(ctx, a.Transport, address.String(), authorization, alerts)
	if r, ok := errors.AsType[*refusal](err); ok && (r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity) {
		return fmt.Errorf("%w: %s", err, text.Clip(text.Printable(text.Mask(r.body)), 300))
	}
	return err
}
