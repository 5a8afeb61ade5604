package evict

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/text"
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

func proves(ignored []time.Time) bool {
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
	if !proves(h.ignored) || !e.inScope(model.StepRestartOperator, h.finding) {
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
			return object("cause", "The operator is not restarted, as it fails on %s for a reason that a restart does not cure: %s.", f.Subject, f.Cause)
		case f.Kind == model.KindErrorLoop && !f.LastSeen.Before(h.ignored[0]) && ofToken:
			return object("cause", "The operator is not hung: it keeps failing on %s. Read its errors.", f.Subject)
		case f.Kind == model.KindAPIServerDegraded:
			return object("apiserver", "The operator is not restarted, as the API server's time-outs may be why it does not react.")
		}
	}
	return nil
}

// chooseOperator holds the report's case against the live Token and the leading pod.
func (p *pass) chooseOperator(ctx context.Context, f *model.Finding) (target, *guard.Objection) {
	token, objection := p.token(ctx, f)
	if objection != nil {
		return target{}, objection
	}
	if fresh(token) || token.IssuedAt.After(p.hang.ignored[0]) {
		return target{}, object("restarted", "The operator is not hung: the live Token has been refreshed.")
	}
	for _, earlier := range p.book.evictions {
		if earlier.Step == p.step && earlier.Outcome == model.OutcomeFailed && !earlier.Time.Before(f.Start.Time) && !p.stillThere(earlier) {
			return target{}, object("tried", "Restarting the operator at %s did not end this stall, so it is not restarted again. Read its log.", earlier.Time)
		}
	}
	pod, since, objection := p.leader(ctx)
	if objection != nil {
		return target{}, objection
	}
	if pod.Deleting || len(pod.Running) == 0 {
		return target{}, object("not-running", "The operator's pod %s is not running, so it is down rather than hung, and an eviction would not help.", pod)
	}
	for _, c := range pod.Running {
		if c.Started.After(since) {
			since = c.Started
		}
	}
	// Otherwise two old replicas could be evicted in turn.
	for _, other := range p.pods {
		if objection := p.oldEnough(ctx, other); objection != nil {
			return target{}, objection
		}
	}
	ignored := slices.DeleteFunc(slices.Clone(p.hang.ignored), since.After)
	if !proves(ignored) {
		return target{}, object("new-leader", "The operator's pod %s has led only since %s, and has not yet ignored our nudges.", pod, model.At(since))
	}
	return target{pod, fmt.Sprintf("The operator's pod %s is running, but has ignored %s and refreshed no Token since %s.",
		pod, text.Count(len(ignored), "nudge"), model.At(ignored[0]))}, nil
}

// leader returns the holder of the operator's Lease, or else its only pod, and since when that has led if the Lease says.
func (p *pass) leader(ctx context.Context) (kube.Pod, time.Time, *guard.Objection) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	at := p.opts.Operator
	lease, err := p.opts.Client.ReadLease(ctx, at.Namespace, at.Lease)
	// controller-runtime's identity is the host name, an underscore and a UUID.
	holder, _, _ := strings.Cut(lease.Holder, "_")
	if i := slices.IndexFunc(p.pods, func(pod kube.Pod) bool { return pod.Name == holder }); i >= 0 {
		return p.pods[i], lease.Acquired, nil
	}
	var objection *guard.Objection
	switch {
	case len(p.pods) == 0:
		objection = object("no-pod", "No pod in namespace %s matches %s. If the operator runs elsewhere, set --operator-namespace and --operator-selector.", at.Namespace, at.Selector)
	case err != nil && (len(p.pods) > 1 || !errors.As(err, &kube.Denied{})):
		objection = unread("The operator's Lease", err)
	case len(p.pods) > 1, holder != "" && time.Since(lease.Renewed) < lease.Duration:
		objection = object("no-leader", "None of the operator's pods holds the Lease %s/%s, so it is not known which to restart. Check --operator-lease.", at.Namespace, at.Lease)
	default:
		return p.pods[0], time.Time{}, nil
	}
	return kube.Pod{}, time.Time{}, objection
}
