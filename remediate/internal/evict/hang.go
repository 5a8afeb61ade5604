package evict

import (
	"time"

	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

const (
	// An operator is hung once it has ignored minIgnored nudges, the first at least minSilence ago.
	minIgnored = 2
	minSilence = 10 * time.Second
)

// hang is the report's case that the operator is hung.
type hang struct {
	// finding is the oldest of those whose nudges were ignored.
	finding *model.Finding
	// ignored are the times of those nudges, oldest first. No Token has been refreshed since.
	ignored []time.Time
}

func provesHang(ignored []time.Time) bool {
	return len(ignored) >= minIgnored && time.Since(ignored[0]) >= minSilence
}

// suspectHang returns the case for a hang, or nil. Where there would be one but
// for another explanation, it records that.
func (e *Evictor) suspectHang(report *model.Report, ongoing map[string]*model.Finding) *hang {
	if !e.allows(model.StepRestartOperator) {
		return nil
	}
	var alive time.Time
	for i := range report.Objects {
		if o := &report.Objects[i]; o.Cluster == e.opts.Cluster && o.Controller == model.TokenController && o.RearmedAt.After(alive) {
			alive = o.RearmedAt.Time
		}
	}
	h := &hang{}
	for i := range report.Actions {
		a := &report.Actions[i]
		f := ongoing[a.Finding]
		if f == nil || a.Step != model.StepNudge || a.Cause != model.CauseUnanswered || !a.Time.After(alive) {
			continue
		}
		h.ignored = append(h.ignored, a.Time.Time)
		if h.finding == nil || f.Start.Before(h.finding.Start.Time) {
			h.finding = f
		}
	}
	if !provesHang(h.ignored) || !e.inScope(model.StepRestartOperator, h.finding) {
		return nil
	}
	if objection := h.otherCause(report); objection != nil {
		e.book.skip(model.StepRestartOperator, h.finding, objection)
		return nil
	}
	return h
}

// otherCause looks for what a restart would not cure.
func (h *hang) otherCause(report *model.Report) *guard.Objection {
	for i := range report.Findings {
		f := &report.Findings[i]
		if f.Subject.Cluster != h.finding.Subject.Cluster || !f.Ongoing && f.LastSeen.Before(h.ignored[0]) {
			continue
		}
		ofToken := f.Subject.Controller == model.TokenController
		switch {
		case f.Cause == model.CauseKeyReplaced, f.Cause == model.CauseKeyMissing, f.Cause == model.CauseSecretJunk, f.Cause == model.CauseTerminal && ofToken:
			return objectf("cause", "The operator is not restarted, as it fails on %s for a reason that a restart does not cure: %s.", f.Subject, f.Cause)
		case f.Kind == model.KindErrorLoop && !f.LastSeen.Before(h.ignored[0]) && ofToken:
			return objectf("cause", "The operator is not hung: it keeps failing on %s. Read its errors.", f.Subject)
		case f.Kind == model.KindAPIServerDegraded:
			return objectf("apiserver", "The operator is not restarted, as the API server's time-outs may be why it does not react.")
		}
	}
	return nil
}
