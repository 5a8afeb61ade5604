package explain

import (
	"cmp"

	"tokenwatch/detectors/internal/fold"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

const lostRequeue = "slurm-operator v1.1.0 to v1.2.1 can lose its timer at any refresh, and logs no error. " +
	"Any change to the Token wakes it. The lasting cure is an operator with the fix; " +
	"until then, tokenwatch serve --remediate on repairs each stall within seconds."

func stall(f *model.Finding, in *fold.Incident) words {
	if in.Lifetime == 0 {
		return words{
			summary: "The steady loop of " + named(f.Subject) + " ended " + at(f.Start) + " with no further timer.",
			advice:  "That is normal if the object was deleted or its work is done. Otherwise change any annotation on it to wake its controller.",
		}
	}
	w := words{advice: lostRequeue, command: nudgeCommand(f.Subject)}
	what := "The operator minted a JWT for " + named(f.Subject) + " " + at(f.Start) + " and set no timer for the next."
	if !in.Log {
		what = "The refresh of " + named(f.Subject) + " was due " + at(f.Start) + ", and its status did not move."
		w.advice += " If waking it changes nothing, the operator is down or failing: read its log."
	}
	w.summary = sentences(what, fate(f, in))
	switch {
	case f.Cause != "":
		w.advice, w.command = loopAdvice(f)
	case !isToken(f.Subject):
		w.advice = "Change any annotation on the object to wake its controller."
	case in.Log && !in.Cluster && !in.Confirmed && in.Ongoing:
		w.advice = "The log alone cannot settle this: it looks the same if it ends just here, " +
			"or if the Token has spec.refresh: false, which must not be woken. Check that first. " + w.advice
	}
	return w
}

// fate says what became of the JWT during an incident.
func fate(f *model.Finding, in *fold.Incident) string {
	if f.ExpiresAt.IsZero() {
		return ""
	}
	when := at(f.ExpiresAt)
	if f.ExpiresEarliest.Before(f.ExpiresAt.Time) {
		when = "by" + when[len("at"):]
	}
	if f.ExpiryBasis == model.BasisAssumed {
		when += " (assuming a lifetime of " + text.Duration(in.Lifetime) + ")"
	}
	switch lapsed := f.LastSeen.Sub(f.ExpiresAt.Time); {
	case in.Lapsed && lapsed < 0:
		return "Its JWT had expired; the present one lasts until" + when[len("at"):] + "."
	case in.Lapsed && f.End.IsZero():
		return "Its JWT expired " + when + "."
	case in.Lapsed:
		return "Its JWT expired " + when + " and stayed so for " + text.Duration(lapsed) + "."
	case f.End.IsZero():
		return "Its JWT expires " + when + "."
	}
	return "That ended after " + text.Duration(f.End.Sub(f.Start.Time)) + ", before its JWT expired."
}

func overdue(f *model.Finding, in *fold.Incident) words {
	outcome := ", and has not come."
	if !f.End.IsZero() {
		outcome = ", and was " + text.Duration(f.End.Sub(f.Start.Time)) + " late."
	}
	w := words{
		summary: "A reconcile of " + named(f.Subject) + " was due " + at(f.Start) + outcome,
		advice: "Unless the object was deleted or suspended, or lines are missing from this log, its controller lost the timer or is stuck. " +
			"Change any annotation on the object to wake it; if that does nothing, restart the operator.",
		command: nudgeCommand(f.Subject),
	}
	if in.Ongoing || in.Lapsed {
		w.summary = sentences(w.summary, fate(f, in))
	}
	return w
}

func expired(f *model.Finding) words {
	w := words{
		summary: "The JWT of " + named(f.Subject) + " was expired " + at(f.DetectedAt) + ".",
		advice: "No lost timer explains it here. Look at what the operator was doing when the refresh was due: " +
			"it may have been down or failing, or have stalled before this log begins.",
	}
	switch {
	case !isToken(f.Subject):
		w.advice = "Issue a new JWT, and find out why whatever should renew it did not."
	case f.Ongoing:
		w.command = nudgeCommand(f.Subject)
	}
	if lapsed := f.End.Sub(f.Start.Time); !f.End.IsZero() && lapsed > 0 {
		w.summary = "The JWT of " + named(f.Subject) + " expired " + at(f.Start) + " and stayed so for " + text.Duration(lapsed) + "."
	}
	return w
}

var loopReasons = map[model.Cause]string{
	model.CauseKeyReplaced: "its JWT does not verify with the signing key, which was replaced",
	model.CauseKeyMissing:  "its signing key cannot be found",
	model.CauseSecretJunk:  "its Secret holds something that is not a JWT",
	model.CauseExpired:     "its JWT is expired and is not being replaced",
	model.CausePanic:       "the controller panics",
}

func errorLoop(f *model.Finding, in *fold.Incident) words {
	summary := "Reconciling " + named(f.Subject) + " failed " + text.Count(f.Count, "time") + " in a row, first " + at(f.Start)
	if reason := loopReasons[f.Cause]; reason != "" {
		summary += ": " + reason
	}
	w := words{summary: summary + "."}
	if in.Ongoing || in.Lapsed {
		w.summary = sentences(w.summary, fate(f, in))
	}
	w.advice, w.command = loopAdvice(f)
	return w
}

func loopAdvice(f *model.Finding) (advice, command string) {
	const reissue = "Waking the operator does not help. Delete the Token's Secret (<token>-jwt-<username>, unless spec.secretRef names another), " +
		"then change any annotation on the Token; or let tokenwatch mint a JWT, with --allow mint."
	switch f.Cause {
	case model.CauseKeyReplaced, model.CauseSecretJunk:
		advice = reissue
	case model.CauseKeyMissing:
		advice = "Restore the Secret that the Token's key reference names, with the key that slurmctld uses. No JWT can be minted without it."
	case model.CauseExpired:
		advice = "This happens when a Token with spec.refresh: false is changed after its JWT expired. Delete the Token and create it again."
	case model.CausePanic:
		advice = "The operator lives on, but this object makes no progress. Report the stack trace to the operator's authors."
	}
	return cmp.Or(advice, "The error in the quoted lines says why. Retries slow down to one in 17 minutes, "+
		"so change any annotation on the object once it is fixed."), kubectl("get", f.Subject, "-o yaml")
}
