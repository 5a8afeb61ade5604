package engine

import (
	"context"
	"fmt"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/slinky"
	"tokenwatch/model"
)

// step is a rung of the repair ladder. The task around it does the guarding,
// recording, retrying and waiting.
type step interface {
	name() model.Step
	// announces is the kind of event that tells the detector of the write beforehand.
	announces() model.EventKind
	// apply writes, provided that live is still current; else it returns [kube.ErrChanged].
	apply(ctx context.Context, live slinky.Token, action model.Action) error
}

// nudge wakes the operator by changing the Token's status. It leaves issuedAt
// lagging on purpose: that lag makes the operator's own status write a change,
// which brings the second reconcile, the one that sets the timer.
type nudge struct{ client Client }

func (nudge) name() model.Step           { return model.StepNudge }
func (nudge) announces() model.EventKind { return model.EventNudged }

func (n nudge) apply(ctx context.Context, live slinky.Token, action model.Action) error {
	return n.client.SetCondition(ctx, live, kube.Condition{
		Type:   "tokenwatch/Nudged",
		Reason: "StalledRefresh",
		// The action's id makes each nudge differ; an equal write would wake nobody.
		Message: fmt.Sprintf("%s woke the operator because the refresh had stalled (action %s).", action.Actor, action.ID),
		Time:    time.Now(),
	})
}
