package alert

import (
	"cmp"
	"slices"
	"time"

	"tokenwatch/model"
)

const (
	// pollDoubt is how long a lagging status may only mean that the operator polls.
	pollDoubt = time.Minute
	// firstTry is the time that a new instance gets to repair a stall that is already old.
	firstTry = 10 * time.Second
)

// ofObject returns the alert about an object's credential, if one is due.
func (e *evaluation) ofObject(o *model.Object) (Alert, bool) {
	if o.IsWatchedJWT() {
		return e.ofWatchedJWT(o)
	}
	troubled := o.State == model.StateStalled || o.State == model.StateFailing || o.State == model.StateExpired
	// An expired object has a remark only if it is paused, or not meant to refresh.
	if !troubled || o.State == model.StateExpired && o.Remark != "" {
		return Alert{}, false
	}
	// Timers that are missed all at once have one finding between them.
	f := cmp.Or(e.threats[o.Subject], e.outages[o.Cluster])
	if f == nil || f.Severity == model.SeverityInfo || !e.current(f) {
		return Alert{}, false
	}
	a := e.alert(Key{Subject: o.Subject, Severity: model.SeverityCritical}, f)
	a.Expires = cmp.Or(a.Expires, o.ExpiresAt)
	a.Earliest = cmp.Or(a.Earliest, a.Expires)
	if mayNotRefresh(o, f) {
		a.Severity = model.SeverityWarning
	}
	switch {
	case o.State == model.StateExpired:
		a.Name = TokenExpired
		return a, true
	case a.Expires.IsZero(), e.mayBePolling(f):
		return Alert{}, false
	}
	a.Name, a.Why = TokenAtRisk, e.whyAtRisk(o, f, a.Earliest.Time)
	return a, a.Why != ""
}

// mayNotRefresh reports whether nothing tells f from a Token with refresh: false.
func mayNotRefresh(o *model.Object, f *model.Finding) bool {
	return doubtfulStall(f, model.WitnessLog) && o.RearmedAt.IsZero()
}

// mayBePolling reports whether f may yet turn out to be the lag of a polling operator.
func (e *evaluation) mayBePolling(f *model.Finding) bool {
	return doubtfulStall(f, model.WitnessCluster) && e.now.Before(f.Start.Add(pollDoubt)) && e.now.Before(f.ExpiresEarliest.Time)
}

func doubtfulStall(f *model.Finding, only model.Witness) bool {
	return f.Kind == model.KindStalledRefresh && f.Confidence == model.Likely && len(f.Witnesses) == 1 && f.Witnesses[0] == only
}

// whyAtRisk says why a person must step in before expiry, or "" if nobody need yet.
func (e *evaluation) whyAtRisk(o *model.Object, f *model.Finding, expiry time.Time) string {
	halfGone := !e.now.Before(midway(f.DetectedAt.Time, expiry))
	if f.Kind != model.KindStalledRefresh { // the operator's own retry or restart usually ends these
		return when(halfGone, "Half the time that was left has gone.")
	}
	if why := e.whyNotRepaired(o.Subject); why != "" {
		return why
	}
	reached := func(outcome model.Outcome) bool {
		return slices.ContainsFunc(e.actions[f.ID], func(a *model.Action) bool { return a.Outcome == outcome })
	}
	switch {
	case reached(model.OutcomeVerified):
		// A stall outlasts a verified repair while we mint in the operator's place.
		lastTenth := expiry.Add(-time.Duration(o.LifetimeSeconds) * time.Second / 10)
		return when(!e.now.Before(lastTenth), "It was repaired, but the repair has not lasted.")
	case reached(model.OutcomeFailed):
		return "Repair has failed."
	}
	justStarted := e.now.Before(e.started.Add(firstTry)) && e.now.Before(midway(e.started, expiry))
	return when(halfGone && !justStarted, "No repair is verified, and half the time that was left has gone.")
}

func (e *evaluation) whyNotRepaired(s model.Subject) string {
	switch in := e.instance; {
	case in == nil || !in.Connected || in.Remediate == "off":
		return "Repair is off."
	case in.Cluster != s.Cluster || s.Controller != model.TokenController:
		return "This instance does not repair it."
	case in.Remediate != "on":
		return "Repair is only a dry run."
	}
	return ""
}

func midway(from, to time.Time) time.Time { return from.Add(to.Sub(from) / 2) }

func when(holds bool, why string) string {
	if holds {
		return why
	}
	return ""
}
