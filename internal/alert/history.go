package alert

import (
	"time"

	"tokenwatch/model"
)

// startUp is how long what the store remembers waits for its source to confirm it.
const startUp = time.Minute

// progress is how far a source has been read.
type progress struct {
	caughtUp time.Time
	// backlogEnds is the end of its unread history; zero if there is none.
	backlogEnds time.Time
}

func progressOf(r *model.Report) map[string]progress {
	sources := make(map[string]progress, len(r.Sources))
	for _, s := range r.Sources {
		sources[s.Name] = progress{caughtUp: s.CaughtUp.Time, backlogEnds: s.Backlog.To.Time}
	}
	return sources
}

// current reports whether a source of f has been read from f's start to its own
// end. Until then f is old history, whose end may be among the unread lines.
// A source that fails afterwards changes nothing, so blindness resolves no alert.
func (e *evaluation) current(f *model.Finding) bool {
	from := f.Start.Time
	if f.Kind == model.KindAuthFailure { // a recent refusal needs no history to explain it
		from = f.LastSeen.Time
	}
	until := f.Start.Time
	if e.now.Before(e.started.Add(startUp)) && until.Before(e.started) {
		until = e.started
	}
	cited := false
	for i := range f.Evidence {
		p, known := e.sources[f.Evidence[i].Source]
		if !p.caughtUp.IsZero() && !p.caughtUp.Before(until) && !from.Before(p.backlogEnds) {
			return true
		}
		cited = cited || known
	}
	return !cited // with no source of its own, there is nothing to wait for
}
