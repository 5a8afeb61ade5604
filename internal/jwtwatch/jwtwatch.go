// Package jwtwatch reads the expiry of a JWT in a file or a named Secret, again
// and again. Only its times leave the package, never the JWT or another claim.
package jwtwatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tokenwatch/internal/jwts"
	"tokenwatch/internal/text"
	"tokenwatch/internal/wait"
	"tokenwatch/model"
)

const (
	interval    = 2 * time.Second
	readTimeout = 5 * time.Second
	// secondLook lets a writer finish: "scontrol token > file" empties the file first.
	secondLook = 500 * time.Millisecond
	// clockSlack is how far the issuer's clock may be ahead of ours.
	clockSlack = time.Minute
)

// Watch follows the JWT in one place.
type Watch struct {
	subject model.Subject
	fetch   func(context.Context) ([]byte, error)
	// running is a fetch that has outlasted its time. A hung mount heeds no
	// context, so it is waited for rather than joined by more.
	running chan fetched
}

type fetched struct {
	raw []byte
	err error
}

// Reading is the outcome of one look.
type Reading struct {
	Time time.Time
	// Err is why no expiry could be read.
	Err error
	// News is an [model.EventJWT] if the outcome differs from the last. Its
	// Expires is zero, and its Text the reason, if there is an error.
	News []model.Event
}

// Subject names the JWT in reports.
func (w *Watch) Subject() model.Subject { return w.subject }

// Run delivers a reading every few seconds until ctx ends. Call it once.
func (w *Watch) Run(ctx context.Context, deliver func(Reading)) {
	var told string
	for {
		claims, err := w.read(ctx)
		if err != nil && wait.For(ctx, secondLook) {
			claims, err = w.read(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		reading := Reading{Time: time.Now().UTC(), Err: err}
		if event := w.event(claims, &reading); event.Text != told {
			told, reading.News = event.Text, []model.Event{event}
		}
		deliver(reading)
		if !wait.For(ctx, interval) {
			return
		}
	}
}

func (w *Watch) event(claims jwts.Claims, r *Reading) model.Event {
	e := model.Event{Kind: model.EventJWT, Subject: w.subject, Time: r.Time, Origin: model.Origin{Source: w.subject.WatchName()}}
	if r.Err != nil {
		e.Text = text.Mask(r.Err.Error())
		return e
	}
	// A JWT that does not say when its life began has at least what is left of it.
	e.From, e.Expires = cmp.Or(claims.IssuedAt, claims.NotBefore, r.Time.Truncate(time.Second)), claims.Expires
	e.Text = fmt.Sprintf("The JWT has exp %s", model.At(e.Expires))
	if !r.Time.Before(e.Expires) {
		e.Text += ", which has passed"
	}
	return e
}

func (w *Watch) read(ctx context.Context) (jwts.Claims, error) {
	raw, err := w.fetchInTime(ctx)
	if err != nil {
		return jwts.Claims{}, err
	}
	claims, err := jwts.Decode(raw)
	switch {
	case err != nil:
		return claims, fmt.Errorf("what it holds is %w", err)
	case claims.Expires.IsZero():
		return claims, errors.New("its JWT has no exp claim between 1970 and 2200, so there is no expiry to watch")
	case time.Until(claims.NotBefore) > clockSlack:
		return claims, fmt.Errorf("its JWT is not valid before %s: compare the issuer's clock with this host's", model.At(claims.NotBefore))
	}
	return claims, nil
}

func (w *Watch) fetchInTime(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if len(w.running) > 0 { // what it read is old by now
		w.running = nil
	}
	if w.running == nil {
		done := make(chan fetched, 1)
		w.running = done
		go func() {
			raw, err := w.fetch(ctx)
			done <- fetched{raw, err}
		}()
	}
	select {
	case f := <-w.running:
		w.running = nil
		timedOut := f.err != nil && (ctx.Err() != nil || errors.Is(f.err, context.DeadlineExceeded))
		if !timedOut {
			return f.raw, f.err
		}
	case <-ctx.Done():
	}
	return nil, fmt.Errorf("reading it takes more than %s", readTimeout)
}
