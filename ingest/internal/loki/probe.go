package loki

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tokenwatch/model"
)

const (
	probeEvery       = time.Minute
	probeEverySilent = 20 * time.Second
	// probeEveryBlind is for a source that shows nothing at all, where a look costs least.
	probeEveryBlind = 5 * time.Second
	// probeLines is a sample large enough to name many clusters at once.
	probeLines  = 200
	forgetAfter = 7 * 24 * time.Hour
	// maxClusters keeps a probe's query within Loki's limit, should the label name pods.
	maxClusters = 500
)

// Probe is documented as ingest.Probe.
type Probe struct {
	Window model.Span
	// Latest is zero for a cluster that has no line in Window.
	Latest map[string]time.Time
}

// prober learns when each cluster last logged anything. It asks for the newest
// lines of all clusters but those already heard from, until none is left, so a
// fleet costs a few queries and new clusters turn up unasked.
type prober struct {
	*Poller
	ledger *ledger
	pager  *pager
	// looked and searched are when the last probe, and the last search of the whole window, began.
	looked, searched time.Time
	// byStage means that matchers do not leave clusters out: the label is
	// structured metadata, or some streams lack it.
	byStage bool
}

func (p *Poller) newProber(g *ledger, b *budget) *prober {
	pager := p.newPager(backlogTimeout).within(b, forProbe)
	pager.span, pager.maxSpan, pager.lines = edgeSpan, edgeSpan, probeLines
	if p.client.clusterLabel == "" {
		pager.lines, pager.maxLines = 1, 1
	}
	return &prober{Poller: p, ledger: g, pager: pager}
}

func (p *prober) run(ctx context.Context) {
	for pause := probeEverySilent; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.ledger.probeNow:
		case <-time.After(jitter(pause)):
		}
		var err error
		if pause, err = p.probe(ctx, time.Now()); err != nil && ctx.Err() == nil {
			p.log.Warn("Cannot check which clusters are logging; trying again", "error", err)
		}
	}
}

// probe delivers one look, and says when the next is due.
func (p *prober) probe(ctx context.Context, now time.Time) (time.Duration, error) {
	selectors, heard := p.ledger.toProbe()
	if len(selectors) == 0 {
		return probeEveryBlind, nil // the polls say why
	}
	oldest := p.oldest(now)
	from := now.Add(-overlap)
	if !p.looked.IsZero() {
		from = p.looked.Add(-overlap)
	}
	if err := p.search(ctx, selectors, heard, now.Add(-probeEvery).UnixNano(), max(from.UnixNano(), oldest), now); err != nil {
		return probeEverySilent, err
	}
	// A stage makes Loki read every line of the window, which is too much to repeat.
	again := !p.byStage && now.Sub(p.searched) >= probeEverySilent*9/10 && len(silent(p.roll(heard, now))) > 0
	if p.searched.IsZero() || again {
		if err := p.search(ctx, selectors, heard, oldest, oldest, now); err != nil {
			return probeEverySilent, err
		}
		p.searched = now
	}
	p.looked = now

	g := p.ledger
	g.mu.Lock()
	defer g.mu.Unlock()
	for cluster, at := range heard {
		g.hear([]Line{{Cluster: cluster, At: at}})
	}
	maps.DeleteFunc(g.pos.Clusters, func(_ string, at int64) bool { return at < min(now.Add(-forgetAfter).UnixNano(), oldest) })
	latest := p.roll(g.pos.Clusters, now)
	g.silent = silent(latest)
	probe := &Probe{Window: model.Span{From: model.At(time.Unix(0, oldest)), To: model.At(now)}, Latest: latest}
	switch err := g.send(ctx, Batch{Probe: probe}, g.pos, true); {
	case err != nil, len(g.silent) == len(latest):
		return max(probeEveryBlind, p.pager.budget.pollEvery), nil
	case len(g.silent) > 0:
		return probeEverySilent, nil
	}
	return probeEvery, nil
}

// toProbe returns the selectors to ask, and each cluster's latest line. While
// Loki fails, or a selector has yet to answer, silence would prove nothing.
func (g *ledger) toProbe() (selectors []string, heard map[string]int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.lanes {
		if s.works() {
			selectors = append(selectors, s.selector)
		} else if !s.setAside() {
			return nil, nil
		}
	}
	return selectors, maps.Clone(g.pos.Clusters)
}

// roll lists the clusters that should be logging, each with its latest line in the window.
func (p *prober) roll(heard map[string]int64, now time.Time) map[string]time.Time {
	latest := map[string]time.Time{}
	for _, cluster := range p.expected {
		latest[cluster] = time.Time{}
	}
	for cluster, at := range heard {
		if at >= p.oldest(now) {
			latest[cluster] = time.Unix(0, at).UTC()
		} else if cluster != "" {
			latest[cluster] = time.Time{}
		}
	}
	if len(latest) == 0 {
		latest[""] = time.Time{}
	}
	return latest
}

func silent(latest map[string]time.Time) map[string]bool {
	clusters := map[string]bool{}
	for cluster, at := range latest {
		if at.IsZero() {
			clusters[cluster] = true
		}
	}
	return clusters
}

// search adds to heard the newest line since from of every cluster that has none since fresh.
func (p *prober) search(ctx context.Context, selectors []string, heard map[string]int64, fresh, from int64, now time.Time) error {
	done := map[string]bool{}
	for cluster, at := range heard {
		if at >= max(fresh, from) {
			done[cluster] = true
		}
	}
	label := p.client.clusterLabel
	for _, selector := range selectors {
		for to := now.Add(ahead).UnixNano(); to > from && len(done) < maxClusters && (label != "" || !done[""]); {
			r := request{query: without(selector, label, done, p.byStage), from: max(from, to-int64(p.pager.span)), to: to, backward: true}
			p.pager.lines = min(p.pager.lines, probeLines)
			lines, err := p.pager.ask(ctx, &r, &p.pager.lines)
			if err != nil {
				return err
			}
			leaked, before := slices.ContainsFunc(lines, func(l Line) bool { return done[l.Cluster] }), len(done)
			for _, line := range lines {
				heard[line.Cluster], done[line.Cluster] = max(heard[line.Cluster], line.At), true
			}
			switch {
			case r.to < to: // the range was cut at its end: ask again for a shorter one
			case len(lines) < r.limit, p.byStage && len(done) == before:
				to = r.from
			case leaked:
				p.byStage = true
			}
		}
	}
	return nil
}

// without leaves clusters out of a selector. Matchers let Loki skip their
// streams unread, and only stages see structured metadata.
func without(selector, label string, clusters map[string]bool, byStage bool) string {
	var matchers, stages strings.Builder
	for _, cluster := range slices.Sorted(maps.Keys(clusters)) {
		test := label + "!=" + strconv.Quote(cluster)
		if cluster != "" {
			matchers.WriteString(test + ",")
		}
		if byStage {
			stages.WriteString(" | " + test)
		}
	}
	// On a line of their own, the stages are safe from a comment in the selector.
	return "{" + matchers.String() + selector[1:] + "\n" + stages.String()
}
