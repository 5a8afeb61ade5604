package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
)

// deniedFor is how long a namespace is left alone after it refused an Event.
const deniedFor = time.Minute

// Events writes alerts and repairs as Kubernetes Events on their Tokens.
type Events struct {
	// Write is [kube.EventWriter.Write].
	Write func(context.Context, kube.Event) error
	// Cluster is the one that Write reaches, and Namespaces those in scope; none means all.
	Cluster    string
	Namespaces []string
	// Logger hears once of a missing right; it may be nil.
	Logger *slog.Logger

	complain sync.Once
}

// Name implements [Receiver].
func (e *Events) Name() string { return "events" }

func (e *Events) open() session {
	return &eventsSession{Events: e, told: told{}, denied: map[string]time.Time{}}
}

type eventsSession struct {
	*Events
	told told
	// written has the finished actions that need no Event any more.
	written map[string]bool
	// denied says until when each namespace is left alone.
	denied map[string]time.Time
}

func (e *eventsSession) sync(ctx context.Context, s *state, done outcome) error {
	for _, n := range e.told.news(s, time.Now()) {
		if !n.superseded {
			if err := e.write(ctx, n.Subject, alertEvent(n), done); err != nil {
				return err
			}
		}
		e.told.record(n)
	}
	// What had finished before this term is history.
	history := e.written == nil
	listed := make(map[string]bool, len(e.written))
	for i := range s.actions {
		a := &s.actions[i]
		if a.Outcome != model.OutcomeVerified && a.Outcome != model.OutcomeFailed {
			continue
		}
		if !history && !e.written[a.ID] {
			if err := e.write(ctx, a.Subject, actionEvent(a), done); err != nil {
				return err
			}
			e.written[a.ID] = true
		}
		listed[a.ID] = true
	}
	e.written = listed
	return nil
}

func (e *eventsSession) write(ctx context.Context, s model.Subject, event kube.Event, done outcome) error {
	ours := s.Cluster == e.Cluster && s.Controller == model.TokenController && s.Namespace != "" && s.Name != ""
	if !ours || len(e.Namespaces) > 0 && !slices.Contains(e.Namespaces, s.Namespace) {
		return nil
	}
	if time.Now().Before(e.denied[s.Namespace]) {
		return done(errDropped)
	}
	event.Namespace, event.Token = s.Namespace, s.Name
	switch err := e.Write(ctx, event); {
	case errors.Is(err, kube.ErrGone):
		return nil
	case errors.Is(err, kube.ErrEventRefused):
		e.denied[s.Namespace] = time.Now().Add(deniedFor)
		e.complain.Do(func() {
			cmp.Or(e.Logger, slog.New(slog.DiscardHandler)).Warn("cannot write Events; grant the right, or set --events=false", "error", err.Error())
		})
		return done(errDropped)
	default:
		return done(err)
	}
}

func alertEvent(n *notice) kube.Event {
	// A new leader that finds the same alert firing makes the same Event.
	id := fmt.Sprint(n.Name, n.Severity, n.Finding)
	if !n.firing() {
		return kube.Event{ID: id + " resolved", Reason: "Resolved", Message: string(n.Name) + " has stopped firing.", Time: n.ended}
	}
	message := n.Headline() + ". " + n.Why
	if run := command(n); run != "" {
		message += " Run: " + run
	}
	return kube.Event{ID: id, Warning: true, Reason: n.Name.Short(), Message: clean(message), Time: n.began}
}

func actionEvent(a *model.Action) kube.Event {
	event := kube.Event{ID: a.ID, Reason: "Repaired", Message: clean(fmt.Sprintf("%s: %s", a.Step, a.Reason)), Time: a.Time.Time}
	if a.Outcome == model.OutcomeFailed {
		event.Warning, event.Reason = true, "RepairFailed"
	}
	return event
}
