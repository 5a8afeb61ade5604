package loki

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"tokenwatch/internal/wait"
	"tokenwatch/model"
)

const (
	// Trouble that may pass is retried, often enough for a page to shrink to its least.
	maxTries  = 8
	maxTrying = 90 * time.Second
	// edgeSpan is within Loki's default limit. A query for an edge stops at its first lines.
	edgeSpan = 720 * time.Hour
	// tailLines reaches past the lines of a stack trace, which show no format.
	tailLines = 16
	// maxTails bounds the streams that are asked for their last lines.
	maxTails = 100
)

// Piece is a part of a span of history, oldest line first.
type Piece struct {
	Lines []Line
	// Edge marks lines that were read with no filter, only to show how far the
	// log runs. Those that matter are in other pieces too.
	Edge bool
	// Reached is how far the reading has come.
	Reached time.Time
	Gaps    []model.Span
}

// History delivers [from, to) once, and returns the selectors that match no
// line in it. If that is all of them, it is an error.
func (p *Poller) History(ctx context.Context, from, to time.Time, deliver func(Piece)) (idle []string, err error) {
	// Loki takes a number of up to ten digits for seconds.
	if oldest := time.Unix(10, 0); from.Before(oldest) {
		from = oldest
	}
	edges, end := p.newPager(backlogTimeout), to.UnixNano()
	edges.span, edges.maxSpan = edgeSpan, edgeSpan

	var heads []Line
	var busy []string
	for _, selector := range p.selectors {
		lines, err := edges.head(ctx, selector, from.UnixNano(), end)
		if err != nil {
			return nil, err
		}
		if heads = append(heads, lines...); len(lines) == 0 {
			idle = append(idle, selector)
		} else {
			busy = append(busy, selector)
		}
	}
	if len(heads) == 0 {
		return nil, fmt.Errorf("no line in Loki at %s matches %s from %s to %s; check the selector, the tenant and the times, as Loki answers the same if any is wrong",
			p.name, strings.Join(idle, " or "), model.At(from), model.At(to))
	}
	sortByTime(heads)
	start := heads[0].At
	deliver(Piece{Lines: heads[:1], Edge: true, Reached: time.Unix(0, start)})

	pages, latest := p.newPager(backlogTimeout), map[string]int64{}
	for at := start; at < end; {
		pg, err := retry(ctx, func() (page, error) { return pages.read(ctx, at, end) })
		if err != nil {
			return nil, err
		}
		at = pg.next
		piece := Piece{Lines: pg.lines, Reached: time.Unix(0, at)}
		if pg.crowded {
			piece.Gaps = []model.Span{span(at-1, at)}
		}
		for _, line := range pg.lines {
			latest[line.Stream] = line.At
		}
		deliver(piece)
	}

	var tails []Line
	for _, r := range tailRequests(busy, latest, start, end) {
		lines, err := edges.tail(ctx, r)
		if err != nil {
			return nil, err
		}
		tails = append(tails, lines...)
	}
	sortByTime(tails)
	deliver(Piece{Lines: distinct(tails), Edge: true, Reached: to})
	return idle, nil
}

// podPair is left out of a stream's selector, as it is often metadata, which no selector matches.
var podPair = regexp.MustCompile(`([{,])pod="(?:[^"\\]|\\.)*",?`)

// tailRequests asks for the last lines of each selector, and of each program
// that wrote a wanted line: only its own chatter shows that it ran on.
func tailRequests(selectors []string, latest map[string]int64, from, to int64) []request {
	programs := map[string]int64{}
	for stream, at := range latest {
		if matchers := strings.Trim(podPair.ReplaceAllString(stream, "$1"), "{,}"); matchers != "" {
			programs[matchers] = max(programs[matchers], at)
		}
	}
	newest := slices.SortedFunc(maps.Keys(programs), func(a, b string) int {
		return cmp.Or(cmp.Compare(programs[b], programs[a]), strings.Compare(a, b))
	})
	var requests []request
	for _, selector := range selectors {
		requests = append(requests, request{query: selector, from: from, to: to})
		for _, matchers := range newest[:min(len(newest), maxTails)] {
			requests = append(requests, request{query: "{" + matchers + "," + selector[1:], from: programs[matchers], to: to})
		}
	}
	return requests
}

// head returns the first line of [from, to), if there is one.
func (p *pager) head(ctx context.Context, query string, from, to int64) (lines []Line, err error) {
	for len(lines) == 0 && err == nil && from < to {
		r := request{query: query, from: from, to: to}
		lines, err = retry(ctx, func() ([]Line, error) { return p.ask(ctx, &r, new(1)) })
		from = r.to
	}
	return lines, err
}

// tail returns the last lines of a range.
func (p *pager) tail(ctx context.Context, whole request) ([]Line, error) {
	for to := whole.to; to > whole.from; {
		r := request{query: whole.query, from: max(whole.from, to-int64(p.span)), to: to, backward: true}
		lines, err := retry(ctx, func() ([]Line, error) { return p.ask(ctx, &r, new(tailLines)) })
		switch {
		case err == nil && r.to < to: // the range was cut at its end: ask again for a shorter one
		case err != nil || len(lines) > 0:
			return lines, err
		default:
			to = r.from
		}
	}
	return nil, nil
}

// retry repeats a query while its failure may pass. A wrong address, tenant or
// selector fails at once.
func retry[T any](ctx context.Context, query func() (T, error)) (T, error) {
	start, pause := time.Now(), backlogPause
	for try := 1; ; try++ {
		result, err := query()
		f, ok := errors.AsType[*failure](err)
		if !ok || !f.mayPass() || try == maxTries || time.Since(start) >= maxTrying {
			return result, err
		}
		if !wait.For(ctx, jitter(pause)) {
			return result, ctx.Err()
		}
		pause = min(2*pause, pollEvery)
	}
}
