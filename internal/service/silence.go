package service

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tokenwatch/detectors"
	"tokenwatch/ingest"
)

const (
	// maxClusters bounds the clusters of one source whose silence is noticed.
	maxClusters = 10_000
	retireAfter = 7 * 24 * time.Hour
	// stampSlack is how much earlier than its promise a reconcile may be stamped.
	stampSlack = 2 * time.Second
)

// heard is the earliest and the latest stamp of a cluster's lines in one batch.
type heard struct{ first, last time.Time }

// hearing is when one source's clusters last logged anything, as far as this run has seen.
type hearing struct {
	clusters map[string]time.Time
	latest   time.Time
	// probe is the source's latest, or nil. A source that never probes filters
	// nothing, so its batches tell as much.
	probe *ingest.Probe
}

func (h *hearing) note(cluster string, at time.Time) {
	if h.clusters == nil {
		h.clusters = map[string]time.Time{}
	}
	if known, ok := h.clusters[cluster]; ok || len(h.clusters) < maxClusters {
		h.clusters[cluster] = later(known, at)
	}
	h.latest = later(h.latest, at)
}

// deaf reports whether no cluster at all has a line in the probe's window.
func (h *hearing) deaf() bool {
	return h.probe != nil && h.latest.Before(h.probe.Window.From.Time)
}

// ends reports whether sp's cluster has logged since its lines were expected.
func (h *hearing) ends(sp *spell) bool {
	return !h.clusters[sp.Cluster].Before(sp.Expected.Add(-stampSlack))
}

// retired reports whether a cluster that has been silent since the given time is
// taken to be gone: others have gone on for long, and no probe expects it.
func (h *hearing) retired(cluster string, since time.Time) bool {
	return h.latest.Sub(since) > retireAfter &&
		(h.probe == nil || !slices.ContainsFunc(h.probe.Clusters, func(c ingest.Heard) bool { return c.Cluster == cluster }))
}

// allTold reports whether each cluster of a source's probe has a spell of its own.
func (s *Service) allTold(src *source) bool {
	clusters := src.hearing.probe.Clusters
	return len(clusters) > 0 && !slices.ContainsFunc(clusters, func(c ingest.Heard) bool { return s.blind.find(src.Name(), true, c.Cluster) == nil })
}

// listen takes in what a stored reading shows of its source's clusters.
func (s *Service) listen(r *reading) {
	h := &r.source.hearing
	for cluster, lines := range r.heard {
		h.note(cluster, lines.last)
		sp := s.blind.find(r.source.Name(), true, cluster)
		if sp != nil && lines.first.Before(sp.Detected) && !lines.last.Before(sp.Expected.Add(-stampSlack)) {
			sp.Late = true
		}
	}
	if probe := r.batch.Probe; probe != nil {
		h.probe = &ingest.Probe{Window: probe.Window, Clusters: slices.Clone(probe.Clusters)}
		for i := range h.probe.Clusters {
			c := &h.probe.Clusters[i]
			if c.Cluster = cmp.Or(c.Cluster, s.opts.Cluster); r.plausible(c.Latest) {
				h.note(c.Cluster, c.Latest.UTC())
			}
			if sp := s.blind.find(r.source.Name(), true, c.Cluster); sp != nil && sp.probed.IsZero() && h.ends(sp) {
				sp.probed = now()
			}
		}
	}
}

// judgeClusters ends the spells of a source's clusters that are heard again, and
// opens one for each that has no line in the probe's window, or none since a
// reconcile was due.
func (s *Service) judgeClusters(src *source) {
	h, name := &src.hearing, src.Name()
	for _, sp := range s.blind.spells {
		if sp.Source != name || !sp.Partial {
			continue
		}
		unread := sp.Cause == detectors.CauseWentSilent && !sp.Late && !sp.probed.IsZero() && !src.stored.CaughtUp.After(sp.probed)
		if h.retired(sp.Cluster, sp.Start) || h.ends(sp) && !unread {
			s.endSpell(sp)
		}
	}
	// A source that cannot be read, or is still catching up, says nothing about its clusters.
	if now().Sub(s.started) < blindAfter || now().Sub(src.stored.CaughtUp) >= blindAfter || h.deaf() {
		return
	}
	open := func(cluster string, b detectors.Blindness) {
		if b.Source, b.Cluster, b.Partial = name, cluster, true; s.blind.find(name, true, cluster) == nil && !h.retired(cluster, b.Start) {
			s.blind.hold(b)
		}
	}
	for _, feed := range slices.SortedFunc(maps.Keys(s.unkept), func(a, b detectors.Feed) int { return cmp.Compare(a.Cluster, b.Cluster) }) {
		unkept, last := s.unkept[feed], h.clusters[feed.Cluster]
		// Without a probe, a log may simply be an old one. And a cluster that only
		// its lines' text names is heard whenever its source is.
		witnessed := unkept.Live && (!last.IsZero() || h.latest.IsZero())
		if h.probe != nil {
			witnessed = !last.IsZero() && h.probe.Window.To.After(unkept.Due.Add(blindAfter))
		}
		if feed.Source == name && witnessed && last.Before(unkept.Due.Add(-stampSlack)) {
			open(feed.Cluster, detectors.Blindness{Cause: detectors.CauseWentSilent, Start: cmp.Or(last, unkept.Due), Expected: unkept.Due})
		}
	}
	for i := 0; h.probe != nil && i < min(len(h.probe.Clusters), maxClusters); i++ {
		window, cluster := h.probe.Window, h.probe.Clusters[i].Cluster
		if last := h.clusters[cluster]; last.Before(window.From.Add(-stampSlack)) {
			open(cluster, detectors.Blindness{Cause: detectors.CauseNoLines, Start: cmp.Or(last, window.To.Time), Expected: window.From.Time})
		}
	}
}
