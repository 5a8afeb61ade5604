package evict

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
	"tokenwatch/remediate/internal/record"
)

const (
	// An eviction that was refused or had no effect is tried again after minRetry, doubling up to maxRetry.
	minRetry, maxRetry = 5 * time.Second, 5 * time.Minute
	// keepFailed is how long a failed eviction can hold up its workload.
	keepFailed = 7 * 24 * time.Hour
)

// eviction is an action that named a pod, and was not verified. Its ID is
// WORKLOAD-POD-ATTEMPT, which lets a later run find both again.
type eviction struct {
	model.Action
	workload, pod string
	// doubt is the error of a request that may have landed.
	doubt    error
	refusals int
}

func workloadKey(pod kube.Pod) string { return record.ID(pod.Namespace, pod.Workload) }
func podKey(pod kube.Pod) string      { return record.ID(pod.UID) }

// book keeps the record of decisions.
type book struct {
	record.Recorder

	evictions map[string]*eviction
	// said has the finding of each skip and dry run, by the action's ID.
	said map[string]string
	// evictedFor has the findings whose pods we evicted.
	evictedFor map[string]bool
	outbox     record.Outbox
}

func newBook(opts Options) *book {
	b := &book{
		Recorder:  record.Recorder{Actor: opts.Actor, Journal: opts.Journal, Logger: opts.Logger},
		evictions: map[string]*eviction{}, said: map[string]string{}, evictedFor: map[string]bool{},
	}
	for _, a := range opts.History {
		if a.Subject.Cluster == opts.Cluster && (a.Step == model.StepRestartConsumer || a.Step == model.StepRestartOperator) {
			b.remember(a)
		}
	}
	return b
}

func (b *book) remember(a model.Action) {
	parts := strings.Split(a.ID, "-")
	if len(parts) != 3 { // a skip or a dry run that named no pod
		b.said[a.ID] = a.Finding
		return
	}
	b.evictedFor[a.Finding] = a.Outcome == model.OutcomePending || a.Outcome == model.OutcomeVerified
	switch ev := b.evictions[a.ID]; {
	case a.Outcome == model.OutcomeVerified:
		delete(b.evictions, a.ID)
	case ev != nil:
		ev.Action = a
	default:
		b.evictions[a.ID] = &eviction{Action: a, workload: parts[0], pod: parts[1]}
	}
}

// forget drops what no ongoing finding and no workload still needs.
func (b *book) forget(ongoing map[string]*model.Finding) {
	maps.DeleteFunc(b.said, func(_, finding string) bool { return ongoing[finding] == nil })
	maps.DeleteFunc(b.evictedFor, func(finding string, _ bool) bool { return ongoing[finding] == nil })
	maps.DeleteFunc(b.evictions, func(_ string, ev *eviction) bool {
		if ev.Outcome == model.OutcomeSkipped {
			return ongoing[ev.Finding] == nil
		}
		return ev.Outcome == model.OutcomeFailed && time.Since(ev.Time.Time) > keepFailed
	})
}

func (b *book) action(id string, step model.Step, f *model.Finding, outcome model.Outcome, reason string) model.Action {
	return record.With(b.Action(id, step, f.Subject, f.ID), outcome, reason)
}

// skip records an objection, unless the finding only lingers after our own eviction.
func (b *book) skip(step model.Step, f *model.Finding, objection *guard.Objection) {
	if !b.evictedFor[f.ID] {
		b.once(step, f, objection.Guard, model.OutcomeSkipped, objection.Reason)
	}
}

// once records a decision, unless this stage has made one about the finding before.
func (b *book) once(step model.Step, f *model.Finding, stage string, outcome model.Outcome, reason string) {
	if id := record.ID(f.ID, string(step), stage); b.said[id] == "" {
		b.said[id] = f.ID
		b.outbox.Add(b.action(id, step, f, outcome, reason))
	}
}

// intend returns the action for evicting a pod, and whether it is time for another try.
// A try that was refused changed nothing, so the next one takes its place in the record.
func (b *book) intend(step model.Step, f *model.Finding, t target) (intent model.Action, due bool) {
	var notBefore time.Time
	for attempt := 1; ; attempt++ {
		id := fmt.Sprintf("%s-%s-%d", workloadKey(t.pod), podKey(t.pod), attempt)
		earlier := b.evictions[id]
		if earlier != nil {
			retries := attempt - 1 + max(earlier.refusals-1, 0)
			notBefore = earlier.Time.Add(min(minRetry<<min(retries, 10), maxRetry))
		}
		if earlier == nil || earlier.Outcome == model.OutcomeSkipped {
			return b.action(id, step, f, model.OutcomePending, t.why+" Evicting it, and waiting for its replacement."), !time.Now().Before(notBefore)
		}
	}
}

// declare makes the intent durable, and reports whether it is.
func (b *book) declare(ctx context.Context, intent model.Action) bool {
	if !b.flush(ctx) || !b.Write(ctx, intent) {
		return false
	}
	b.remember(intent)
	return true
}

// withdraw closes an intent of which nothing came.
func (b *book) withdraw(intent model.Action, reason string) {
	ev := b.evictions[intent.ID]
	ev.refusals++
	b.settle(ev, model.OutcomeSkipped, reason)
}

func (b *book) settle(ev *eviction, outcome model.Outcome, reason string) {
	a := record.With(ev.Action, outcome, reason)
	b.remember(a)
	b.outbox.Add(a)
}

// flush records what is queued, and reports whether that is all done.
func (b *book) flush(ctx context.Context) bool { return b.outbox.Flush(ctx, b.Write) }
