package alert

import (
	"slices"
	"time"

	"tokenwatch/model"
)

// Policy is one instance's choice of alerts. The zero Policy has them all.
type Policy struct {
	// Only limits the alerts to these names, unless it is empty.
	Only []Name
	// Started is when the instance started.
	Started time.Time
}

// Firing returns the alerts that hold at now, in the order of their keys.
func Firing(r *model.Report, now time.Time, p Policy) []Alert {
	e := newEvaluation(r, now, p)
	var alerts []Alert
	add := func(a Alert, fires bool) {
		if fires && (len(p.Only) == 0 || slices.Contains(p.Only, a.Name)) {
			alerts = append(alerts, a)
		}
	}
	for i := range r.Objects {
		add(e.ofObject(&r.Objects[i]))
	}
	// Backwards, so that of two findings with one key the newer is kept.
	for i := len(r.Findings) - 1; i >= 0; i-- {
		add(e.ofFinding(&r.Findings[i]))
	}
	slices.SortStableFunc(alerts, func(a, b Alert) int { return a.Compare(b.Key) })
	return slices.CompactFunc(alerts, func(a, b Alert) bool { return a.Key == b.Key })
}

// evaluation is a report, indexed for one call of [Firing].
type evaluation struct {
	now, started time.Time
	instance     *model.Instance
	sources      map[string]progress
	// threats has the ongoing finding that most directly endangers each object.
	threats map[model.Subject]*model.Finding
	// outages has an ongoing operator-down for each cluster that has one.
	outages map[string]*model.Finding
	// actions has those of each ongoing finding, oldest first.
	actions map[string][]*model.Action
}

// threatKinds endanger a credential, the most direct last.
var threatKinds = []model.Kind{model.KindOverdueReconcile, model.KindErrorLoop, model.KindTokenExpired, model.KindStalledRefresh}

func newEvaluation(r *model.Report, now time.Time, p Policy) *evaluation {
	e := &evaluation{
		now: now, started: model.At(p.Started).Time, instance: r.Instance,
		sources: progressOf(r),
		threats: map[model.Subject]*model.Finding{},
		outages: map[string]*model.Finding{},
		actions: map[string][]*model.Action{},
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		if !f.Ongoing {
			continue
		}
		e.actions[f.ID] = nil
		if f.Kind == model.KindOperatorDown {
			e.outages[f.Subject.Cluster] = f
		}
		rank := slices.Index(threatKinds, f.Kind)
		if other := e.threats[f.Subject]; rank >= 0 && (other == nil || rank >= slices.Index(threatKinds, other.Kind)) {
			e.threats[f.Subject] = f
		}
	}
	for i := range r.Actions {
		a := &r.Actions[i]
		if earlier, ongoing := e.actions[a.Finding]; ongoing {
			e.actions[a.Finding] = append(earlier, a)
		}
	}
	return e
}

// ofFinding returns the alert that mirrors f, if it is of a kind that has one.
func (e *evaluation) ofFinding(f *model.Finding) (Alert, bool) {
	if !f.Ongoing {
		return Alert{}, false
	}
	key := Key{Subject: f.Subject, Severity: f.Severity}
	switch f.Kind {
	case model.KindAuthFailure:
		key.Name, key.Cause = AuthFailing, f.Cause
	case model.KindOperatorDown:
		key.Name = OperatorDown
	case model.KindSourceBlind:
		key.Name = Blind
	default:
		return Alert{}, false
	}
	return e.alert(key, f), key.Name == Blind || e.current(f)
}

func (e *evaluation) alert(key Key, f *model.Finding) Alert {
	a := Alert{
		Key: key, Finding: f.ID, Kind: f.Kind, Summary: f.Summary, Advice: f.Advice, Command: f.Command,
		Expires: f.ExpiresAt, Earliest: f.ExpiresEarliest,
	}
	if actions := e.actions[f.ID]; len(actions) > 0 {
		a.LastAction = *actions[len(actions)-1]
	}
	return a
}
