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

// Agrees objects unless the Token is [Stalled].
func Agrees(live model.Token, f *model.Finding, now time.Time) *Objection {
	if Stalled(live, f, now) {
		return nil
	}
	return &Objection{Disagrees, "The live Token shows no stall: by its status.issuedAt, no refresh is overdue."}
}

// Stalled reports whether the live Token bears out the finding, which may be nil.
func Stalled(live model.Token, f *model.Finding, now time.Time) bool {
	due := live.RefreshDue()
	if live.IssuedAt.IsZero() {
		due = live.Created // the first mint is due at once
	}
	switch {
	case !now.Before(due.Add(model.Grace(live.Lifetime))):
		return true
	case f == nil, f.Kind == model.KindErrorLoop, f.Kind == model.KindTokenExpired:
		return false
	case slices.Contains(f.Witnesses, model.WitnessCluster) && f.Start.After(live.IssuedAt):
		// The watch knows the lifetime before an edit, and nothing was minted since.
		return true
	default:
		// The slack is only for a stall that began at this refresh. Otherwise a
		// false line would be believed as soon as the next healthy one drew near.
		earliest := due.Add(-clockSlack)
		return !f.Start.Before(earliest) && !now.Before(earliest)
	}
}
