package loki

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"tokenwatch/internal/wait"
)

const (
	pollEvery = 2 * time.Second
	// pollTimeout lets a Loki that hangs show within 12 s.
	pollTimeout = 8 * time.Second
	// maxPause is the longest back-off after a 429, or a store that refuses.
	maxPause = 30 * time.Second
	// knockTimeout is what a Loki in good health needs, at most, for one recent line.
	knockTimeout = 3 * time.Second
)

// Run delivers to sink until ctx ends, resuming after a stored position. Each
// selector is read on its own, so that none waits for another.
func (p *Poller) Run(ctx context.Context, stored []byte, sink Sink) {
	g := &ledger{sink: sink, pos: p.resume(stored, time.Now()), probeNow: make(chan struct{}, 1)}
	for i, query := range p.queries {
		g.lanes = append(g.lanes, &standing{id: hash(query), selector: p.selectors[i]})
	}
	budget := newBudget(p.maxQueries, len(p.queries))
	var running sync.WaitGroup
	for i, query := range p.queries {
		r := &reader{ledger: g, standing: g.lanes[i], pager: p.newPager(pollTimeout).within(budget, forPoll, query), oldest: p.oldest, seen: map[key]struct{}{}}
		b := &backfill{ledger: g, standing: g.lanes[i], pager: p.newPager(backlogTimeout).within(budget, forBacklog, query), log: p.log}
		running.Go(func() { r.run(ctx) })
		running.Go(func() { b.run(ctx) })
	}
	p.newProber(g, budget).run(ctx)
	running.Wait()
}

func (r *reader) run(ctx context.Context) {
	every := r.pager.budget.pollEvery
	for pause := every; ; {
		err := r.poll(ctx)
		f, _ := errors.AsType[*failure](err)
		switch {
		case errors.Is(err, errNotStored), f != nil && f.busy:
			pause = max(min(2*pause, maxPause), every)
		case f != nil && f.heavy && r.awaitAnswer(ctx):
			pause = every
			continue
		default:
			pause = every
		}
		if !wait.For(ctx, jitter(pause)) {
			return
		}
	}
}

// awaitAnswer follows a query that got no answer. It knocks until Loki answers
// at all, which tells a page that was too large from an outage, and reports
// whether an outage has just ended.
func (r *reader) awaitAnswer(ctx context.Context) bool {
	if r.knock(ctx, knockTimeout) == nil {
		return false
	}
	// One patient knock runs beside the short ones, in case Loki is only slow.
	patient, cancel := context.WithCancel(ctx)
	var knocking sync.WaitGroup
	defer knocking.Wait()
	defer cancel()
	slow := make(chan time.Duration, 1)
	knocking.Go(func() {
		for start := time.Now(); ; start = time.Now() {
			if r.knock(patient, maxTimeout) == nil {
				slow <- time.Since(start)
				return
			}
			if !wait.For(patient, maxPause) {
				return
			}
		}
	})
	for pause := r.pager.budget.pollEvery; wait.For(ctx, jitter(pause)); {
		start := time.Now()
		err := r.knock(ctx, knockTimeout)
		if err == nil {
			r.pager.reset()
			return true
		}
		select {
		case took := <-slow:
			r.pager.timeout = min(max(2*took, r.pager.timeout), maxTimeout)
			return false
		default:
		}
		r.ledger.fail(ctx, r.standing, err)
		if f, ok := errors.AsType[*failure](err); !ok || !f.heavy {
			r.pager.reset()
			return false
		}
		pause = max(r.pager.budget.pollEvery-time.Since(start), backlogPause)
	}
	return false
}

// knock asks for one line of the last minute.
func (r *reader) knock(ctx context.Context, timeout time.Duration) error {
	if err := r.pager.budget.spend(ctx, forPoll); err != nil {
		return err
	}
	now := time.Now()
	_, err := r.pager.client.query(ctx, request{query: r.pager.queries[0], from: now.Add(-window).UnixNano(), to: now.UnixNano(), limit: 1}, timeout)
	return err
}

// jitter keeps instances that started together from querying together.
func jitter(d time.Duration) time.Duration { return d*9/10 + rand.N(d/5) }
