package detectors

import (
	"tokenwatch/detectors/internal/fold"
	"tokenwatch/detectors/internal/history"
	"tokenwatch/model"
)

// reachRefusals moves the horizon of each object to the last refusal that one of
// its open findings is blamed for, and returns the objects that this changes.
// Otherwise a JWT would be said both to have caused a refusal and to expire soon.
func reachRefusals(tracks []*history.Track, findings []model.Finding) (moved []model.Subject) {
	open := map[string]*model.Finding{}
	for i := range findings {
		if f := &findings[i]; f.Ongoing {
			open[f.ID] = f
		}
	}
	until := map[model.Subject]fold.Instant{}
	for i := range findings {
		refusal := &findings[i]
		for _, id := range refusal.CausedBy {
			if c := open[id]; c != nil && refusal.Kind == model.KindAuthFailure {
				until[c.Subject] = max(until[c.Subject], fold.InstantOf(refusal.LastSeen.Time))
			}
		}
	}
	for _, t := range tracks {
		if h := t.Histories[len(t.Histories)-1]; t.Kind == fold.ObjectTrack && until[t.Subject] > h.Horizon.End {
			h.Horizon.End, moved = until[t.Subject], append(moved, t.Subject)
		}
	}
	return moved
}
