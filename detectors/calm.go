package detectors

import (
	"tokenwatch/detectors/internal/fold"
	"tokenwatch/model"
)

// calm is what was last made of a healthy object that only waits for its next
// refresh. Nearly all objects are such, and need not be judged again until then.
type calm struct {
	object model.Object
	// until is when that may stop holding; 0 if it does not hold.
	until fold.Instant
	// last is the object's latest event, and source that of its latest line.
	last    fold.Instant
	source  string
	watched bool
}

func (tr *track) rememberCalm(result *fold.Result, view *View) {
	o := tr.folded.Object
	tr.calm.until = 0
	if len(result.Incidents) == 0 && result.Object.State == model.StateHealthy {
		w, _ := tr.lastLine()
		tr.calm = calm{result.Object, o.CalmUntil(), o.Last, w.Source, tr.isWatched(view)}
	}
}

// stillCalm adds the track's object to ev as it was, if nothing can have changed it but the time.
func (t *Tracker) stillCalm(tr *track, view *View, ev *Evaluation) bool {
	c := &tr.calm
	if c.until == 0 || tr.stale || c.watched != tr.isWatched(view) {
		return false
	}
	end := max(c.last, fold.InstantOf(view.CaughtUp[c.source]))
	if c.watched {
		end = max(end, fold.InstantOf(view.watched(tr.key.Subject.Namespace)))
	}
	if max(end, t.latest) >= c.until {
		return false
	}
	tr.folded = folds{} // It is large, and quickly made again.
	ev.Objects = append(ev.Objects, c.object)
	object := &ev.Objects[len(ev.Objects)-1]
	object.To = end.Time()
	if len(t.blind)+len(view.Retired) > 0 {
		t.doubt(tr, view, object)
	}
	return true
}

func (tr *track) isWatched(view *View) bool {
	return !view.watched(tr.key.Subject.Namespace).IsZero() && tr.key.Subject.Cluster == view.Cluster && tr.hasToken
}
