package notify

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

const (
	// groupWait lets alerts that start together travel together.
	groupWait = 2 * time.Second
	// The pause after a message starts at minPause, and doubles while news keeps coming.
	minPause = 5 * time.Second
	maxPause = time.Minute
	// maxListed bounds the alerts in one JSON message.
	maxListed = 1000
)

// Webhook is told once when an alert fires, and once when it resolves.
type Webhook struct {
	// URL returns the address for each request. It is a secret, and is never logged.
	URL func() (*url.URL, error)
	// Slack chooses the form of Slack's incoming webhooks over JSON.
	Slack  bool
	Format Format
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// Name implements [Receiver].
func (w *Webhook) Name() string { return "webhook" }

func (w *Webhook) open() session { return &webhookSession{Webhook: w, told: told{}} }

type webhookSession struct {
	*Webhook
	told told
	// due is when the news that is waiting goes out; zero if there is none.
	due   time.Time
	sent  time.Time
	pause time.Duration
}

func (w *webhookSession) sync(ctx context.Context, s *state, done outcome) error {
	now := time.Now()
	news := w.told.news(s, now)
	if len(news) == 0 {
		w.due = time.Time{}
		return nil
	}
	if w.due.IsZero() {
		w.due = now.Add(groupWait)
	}
	if now.Before(w.due) || now.Sub(w.sent) < w.pause {
		return nil
	}
	for len(news) > 0 {
		n := len(news)
		if !w.Slack {
			n = min(n, maxListed)
		}
		if err := w.send(ctx, news[:n], done); err != nil {
			return err
		}
		w.told.record(news[:n]...)
		news = news[n:]
	}
	if now.Sub(w.sent) >= 2*w.pause { // the news had stopped for a while
		w.pause = 0
	}
	w.pause = min(max(2*w.pause, minPause), maxPause)
	w.due, w.sent = time.Time{}, now
	return nil
}

func (w *Webhook) send(ctx context.Context, news []*notice, done outcome) error {
	address, err := w.URL()
	if err != nil {
		return done(err)
	}
	if !w.Slack {
		return done(post(ctx, w.Transport, address.String(), "", w.Format.message(news)))
	}
	if message := w.Format.slack(news); message.Text != "" {
		return done(post(ctx, w.Transport, address.String(), "", message))
	}
	return nil
}

// message has the fields that Alertmanager's webhooks have of the same name.
type message struct {
	// Status is "firing" if any of the alerts is.
	Status      string      `json:"status"`
	Receiver    string      `json:"receiver"`
	ExternalURL string      `json:"externalURL,omitempty"`
	Alerts      []wireAlert `json:"alerts"`
}

func (f Format) message(news []*notice) message {
	m := message{Status: "resolved", Receiver: "tokenwatch", ExternalURL: f.Dashboard, Alerts: make([]wireAlert, len(news))}
	for i, n := range news {
		m.Alerts[i] = f.wire(n)
		m.Alerts[i].Status = "resolved"
		if n.firing() {
			m.Status, m.Alerts[i].Status = "firing", "firing"
		}
	}
	return m
}
