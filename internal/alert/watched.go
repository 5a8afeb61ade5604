package alert

import "tokenwatch/model"

// ofWatchedJWT returns the alert about a JWT in a Secret or a file. One that can
// no longer be read is judged by its last reading, so blindness resolves nothing.
func (e *evaluation) ofWatchedJWT(o *model.Object) (Alert, bool) {
	if f := e.threats[o.Subject]; f != nil && o.State == model.StateExpired {
		return e.alert(Key{Name: TokenExpired, Subject: o.Subject, Severity: model.SeverityCritical}, f), e.current(f)
	}
	// What the store remembers may have been replaced while we were away.
	unread := e.sources[o.WatchName()].caughtUp.IsZero() && e.now.Before(e.started.Add(firstTry))
	if unread || !o.NearsExpiry(e.now) {
		return Alert{}, false
	}
	return Alert{
		Key:     Key{Name: TokenAtRisk, Subject: o.Subject, Severity: model.SeverityWarning},
		Kind:    model.KindTokenExpired, // what it will be, for the runbook
		Summary: "The JWT in " + o.Place() + " is near the end of its life.",
		Why:     "No replacement has been seen.",
		Advice:  o.RenewalAdvice(),
		Expires: o.ExpiresAt, Earliest: o.ExpiresAt,
	}, true
}
