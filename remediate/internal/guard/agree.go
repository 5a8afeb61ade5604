package guard

import (
	"slices"
	"time"

	"tokenwatch/model"
)

// clockSlack is how far the operator's clock may be from ours.
const clockSlack = 2 * time.Second

// Disagrees is the Guard of an objection that the live Token shows no stall.
const Disagrees = "disagrees"

func agrees(c Case) *Objection {
	if Stalled(c) {
		return nil
	}
	return &Objection{Disagrees, "The live Token shows no stall: by its status.issuedAt, no refresh is overdue."}
}

// Stalled reports whether the live Token bears out the finding, which may be nil.
func Stalled(c Case) bool {
	due := c.Live.RefreshDue()
	if c.Live.IssuedAt.IsZero() {
		due = c.Live.Created // the first mint is due at once
	}
	switch f := c.Finding; {
	case !c.Now.Before(due.Add(model.Grace(c.Live.Lifetime))):
		return true
	case f == nil, f.Kind == model.KindErrorLoop, f.Kind == model.KindTokenExpired:
		return false
	case slices.Contains(f.Witnesses, model.WitnessCluster) && f.Start.After(c.Live.IssuedAt):
		// The watch knows the lifetime before an edit, and nothing was minted since.
		return true
	default:
		// The slack is only for a stall that began at this refresh. Otherwise a
		// false line would be believed as soon as the next healthy one drew near.
		earliest := due.Add(-clockSlack)
		return !f.Start.Before(earliest) && !c.Now.Before(earliest)
	}
}
