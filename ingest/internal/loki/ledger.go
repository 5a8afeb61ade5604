package loki

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"tokenwatch/model"
)

// maxStrikes is how often a selector may fail alone before the others go on without it.
const maxStrikes = 3

// ledger is what the goroutines of a run share. It makes one source of the
// selectors: every batch states the position, backlog and trouble of them all.
type ledger struct {
	sink Sink
	// probeNow asks for a probe ahead of its time.
	probeNow chan struct{}

	mu    sync.Mutex // held while the sink stores
	pos   position   // changes only once the sink has stored it
	lanes []*standing
	// silent has the clusters that the last probe found no line of.
	silent map[string]bool
}

// standing is how one selector is doing.
type standing struct {
	id, selector     string
	caughtUp, failed time.Time
	err              error
	strikes          int
	// idle means that the selector matches no line at all.
	idle bool
	// found means that it has matched a line since its cursor was marked Empty.
	found bool
}

func (s *standing) works() bool    { return s.err == nil && !s.caughtUp.IsZero() }
func (s *standing) setAside() bool { return s.strikes >= maxStrikes }

// look returns a selector's cursor, and whether its polls work.
func (g *ledger) look(s *standing) (c cursor, works bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pos.Cursors[s.id], s.works()
}

// mustRewind reports whether a selector that matched nothing now does.
func (g *ledger) mustRewind(s *standing) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return s.found && g.pos.Cursors[s.id].Empty
}

// markEmpty returns the position with the probed selectors that match nothing marked.
func (g *ledger) markEmpty(probed []string, allSilent bool) position {
	pos := g.pos
	pos.Cursors = maps.Clone(pos.Cursors)
	for _, s := range g.lanes {
		if !slices.Contains(probed, s.selector) {
			continue
		}
		if s.found = !allSilent && !s.idle; !s.found {
			c := pos.Cursors[s.id]
			c.Empty = true
			pos.Cursors[s.id] = c
		}
	}
	return pos
}

// fail reports that a selector cannot be read.
func (g *ledger) fail(ctx context.Context, s *standing, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.ContainsFunc(g.lanes, func(other *standing) bool { return other != s && other.works() && other.caughtUp.After(s.failed) }) {
		s.strikes++
	} else if !s.setAside() {
		s.strikes = 0
	}
	s.err, s.failed = err, time.Now()
	_ = g.send(ctx, Batch{}, g.pos, false) // the next failure says it again
}

// polled delivers a page of a poll.
func (g *ledger) polled(ctx context.Context, s *standing, batch Batch, move func(cursor) cursor) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := *s
	// One good page ends no trouble: the next may be the one that always fails.
	if !batch.CaughtUp.IsZero() {
		s.caughtUp, s.strikes, s.err = batch.CaughtUp, 0, nil
		for _, other := range g.lanes {
			if !other.setAside() && other.caughtUp.Before(batch.CaughtUp) {
				batch.CaughtUp = other.caughtUp
			}
		}
	}
	if err := g.store(ctx, s, batch, move); err != nil {
		*s = before
		return err
	}
	if before.caughtUp.IsZero() && s.works() {
		g.wakeProbe()
	}
	return nil
}

// backfilled delivers a page of the backlog, which runs from from to next.
func (g *ledger) backfilled(ctx context.Context, s *standing, batch Batch, from, next int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.store(ctx, s, batch, func(c cursor) cursor {
		if c.Backlog == from { // or else it was rewound meanwhile
			c.Backlog = next
		}
		return c
	})
}

func (g *ledger) store(ctx context.Context, s *standing, batch Batch, move func(cursor) cursor) error {
	pos := g.pos
	pos.Cursors = maps.Clone(pos.Cursors)
	pos.Cursors[s.id] = move(pos.Cursors[s.id])
	g.hear(batch.Lines)
	if len(batch.Lines) > 0 {
		s.idle, s.found = false, true
	}
	// An idle poll carries no position, so it costs the store no write.
	err := g.send(ctx, batch, pos, len(batch.Lines) > 0 || pos.Cursors[s.id] != g.pos.Cursors[s.id])
	if slices.ContainsFunc(batch.Lines, func(l Line) bool { return g.silent[l.Cluster] || g.silent[""] }) {
		g.silent = nil
		g.wakeProbe()
	}
	return err
}

func (g *ledger) wakeProbe() {
	select {
	case g.probeNow <- struct{}{}:
	default:
	}
}

// hear notes that the lines' clusters are alive.
func (g *ledger) hear(lines []Line) {
	now := time.Now().UnixNano()
	for _, line := range lines {
		if at, known := g.pos.Clusters[line.Cluster]; known || len(g.pos.Clusters) < maxClusters {
			g.pos.Clusters[line.Cluster] = min(max(at, line.At), now)
		}
	}
}

func (g *ledger) send(ctx context.Context, batch Batch, pos position, save bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	batch.Backlog, batch.Err = g.backlog(pos), g.trouble()
	if save {
		batch.Position = pos.encode()
	}
	if err := g.sink(ctx, batch); err != nil {
		return err
	}
	g.pos = pos
	return nil
}

func (g *ledger) backlog(pos position) model.Span {
	from, to := int64(math.MaxInt64), int64(0)
	for _, s := range g.lanes {
		if c := pos.Cursors[s.id]; c.Backlog < c.Floor && !s.setAside() {
			from, to = min(from, c.Backlog), max(to, c.Floor)
		}
	}
	if from >= to {
		return model.Span{}
	}
	return span(from, to)
}

// trouble names the selectors that fail or match nothing. Where all fail, one
// error says it, and where all match nothing, the probe does.
func (g *ledger) trouble() error {
	if !slices.ContainsFunc(g.lanes, func(s *standing) bool { return s.err == nil }) {
		return g.lanes[0].err
	}
	someMatch := slices.ContainsFunc(g.lanes, func(s *standing) bool { return !s.idle })
	var each []string
	for _, s := range g.lanes {
		if s.err != nil {
			each = append(each, fmt.Sprintf("selector %s: %v", s.selector, s.err))
		} else if s.idle && someMatch {
			each = append(each, fmt.Sprintf("selector %s matches no line; correct or remove it", s.selector))
		}
	}
	if len(each) == 0 {
		return nil
	}
	return errors.New(strings.Join(each, "; "))
}
