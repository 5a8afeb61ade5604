package wake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// onceID is the id of a decision that is recorded once for each finding, even across restarts.
func onceID(finding, why string) string {
	sum := sha256.Sum256([]byte(finding + " " + why))
	return hex.EncodeToString(sum[:8])
}

func (w *Waker) action(id string, f *model.Finding, outcome model.Outcome, reason string) model.Action {
	return model.Action{
		ID: id, Finding: f.ID, Subject: f.Subject, Step: model.StepNudge,
		Outcome: outcome, Reason: text.Mask(reason), Actor: w.opts.Actor, Time: model.At(time.Now()),
	}
}

func (o *object) recordOnce(ctx context.Context, f *model.Finding, why string, outcome model.Outcome, reason string) {
	if id := onceID(f.ID, why); !o.recorded[id] {
		o.recorded[id] = o.waker.journal(ctx, o.waker.action(id, f, outcome, reason))
	}
}

// journal reports whether the action is durable.
func (w *Waker) journal(ctx context.Context, a model.Action, events ...model.Event) bool {
	s := a.Subject
	log := w.opts.Logger.With("cluster", s.Cluster, "controller", s.Controller, "namespace", s.Namespace, "name", s.Name)
	if err := w.opts.Journal(ctx, a, events...); err != nil {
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
