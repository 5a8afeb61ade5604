package view_test

import (
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/view"
	"tokenwatch/internal/view/viewtest"
	"tokenwatch/model"
)

func stalled(start, end int) *model.Report {
	o := viewtest.Token("api")
	f := viewtest.Stall(&o, start, end)
	return viewtest.Report([]model.Object{o}, f)
}

func inState(state model.State, findings ...model.Finding) *model.Report {
	o := viewtest.Token("api")
	o.State = state
	return viewtest.Report([]model.Object{o}, findings...)
}

func TestVerdict(t *testing.T) {
	blind := inState(model.StateHealthy)
	blind.Sources = append(blind.Sources, model.Source{Name: "loki", Error: "connection refused"})
	loop := inState(model.StateHealthy)
	loop.Objects[0].Controller, loop.Objects[0].LifetimeSeconds = "dns", 0
	client := inState(model.StateHealthy)
	client.Objects[0].Controller = "slurmclient-controller"
	down := model.Finding{Kind: model.KindOperatorDown, Severity: model.SeverityWarning, Summary: "The operator lost its lease."}
	stillDown := down
	stillDown.Ongoing = true
	overdue := stillDown
	overdue.Subject, overdue.Summary = viewtest.Token("api").Subject, "A reconcile is late."
	var offline time.Time
	now := viewtest.At(1440).Time

	for name, c := range map[string]struct {
		report *model.Report
		now    time.Time
		level  view.Level
		opens  string
	}{
		"healthy":             {inState(model.StateHealthy), offline, view.OK, "All clear: 1 Token healthy."},
		"no Token":            {loop, offline, view.OK, "No fault found in 1 object, though none is a Token."},
		"a JWT, but no Token": {client, offline, view.OK, "No fault found in 1 object, though none is a Token."},
		"nothing recognised":  {viewtest.Report(nil), offline, view.Unknown, "Nothing recognised in 1"},
		"no source":           {model.NewReport(), now, view.Unknown, "Nothing is being watched."},
		"failing source":      {blind, now, view.Warning, "Cannot read loki"},
		"unknown state":       {inState(model.StateUnknown), now, view.Unknown, "No fault found, but the state of slurm/api is not known."},
		"all paused":          {inState(model.StatePaused), now, view.Unknown, "No fault found, but everything seen is paused."},
		"stalled":             {stalled(1434, 0), now, view.Warning, "slurm/api is stalled, and its JWT expires in 9m."},
		"expired":             {stalled(1365, 0), offline, view.Critical, "slurm/api is expired at the end of the log. It stalled once, and was expired for 1h."},
		"over, in a log":      {stalled(60, 135), offline, view.Critical, "slurm/api stalled once, and was expired for 1h."},
		"over, live":          {stalled(60, 135), now, view.OK, "Nothing is wrong now: 1 Token healthy. slurm/api stalled once"},
		"over, unknown now":   {inState(model.StateUnknown, down), now, view.Info, "Nothing urgent now"},
		"ended in time":       {stalled(60, 61), offline, view.Info, "slurm/api stalled once."},
		"other finding":       {inState(model.StateHealthy, down), offline, view.Warning, down.Summary},
		"other, still open":   {inState(model.StateHealthy, stillDown), now, view.Warning, down.Summary},
		"open, state unknown": {inState(model.StateUnknown, overdue), now, view.Warning, overdue.Summary},
		"many":                {viewtest.Fleet(3), now, view.Warning, "3 Tokens are stalled, and the first JWT expires in 5m. 3 Tokens stalled 6 times in all"},
	} {
		t.Run(name, func(t *testing.T) {
			v := view.New(c.report, c.now).Verdict
			said := strings.Join(append([]string{v.Headline}, v.Details...), " ")
			if v.Level != c.level || !strings.HasPrefix(said, c.opens) {
				t.Errorf("got %s %q, want %s %q", v.Level, said, c.level, c.opens)
			}
		})
	}
}

func TestATerminalErrorMakesAnyStallAWarning(t *testing.T) {
	for cause, want := range map[model.Cause]view.Level{"": view.Info, model.CauseTerminal: view.Warning} {
		r := stalled(1434, 0)
		o, f := &r.Objects[0], &r.Findings[0]
		o.Controller, o.LifetimeSeconds, o.ExpiresAt = "dns", 0, model.Time{}
		f.Subject, f.Cause, f.Severity, f.ExpiresAt = o.Subject, cause, model.Severity(want), model.Time{}
		if d := view.New(r, o.To.Time); d.Stories[0].Level() != want || d.Verdict.Level != want {
			t.Errorf("cause %q: the object is %s and the verdict %s, want %s", cause, d.Stories[0].Level(), d.Verdict.Level, want)
		}
	}
}
