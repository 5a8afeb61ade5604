package detectors_test

import (
	"testing"
	"time"

	"tokenwatch/model"
)

// event is about the object app of a controller that refreshes no credential.
func event(kind model.EventKind, second, delay int) model.Event {
	return model.Event{
		Kind: kind, Time: at(second), Delay: time.Duration(delay) * time.Second, Origin: model.Origin{Source: "loki"},
		Subject: model.Subject{Controller: "sync", Name: "app"},
	}
}

func TestOtherControllers(t *testing.T) {
	timer := func(second, delay int) model.Event { return event(model.EventTimer, second, delay) }
	none := func(second int) model.Event { return event(model.EventNoTimer, second, 0) }
	exit := func(second int, cause model.Cause) model.Event {
		e := event(model.EventStopped, second, 0)
		e.Cause = cause
		return e
	}
	fail := func(second, retry int, cause model.Cause) model.Event {
		e := event(model.EventFailed, second, retry)
		e.Cause, e.Rule = cause, "failed"
		return e
	}
	// warn is a line about a failure that comes before the one with its error.
	warn := func(second int) model.Event {
		e := fail(second, 0, model.CauseUnknown)
		e.Rule, e.Hash = "warned", 1
		return e
	}
	other := func(e model.Event) model.Event {
		e.Subject.Name = "other"
		return e
	}
	tests := []struct {
		name   string
		events []model.Event
		want   []string
	}{
		{"two timers are no steady loop", []model.Event{timer(0, 60), timer(60, 60), none(120)}, nil},
		{
			"a steady loop ends",
			[]model.Event{timer(0, 60), timer(60, 60), timer(120, 60), none(180)},
			[]string{"stalled-refresh app 180- info likely [log]"},
		},
		{"the classic queue would still hold the timer", []model.Event{timer(0, 60), timer(60, 60), timer(120, 60), none(130)}, nil},
		{
			"the priority queue would have dropped the timer",
			[]model.Event{timer(0, 60), none(10), other(none(70)), other(none(200))},
			nil,
		},
		{
			"an exit lasts until workers start, and explains the missed timers",
			[]model.Event{timer(0, 60), other(timer(0, 60)), exit(50, model.CauseLeaseLost), event(model.EventWorking, 200, 0), none(200), other(none(200))},
			[]string{"operator-down lease-lost 50-200 warning confirmed [log]"},
		},
		{
			"or until a reconcile is seen",
			[]model.Event{exit(50, model.CausePanic), none(200)},
			[]string{"operator-down panic 50-200 warning confirmed [log]"},
		},
		{
			"a crash loop is one outage",
			[]model.Event{exit(0, model.CauseCacheSync), exit(1, model.CauseUnknown), exit(130, model.CauseCacheSync)},
			[]string{"operator-down cache-sync 0- x2 warning confirmed [log]"},
		},
		{
			"a terminal error ends a steady loop, once",
			[]model.Event{timer(0, 60), timer(60, 60), timer(120, 60), fail(130, 0, "terminal"), fail(150, 0, "terminal")},
			[]string{"stalled-refresh terminal app 130- warning confirmed [log]"},
		},
		{
			"even if only each failure's second line calls it terminal",
			[]model.Event{timer(0, 60), timer(60, 60), timer(120, 60), warn(130), fail(130, 0, "terminal"), warn(150), fail(150, 0, "terminal")},
			[]string{"stalled-refresh terminal app 130- warning confirmed [log]"},
		},
		{
			"until a failure is retried",
			[]model.Event{timer(0, 60), timer(60, 60), timer(120, 60), fail(130, 0, "terminal"), warn(150), fail(150, 0, "unknown")},
			[]string{"stalled-refresh terminal app 130-150 info confirmed [log]"},
		},
		{
			"or a timer is set again",
			[]model.Event{timer(0, 60), timer(60, 60), timer(120, 60), fail(130, 0, "terminal"), timer(190, 60)},
			[]string{"stalled-refresh terminal app 130-190 info confirmed [log]"},
		},
		{
			"an error loop is terminal if its last error is",
			[]model.Event{fail(0, 0, "unknown"), fail(10, 0, "unknown"), fail(20, 0, "terminal")},
			[]string{"error-loop terminal app 0- x3 warning confirmed [log]"},
		},
		{
			"and not if retries have resumed",
			[]model.Event{fail(0, 0, "terminal"), fail(10, 0, "unknown"), fail(20, 0, "unknown")},
			[]string{"error-loop unknown app 0- x3 warning confirmed [log]"},
		},
		{
			"a promised retry can be overdue",
			[]model.Event{timer(0, 60), fail(60, 30, "unknown"), other(none(100)), other(none(200))},
			[]string{"overdue-reconcile app 90- warning likely [log]"},
		},
		{"but not in a log that may hold only errors", []model.Event{fail(60, 30, "unknown"), other(none(100)), other(none(200))}, nil},
		{"a recovered panic is no exit", []model.Event{exit(50, model.CausePanic), event(model.EventRecovered, 50, 0)}, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			l := newLive(t)
			l.add(200, tt.events...)
			expect(t, l.findings(210), tt.want...)
			l.compact(201)
			l.reopen()
			expect(t, l.findings(210), tt.want...)
		})
	}
}

func TestCausesDoNotLinkAcrossClusters(t *testing.T) {
	for cluster, want := range map[string]int{"east": 1, "west": 0} {
		stall := tokenEvent(model.EventNoTimer, 0, "api")
		stall.Subject.Cluster, stall.Origin.Source = "east", "loki"
		l := newLive(t)
		l.add(1000, stall, model.Event{
			Kind: model.EventRefused, Cause: model.CauseExpired, Time: at(1000), Subject: model.Subject{Cluster: cluster, Controller: "slurmctld"},
		})
		if findings := l.findings(1010); len(findings) != 2 || len(findings[1].CausedBy) != want {
			t.Errorf("want a refusal in %s with %d causes, got %+v", cluster, want, findings)
		}
	}
}
