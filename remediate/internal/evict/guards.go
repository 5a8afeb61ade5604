package evict

import (
	"context"
	"errors"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/text"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

// inScope runs the guards that come before any request, and records an objection.
func (e *Evictor) inScope(step model.Step, f *model.Finding) bool {
	objection := guard.InScope(f.Subject, e.opts.Namespaces)
	if objection != nil {
		e.book.skip(step, f, objection)
	}
	return objection == nil
}

// guard runs the stages that judge any pod. The first to object wins.
func (p *pass) guard(ctx context.Context, pod kube.Pod) *guard.Objection {
	for _, stage := range []func(context.Context, kube.Pod) *guard.Objection{
		owned, p.oldEnough, p.siblingsReady, p.lastReplaced, p.atStrength, p.permitted,
	} {
		if objection := stage(ctx, pod); objection != nil {
			return objection
		}
	}
	return nil
}

func owned(_ context.Context, pod kube.Pod) *guard.Objection {
	if pod.Workload != "" {
		return nil
	}
	return objectf("unowned", "No controller owns pod %s, so nothing would replace it. Restart it yourself.", pod)
}

func (p *pass) oldEnough(_ context.Context, pod kube.Pod) *guard.Objection {
	// The stamp has lost its fraction of a second.
	if until := pod.Created.Add(p.opts.Cooldown + time.Second); time.Now().Before(until) {
		return objectf("cooldown", "Pod %s is younger than the cooldown of %s, and is left alone until %s.", pod, text.Duration(p.opts.Cooldown), model.At(until))
	}
	return nil
}

// siblingsReady needs no memory: it holds whoever evicted the other pod.
func (p *pass) siblingsReady(_ context.Context, pod kube.Pod) *guard.Objection {
	for _, other := range p.workload(workloadKey(pod)) {
		state := ""
		switch {
		case other.UID == pod.UID:
		case other.Deleting:
			state = "is still terminating"
		case time.Since(other.Created) < 2*clockSlack: // or it could pass for the replacement
			state = "has only just started"
		// Where an expired JWT makes every pod unready, the youngest goes first. None of the others is a replacement.
		case !other.Ready && (pod.Ready || other.Created.After(pod.Created)):
			state = "is not ready"
		}
		if state != "" {
			return objectf("workload", "Pod %s waits its turn, as pod %s of %s %s.", pod, other.Name, pod.Workload, state)
		}
	}
	return nil
}

// lastReplaced covers the time when an evicted pod has gone and its replacement does not exist yet.
func (p *pass) lastReplaced(_ context.Context, pod kube.Pod) *guard.Objection {
	for _, earlier := range p.book.evictions {
		if earlier.workload != workloadKey(pod) || earlier.Outcome == model.OutcomeSkipped {
			continue
		}
		if earlier.Outcome == model.OutcomePending || !p.stillThere(earlier) && p.replacement(earlier) == nil {
			return objectf("workload", "Pod %s waits its turn, until the pod of %s that was evicted at %s has a ready replacement.", pod, pod.Workload, earlier.Time)
		}
	}
	return nil
}

// atStrength covers that same time without memory, where we may read the pod's controller.
func (p *pass) atStrength(ctx context.Context, pod kube.Pod) *guard.Objection {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	want, err := p.opts.Client.Replicas(ctx, pod)
	if err != nil {
		return unread("The pod's controller", err)
	}
	if have := len(p.workload(workloadKey(pod))); have < want {
		return objectf("workload", "Pod %s waits its turn, as %s has only %d of its %d pods.", pod, pod.Workload, have, want)
	}
	return nil
}

func (p *pass) permitted(ctx context.Context, pod kube.Pod) *guard.Objection {
	if p.opts.DryRun { // even a review is a write
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	right := kube.EvictPods(pod.Namespace)
	right.Name = pod.Name
	// Any other error says nothing, and the eviction itself will tell.
	if errors.As(p.opts.Client.Check(ctx, right), &kube.Denied{}) {
		return objectf("rights", "Pod %s was not evicted: %v.", pod, kube.Denied{Right: kube.EvictPods(pod.Namespace)})
	}
	return nil
}

func (p *pass) workload(key string) []kube.Pod {
	if p.workloads == nil {
		p.workloads = map[string][]kube.Pod{}
		for _, pod := range p.pods {
			key := workloadKey(pod)
			p.workloads[key] = append(p.workloads[key], pod)
		}
	}
	return p.workloads[key]
}
