package service

import (
	"context"
	"slices"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/store"
	"tokenwatch/model"
)

// request is a job for the loop. One of reading, update, jwt and action is set.
type request struct {
	reading *reading
	update  *kube.Update
	jwt     *jwtReading
	action  *model.Action
	// events go with a reading or an action.
	events []model.Event
	done   chan error
}

// handle stores a group of requests in one transaction. Readings and actions
// take effect only if it succeeds; their senders try again.
func (s *Service) handle(group []request) {
	if len(group) == 0 {
		return
	}
	var (
		change store.Change
		events []model.Event
		// urgent is false while the group has only moved positions, which can wait.
		urgent bool
	)
	for _, r := range group {
		events = append(events, r.events...)
		switch {
		case r.update != nil:
			s.applyUpdate(r.update)
			urgent = true
		case r.jwt != nil:
			s.applyJWT(r.jwt)
			urgent = urgent || len(r.jwt.News) > 0
		case r.action != nil:
			change.Actions = append(change.Actions, *r.action)
			urgent = true
		default:
			r.reading.events, r.reading.tooOld = len(r.events), s.tracker.TooOld(r.events)
			change.Sources = append(change.Sources, r.reading.advance())
			backlogMoved := r.reading.recordBacklog(&change)
			urgent = urgent || backlogMoved || len(r.reading.batch.Gaps) > 0
		}
	}
	batch := store.Batch{Arrived: now(), Events: s.tracker.Fresh(events)}
	if len(batch.Events) > 0 {
		change.Batches, urgent = []store.Batch{batch}, true
	}

	var err error
	if urgent {
		err = s.ledger.commit(change)
	}
	if err == nil {
		s.tracker.Add(batch.Events, batch.Arrived)
		s.history.actions.put(change.Actions...)
	}
	for _, r := range group {
		if r.reading != nil {
			r.reading.source.blocked = err
			if err == nil {
				r.reading.source.settle(r.reading, urgent)
				s.listen(r.reading)
			}
		}
		r.done <- err
	}
}

// journalWait bounds the wait for a loop that is stuck on its disk.
const journalWait = 30 * time.Second

// Journal stores an action, replacing one of the same ID, together with events.
// It returns nil once they are on disk.
func (s *Service) Journal(ctx context.Context, action model.Action, events ...model.Event) error {
	// How an action ended matters most when a shutdown interrupted it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalWait)
	defer cancel()
	return s.submit(ctx, request{action: &action, events: storable(slices.Clone(events))})
}

// storable clears the times that JSON cannot hold, in place. A single one
// would otherwise fail its batch for ever.
func storable(events []model.Event) []model.Event {
	for i := range events {
		e := &events[i]
		for _, t := range []*time.Time{&e.Time, &e.Expires, &e.From, &e.To} {
			*t = t.UTC()
			// Detection adds durations, of up to 292 years, to these times.
			if year := t.Year(); year < 1 || year > 9000 {
				*t = time.Time{}
			}
		}
	}
	return events
}
