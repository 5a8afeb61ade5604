package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tokenwatch/model"
)

// ErrIdle is the answer to a person's nudge while the engine is not running.
var ErrIdle = errors.New("this instance is not repairing: it has no cluster, has --remediate off, or is not the leader")

// press is a person's request for a nudge.
type press struct {
	subject model.Subject
	actor   string
	action  model.Action // the latest that it led to
	answer  chan error
}

// Nudge has a Token's task decide on a nudge now, in actor's name.
func (e *Engine) Nudge(ctx context.Context, subject model.Subject, actor string) (model.Action, error) {
	switch {
	case !e.started.Load():
		return model.Action{}, ErrIdle
	case subject.Controller != model.TokenController:
		return model.Action{}, fmt.Errorf("%s is not a Token, and only Tokens can be nudged", subject)
	case subject.Cluster != e.opts.Cluster:
		return model.Action{}, fmt.Errorf("%s is in cluster %q, which this instance does not repair", subject, subject.Cluster)
	}
	p := &press{subject: subject, actor: cmp.Or(actor, e.opts.Actor), answer: make(chan error, 1)}
	presses := e.presses
	for {
		select {
		case presses <- p:
			presses = nil // it is sent once
		case err := <-p.answer:
			return p.action, err
		case <-e.stopped:
			return model.Action{}, ErrIdle
		case <-ctx.Done():
			return model.Action{}, ctx.Err()
		}
	}
}

// handOverPresses gives each waiting press to its task, unless a worker has that.
func (e *Engine) handOverPresses() {
	e.waiting = slices.DeleteFunc(e.waiting, func(p *press) bool {
		t := e.task(p.subject)
		if t.lent.Load() {
			return false
		}
		t.presses = append(t.presses, p)
		return true
	})
}

// answerPress takes the same path as a finding does, but always leaves a record.
func (t *task) answerPress(ctx context.Context, n news, p *press) {
	t.press = p
	defer func() { t.press = nil }()
	f := n.finding
	if f == nil {
		f = &model.Finding{Kind: model.KindStalledRefresh, Subject: t.subject}
		t.begin(f.ID)
	}
	switch hold := &t.stall.backoff; {
	case t.intent != nil || t.awaits(f.ID):
		t.recordOnce(nudgeFor(f), "pending", model.OutcomeSkipped, "A nudge is already waiting for the operator to react.")
	case hold.Holds(time.Now()):
		if _, ok := t.admit(ctx, f); ok {
			t.skip(f, "back-off", fmt.Sprintf("The Token was nudged a short while ago. The next nudge may follow at %s.", model.At(hold.Until)))
		}
	case !t.repairDespiteConflicts(ctx, f):
		t.closeIntent(model.OutcomeSkipped, "The Token kept changing, so nothing was written.")
	}
	if !t.flush(ctx) || p.action.ID == "" {
		p.answer <- errors.New("the nudge could not be recorded: see the log of tokenwatch")
		return
	}
	p.answer <- nil
}
