package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

const (
	// source is the Origin.Source of our events.
	source = "tokenwatch"
	// dryRun stands in for a guard's name in the id of a dry run.
	dryRun = "dry-run"
)

// onceID is the id of a decision that is recorded once for each finding. It
// survives a restart, so that even a repeat replaces the first.
func onceID(finding, why string) string {
	sum := sha256.Sum256([]byte(finding + " " + why))
	return hex.EncodeToString(sum[:8])
}

// restore takes in an action of an earlier run.
func (t *task) restore(action model.Action) {
	switch action.Outcome {
	case model.OutcomePending:
		t.await(action, nil)
	case model.OutcomeSkipped, model.OutcomeDryRun:
		t.recorded[action.ID] = true
	case model.OutcomeVerified, model.OutcomeFailed:
	}
}

func (t *task) newAction(id string, f *model.Finding) model.Action {
	return model.Action{
		ID: id, Finding: f.ID, Subject: t.subject,
		Step: t.engine.step.name(), Actor: t.engine.opts.Actor, Time: model.At(time.Now()),
	}
}

// declare makes the intent to write durable, and reports whether it is. An
// intent that met a conflict still stands, and is used again.
func (t *task) declare(ctx context.Context, f *model.Finding) bool {
	if t.intent != nil {
		return true
	}
	if !t.flush(ctx) {
		return false
	}
	action := t.newAction(onceID(f.ID, rand.Text()), f)
	action.Outcome, action.Reason = model.OutcomePending, "The live Token confirms the stall. Waiting for the operator to react."
	event := model.Event{Kind: t.engine.step.announces(), Subject: t.subject, Time: time.Now().UTC(), Origin: model.Origin{Source: source}}
	if !t.journal(ctx, action, event) {
		return false
	}
	t.intent = &action
	return true
}

// skip records a decision not to act. It closes the intent, if there is one.
func (t *task) skip(f *model.Finding, why, reason string) {
	if t.intent != nil {
		t.recorded[onceID(f.ID, why)] = true
		t.closeIntent(model.OutcomeSkipped, reason)
		return
	}
	t.recordOnce(f, why, model.OutcomeSkipped, reason)
}

func (t *task) recordOnce(f *model.Finding, why string, outcome model.Outcome, reason string) {
	if id := onceID(f.ID, why); !t.recorded[id] {
		t.recorded[id] = true
		t.settle(t.newAction(id, f), outcome, reason)
	}
}

func (t *task) closeIntent(outcome model.Outcome, reason string) {
	t.settle(*t.intent, outcome, reason)
	t.intent = nil
}

// settle queues an action's final outcome for the journal.
func (t *task) settle(action model.Action, outcome model.Outcome, reason string) {
	action.Outcome, action.Reason = outcome, text.Mask(reason)
	t.outbox = append(t.outbox, action)
}

// flush records what is queued, and reports whether that is all done.
func (t *task) flush(ctx context.Context) bool {
	for len(t.outbox) > 0 {
		if !t.journal(ctx, t.outbox[0]) {
			t.lookAgain(retrySoon)
			return false
		}
		t.outbox = t.outbox[1:]
	}
	return true
}

func (t *task) journal(ctx context.Context, a model.Action, events ...model.Event) bool {
	log := t.engine.opts.Logger.With("cluster", a.Subject.Cluster, "namespace", a.Subject.Namespace, "name", a.Subject.Name)
	if err := t.engine.opts.Journal(ctx, a, events...); err != nil {
		if ctx.Err() == nil {
			log.Error("cannot record an action; repairs wait until that works", "error", err)
		}
		return false
	}
	level := slog.LevelInfo
	if a.Outcome == model.OutcomeFailed {
		level = slog.LevelWarn
	}
	log.Log(ctx, level, "action", "id", a.ID, "finding", a.Finding, "step", a.Step, "outcome", a.Outcome, "reason", a.Reason, "actor", a.Actor)
	return true
}
