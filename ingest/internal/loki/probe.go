package loki

import (
	"context"
	"maps"
	"slices"
	"time"

	"tokenwatch/model"
)

const (
	probeEvery       = time.Minute
	probeEverySilent = 20 * time.Second
	// probeEveryBlind is for a source that shows nothing at all, where a look costs least.
	probeEveryBlind = 5 * time.Second
	// A cluster heard within freshFor is not asked about. That must be less than
	// the 30 s after which silence counts.
	freshFor = 15 * time.Second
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
	// matched has a line's time for each selector.
	matched map[string]int64
}

func (p *Poller) newProber(g *ledger, b *budget) *prober {
	pager := p.newPager(backlogTimeout).within(b, forProbe)
	pager.span, pager.maxSpan, pager.lines = edgeSpan, edgeSpan, probeLines
	if p.client.clusterLabel == "" {
		pager.lines, pager.maxLines = 1, 1
	}
	return &prober{Poller: p, ledger: g, pager: pager, matched: map[string]int64{}}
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
	if err := p.search(ctx, selectors, heard, now.Add(-freshFor).UnixNano(), max(from.UnixNano(), oldest), now); err != nil {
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
	idle, err := p.idle(ctx, selectors, oldest, now)
	if err != nil {
		return probeEverySilent, err
	}
	p.looked = now

	g := p.ledger
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.lanes {
		s.idle = slices.Contains(idle, s.selector)
	}
	for cluster, at := range heard {
		g.hear([]Line{{Cluster: cluster, At: at}})
	}
	maps.DeleteFunc(g.pos.Clusters, func(_ string, at int64) bool { return at < min(now.Add(-forgetAfter).UnixNano(), oldest) })
	latest := p.roll(g.pos.Clusters, now)
	g.silent = silent(latest)
	probe := &Probe{Window: model.Span{From: model.At(time.Unix(0, oldest)), To: model.At(now)}, Latest: latest}
	switch err := g.send(ctx, Batch{Probe: probe}, g.markEmpty(selectors, len(g.silent) == len(latest)), true); {
	case err != nil, len(g.silent) == len(latest):
		return max(probeEveryBlind, p.pager.budget.pollEvery), nil
	case len(g.silent) > 0, len(idle) > 0:
		return probeEverySilent, nil
	}
	return probeEvery, nil
}

// idle returns the selectors that match nothing, which the others' lines would
// hide. A line answers for its selector until it leaves the window.
func (p *prober) idle(ctx context.Context, selectors []string, oldest int64, now time.Time) (idle []string, err error) {
	for _, selector := range selectors {
		if len(p.selectors) == 1 || p.matched[selector] >= oldest {
			continue
		}
		lines, err := p.pager.tail(ctx, request{query: selector, from: oldest, to: now.Add(ahead).UnixNano()})
		if err != nil {
			return nil, err
		}
		if len(lines) == 0 {
			idle = append(idle, selector)
		} else {
			p.matched[selector] = lines[len(lines)-1].At
		}
	}
	return idle, nil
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
