// Package notify tells people of alerts: through Alertmanager, a webhook and
// Kubernetes Events.
//
// One goroutine turns reports into the state of the alerts. Each receiver has a
// goroutine of its own that brings it up to the newest state, so nothing queues,
// and a slow or dead receiver holds up nothing else.
package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"tokenwatch/internal/alert"
	"tokenwatch/model"
)

const (
	firstRetry = time.Second
	maxRetry   = 30 * time.Second
)

// Options configure a [Notifier].
type Options struct {
	Policy    alert.Policy
	Receivers []Receiver
	// Delivered hears how each request to a receiver ended; it may be nil.
	Delivered func(receiver string, err error)
	// Logger hears when a receiver starts and stops failing; it may be nil.
	Logger *slog.Logger
}

// Receiver is somewhere to send alerts. It holds no state, and so serves many terms.
type Receiver interface {
	// Name is fit for a log and a metric: it holds no secret.
	Name() string
	open() session
}

// session is what a receiver has been told in one term.
type session interface {
	// sync sends what the receiver has yet to hear of s.
	sync(ctx context.Context, s *state, done outcome) error
}

// outcome counts and logs how one request ended. A session stops at the error that it returns.
type outcome func(error) error

// Notifier serves one term as leader or stand-in.
type Notifier struct {
	opts    Options
	reports latest[model.Report]
}

// New returns a notifier that has told nobody anything.
func New(opts Options) *Notifier {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Delivered == nil {
		opts.Delivered = func(string, error) {}
	}
	return &Notifier{opts: opts, reports: make(latest[model.Report], 1)}
}

// Consider hands over the newest report. It never blocks.
func (n *Notifier) Consider(r *model.Report) { n.reports.put(r) }

// Run notifies until ctx ends. It resolves nothing on its way out: what still
// fires is for the next leader to keep firing.
func (n *Notifier) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	outlets := make([]latest[state], len(n.opts.Receivers))
	for i, r := range n.opts.Receivers {
		outlets[i] = make(latest[state], 1)
		running.Go(func() { n.serve(ctx, r, outlets[i]) })
	}
	current := &state{}
	for {
		report, ok := n.reports.take(ctx)
		if !ok {
			return
		}
		now := time.Now()
		current = current.next(report, alert.Firing(report, now, n.opts.Policy), now)
		for _, outlet := range outlets {
			outlet.put(current)
		}
	}
}

// serve keeps one receiver up to date, backing off while it fails.
func (n *Notifier) serve(ctx context.Context, r Receiver, states latest[state]) {
	log, session := n.opts.Logger.With("receiver", r.Name()), r.open()
	failing, retry := false, firstRetry
	done := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		n.opts.Delivered(r.Name(), err)
		switch {
		case errors.Is(err, errDropped):
			return nil
		case err != nil && !failing:
			log.Error("cannot notify; trying again", "error", err.Error())
		case err == nil && failing:
			log.Info("notifying works again")
		}
		failing = err != nil
		return err
	}
	for {
		s, ok := states.take(ctx)
		if !ok {
			return
		}
		err := session.sync(ctx, s, done)
		if err == nil {
			retry = firstRetry
			continue
		}
		select {
		case <-time.After(max(retry, retryAfter(err))):
			retry = min(2*retry, maxRetry)
		case <-ctx.Done():
		}
	}
}

// errDropped marks a failure that trying again would not cure.
var errDropped = errors.New("dropped")

// latest holds the newest value that its one reader has yet to take.
type latest[T any] chan *T

func (l latest[T]) put(v *T) {
	for {
		select {
		case l <- v:
			return
		default:
		}
		select {
		case <-l:
		default:
		}
	}
}

func (l latest[T]) take(ctx context.Context) (*T, bool) {
	select {
	case v := <-l:
		return v, ctx.Err() == nil
	case <-ctx.Done():
		return nil, false
	}
}
