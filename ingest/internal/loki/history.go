package loki

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"tokenwatch/model"
)

// maxTails bounds the streams that are asked for their last lines.
const maxTails = 100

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
	if first := time.Unix(0, earliest); from.Before(first) {
		from = first
	}
	edges, end := p.newPager(backlogTimeout), to.UnixNano()
	edges.span, edges.maxSpan = edgeSpan, edgeSpan

	var heads []Line
	var busy []string
	for _, selector := range p.selectors {
		lines, err := edges.head(ctx, request{query: selector, from: from.UnixNano(), to: end})
		if err != nil {
			return nil, err
		}
		heads = append(heads, lines...)
		if len(lines) == 0 {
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
	pages.careful = true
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
