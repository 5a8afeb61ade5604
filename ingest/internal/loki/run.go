package loki

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"tokenwatch/model"
)

const (
	pollEvery   = 2 * time.Second
	maxPause    = 15 * time.Second
	pollTimeout = 10 * time.Second

	// backlogPause spares a shared Loki between pages of history.
	backlogPause    = 100 * time.Millisecond
	maxBacklogPause = time.Minute
	backlogTimeout  = 30 * time.Second
)

// Run delivers to sink until ctx ends, resuming after a stored position.
func (p *Poller) Run(ctx context.Context, stored []byte, sink Sink) {
	r := &reader{pager: p.newPager(pollTimeout), sink: sink, pos: p.resume(stored, time.Now()), seen: map[key]struct{}{}}
	var backfill sync.WaitGroup
	defer backfill.Wait()
	pages := make(chan page)
	var inbox <-chan page // open while Loki and the store are both working
	startBackfill := sync.OnceFunc(func() {
		from, to := r.pos.Backlog, r.pos.Floor
		backfill.Go(func() { p.fetchBacklog(ctx, from, to, pages) })
	})
	var waiting *page // fetched, but not yet stored

	timer, pause := time.NewTimer(0), pollEvery
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case pg := <-inbox:
			waiting = &pg
		case <-timer.C:
			if r.poll(ctx) {
				startBackfill()
				inbox, pause = pages, pollEvery
			} else {
				inbox, pause = nil, min(pause*3/2, maxPause)
			}
			timer.Reset(jitter(pause))
		}
		if waiting != nil && inbox != nil {
			if r.storeBacklog(ctx, *waiting) {
				waiting = nil
			} else {
				inbox = nil
			}
		}
	}
}

// fetchBacklog runs beside the polls, so that a slow query of history delays none.
func (p *Poller) fetchBacklog(ctx context.Context, from, to int64, pages chan<- page) {
	pager, pause := p.newPager(backlogTimeout), backlogPause
	for from < to {
		select {
		case <-ctx.Done():
			return
		case <-time.After(jitter(pause)):
		}
		pg, err := pager.read(ctx, from, to)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			p.log.Warn("Cannot read older lines; trying again", "from", time.Unix(0, from).UTC(), "error", err)
			pause = min(max(2*pause, pollEvery), maxBacklogPause)
			continue
		}
		select {
		case <-ctx.Done():
			return
		case pages <- pg:
			from, pause = pg.next, backlogPause
		}
	}
}

func (r *reader) storeBacklog(ctx context.Context, pg page) bool {
	batch, pos := Batch{Lines: pg.lines}, r.pos
	if pg.crowded {
		batch.Gaps = []model.Span{span(pg.next-1, pg.next)}
	}
	pos.Backlog = pg.next
	return r.deliver(ctx, batch, pos)
}

// jitter keeps instances that started together from querying together.
func jitter(d time.Duration) time.Duration { return d*9/10 + rand.N(d/5) }
