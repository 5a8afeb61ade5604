package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"slices"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

const (
	// source is the Origin.Source of our events.
	source = "tokenwatch"
	// maxRecorded is well above the skips that one occasion can have.
	maxRecorded = 32
)

// occasion is what a decision is about.
type occasion struct {
	step model.Step
	// finding is "" where only the Secret shows the fault.
	finding string
	// key is the same for as long as the fault is.
	key string
}

// entry is an action on its way to the journal.
type entry struct {
	action model.Action
	events []model.Event
}

// onceID is the id of a decision that is recorded once for each occasion. It
// survives a restart, so that even a repeat replaces the first.
func onceID(key, why string) string {
	sum := sha256.Sum256([]byte(key + " " + why))
	return hex.EncodeToString(sum[:8])
}

// restore takes in an action of an earlier run, oldest first, so that a restart
// repeats no record and cuts no back-off short.
func (t *task) restore(action model.Action) {
	// An action's time is that of its start, cut to the second.
	at, minted := action.Time.Add(time.Second), action.Step == model.StepMint
	switch action.Outcome {
	case model.OutcomeSkipped, model.OutcomeDryRun:
		t.remember(action.ID)
		return
	case model.OutcomePending, model.OutcomeFailed, model.OutcomeVerified:
	}
	backoff, limit := &t.keeper.backoff, maxMintBackoff
	if !minted {
		t.begin(&model.Finding{ID: action.Finding})
		backoff, limit = &t.stall.backoff, maxBackoff
	}
	switch {
	case action.Outcome == model.OutcomeFailed:
		backoff.Fail(at, limit)
	case action.Outcome == model.OutcomeVerified:
		*backoff = guard.Backoff{}
	case minted:
		t.oldMints = append(t.oldMints, action)
	default:
		t.await(action, nil)
	}
}

func (t *task) newAction(id string, o occasion) model.Action {
	action := model.Action{ID: id, Finding: o.finding, Subject: t.subject, Step: o.step, Actor: t.engine.opts.Actor, Time: model.At(time.Now())}
	if t.press != nil {
		action.Actor = t.press.actor
	}
	return action
}

// declare makes the intent to write durable, and reports whether it is. An
// intent that met a conflict still stands, and is used again.
func (t *task) declare(ctx context.Context, intent **model.Action, o occasion, reason string, events ...model.Event) bool {
	if *intent != nil {
		return true
	}
	if !t.flush(ctx) {
		return false
	}
	action := t.newAction(onceID(o.key, rand.Text()), o)
	action.Outcome, action.Reason = model.OutcomePending, text.Mask(reason)
	if !t.journal(ctx, action, events...) {
		return false
	}
	*intent = &action
	return true
}

// skip records a decision not to nudge. It closes the intent, if there is one.
func (t *task) skip(f *model.Finding, why, reason string) {
	if t.intent != nil {
		t.remember(onceID(f.ID, why))
		t.closeIntent(model.OutcomeSkipped, reason)
		return
	}
	t.recordOnce(nudgeFor(f), why, model.OutcomeSkipped, reason)
}

func (t *task) recordOnce(o occasion, why string, outcome model.Outcome, reason string) {
	switch id := onceID(o.key, why); {
	case t.press != nil: // a person gets an answer each time
		t.settle(t.newAction(onceID(o.key, rand.Text()), o), outcome, reason)
	case !t.hasRecorded(id):
		t.remember(id)
		t.settle(t.newAction(id, o), outcome, reason)
	}
}

func (t *task) hasRecorded(id string) bool { return slices.Contains(t.recorded, id) }

func (t *task) remember(id string) {
	t.recorded = append(t.recorded[max(0, len(t.recorded)-maxRecorded):], id)
}

func (t *task) closeIntent(outcome model.Outcome, reason string) {
	t.settle(*t.intent, outcome, reason)
	t.intent = nil
}

// settle queues an action's outcome for the journal.
func (t *task) settle(action model.Action, outcome model.Outcome, reason string, events ...model.Event) {
	action.Outcome, action.Reason = outcome, text.Mask(reason)
	t.outbox = append(t.outbox, entry{action, events})
}

// flush records what is queued, and reports whether that is all done.
func (t *task) flush(ctx context.Context) bool {
	for len(t.outbox) > 0 {
		if !t.journal(ctx, t.outbox[0].action, t.outbox[0].events...) {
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
	if t.press != nil && a.Step == model.StepNudge && a.Actor == t.press.actor {
		t.press.action = a
	}
	level := slog.LevelInfo
	if a.Outcome == model.OutcomeFailed {
		level = slog.LevelWarn
	}
	log.Log(ctx, level, "action", "id", a.ID, "finding", a.Finding, "step", a.Step, "outcome", a.Outcome, "reason", a.Reason, "actor", a.Actor)
	return true
}
