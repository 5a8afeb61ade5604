package main

import (
	"context"
	"errors"

	"tokenwatch/model"
	"tokenwatch/remediate"
)

// nudge hands a person's request to the repairer of the present term.
func (p *servePlan) nudge(ctx context.Context, token model.Subject, actor string) (model.Action, error) {
	repairer := p.repairer.Load()
	if repairer == nil {
		return model.Action{}, errors.New("this instance does not watch Tokens (--no-tokens)")
	}
	action, err := repairer.Nudge(ctx, token, actor)
	if errors.Is(err, remediate.ErrIdle) {
		err = errors.New("this replica is not repairing at the moment, as it is starting, stopping or no longer leads; try again")
	}
	return action, err
}
