package evict

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

const (
	// clockSlack is how far the API server's clock may be from ours.
	clockSlack = 2 * time.Second
	// landing outlasts any request for an eviction that was recorded then.
	landing = listLife + 2*callTimeout
	// patience is how long a replacement may take to be ready, and a new operator to refresh.
	patience = 5 * time.Minute
)

// verify settles this site's pending evictions, where the pods show how they ended.
func (p *pass) verify(ctx context.Context) {
	for _, ev := range p.book.evictions {
		if p.siteOf(ev.Step, ev.Subject) != p.site || ev.Outcome != model.OutcomePending {
			continue
		}
		if outcome, reason := p.judge(ctx, ev); outcome != model.OutcomePending && ctx.Err() == nil {
			p.book.settle(ev, outcome, reason)
		} else {
			p.pause = min(p.pause, verifyPause)
		}
	}
}

func (p *pass) judge(ctx context.Context, ev *eviction) (model.Outcome, string) {
	waited, next := p.listed.Sub(ev.Time.Time), p.replacement(ev)
	switch {
	case p.stillThere(ev) && waited > landing && ev.doubt != nil:
		return model.OutcomeFailed, fmt.Sprintf("The eviction did not take effect: %v.", ev.doubt)
	case p.stillThere(ev) && waited > landing:
		return model.OutcomeFailed, "The eviction did not take effect: the pod is still there."
	case p.stillThere(ev), next == nil && waited <= patience:
		return model.OutcomePending, ""
	case next == nil:
		return model.OutcomeFailed, fmt.Sprintf("The pod was evicted, but no replacement was ready within %s. No other pod of its workload is evicted until one is.", text.Duration(patience))
	case ev.Step == model.StepRestartConsumer:
		return model.OutcomeVerified, fmt.Sprintf("The pod was evicted, and its replacement %s is ready.", next)
	}
	evicted := fmt.Sprintf("The operator's pod was evicted, and its replacement %s is ready", next)
	switch token, err := p.readToken(ctx, ev.Subject); {
	case errors.Is(err, kube.ErrGone):
		return model.OutcomeVerified, evicted + ". The Token has been deleted."
	case err == nil && (fresh(token) || !token.IssuedAt.Before(ev.Time.Time)):
		return model.OutcomeVerified, fmt.Sprintf("%s: status.issuedAt moved to %s.", evicted, model.At(token.IssuedAt))
	case waited <= patience:
		return model.OutcomePending, ""
	case err != nil:
		return model.OutcomeFailed, fmt.Sprintf("%s, but the Token could not be checked: %v.", evicted, err)
	}
	return model.OutcomeFailed, fmt.Sprintf("%s, but status.issuedAt did not move within %s. Read the operator's log.", evicted, text.Duration(patience))
}

// stillThere reports whether the eviction's pod is untouched.
func (p *pass) stillThere(ev *eviction) bool {
	return slices.ContainsFunc(p.workload(ev.workload), func(pod kube.Pod) bool { return podKey(pod) == ev.pod && !pod.Deleting })
}

// replacement returns a ready pod of the workload that was made after the eviction, or nil.
func (p *pass) replacement(ev *eviction) *kube.Pod {
	for _, pod := range p.workload(ev.workload) {
		if pod.Ready && !pod.Deleting && podKey(pod) != ev.pod && !pod.Created.Before(ev.Time.Add(-clockSlack)) {
			return &pod
		}
	}
	return nil
}
