package evict

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
)

const recheckRights = time.Minute

// Notes names the rights that the allowed steps lack. It never blocks.
func (e *Evictor) Notes() []string {
	if notes := e.notes.Load(); notes != nil {
		return *notes
	}
	return nil
}

// checkRights only informs. Each eviction checks again, in its own namespace.
func (e *Evictor) checkRights(ctx context.Context) {
	var sites []site
	if e.allows(model.StepRestartOperator) {
		sites = append(sites, site{model.StepRestartOperator, e.opts.Operator.Namespace})
	}
	if e.allows(model.StepRestartConsumer) {
		for _, namespace := range e.opts.Namespaces {
			sites = append(sites, site{model.StepRestartConsumer, namespace})
		}
		if len(e.opts.Namespaces) == 0 {
			sites = append(sites, site{model.StepRestartConsumer, ""})
		}
	}
	var notes []string
	for _, at := range sites {
		where := "is off in namespace " + at.namespace
		if at.namespace == "" {
			where = "is off wherever no Role allows it"
		}
		for _, right := range []kube.Right{kube.ListPods(at.namespace), kube.EvictPods(at.namespace)} {
			switch err := e.check(ctx, right); {
			case errors.As(err, &kube.Denied{}):
				notes = append(notes, fmt.Sprintf("The step %s %s: %v.", at.step, where, err))
			case err != nil:
				return // The Token watch tells of a failing API server.
			}
		}
	}
	for _, note := range notes {
		if !slices.Contains(e.Notes(), note) {
			e.opts.Logger.Warn(note)
		}
	}
	e.notes.Store(&notes)
}

func (e *Evictor) check(ctx context.Context, right kube.Right) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return e.opts.Client.Check(ctx, right)
}
