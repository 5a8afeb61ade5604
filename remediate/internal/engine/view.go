package engine

import (
	"slices"
	"time"

	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

// view is what a report says of our cluster's Tokens.
type view map[model.Subject]news

// news is what a report says of one Token.
type news struct {
	stall   *model.Finding // the ongoing one that a repair answers, or nil
	state   model.State
	rearmed time.Time
	expires time.Time
	// kept means that the Token is listed and in scope, so that mint may look after it.
	kept bool
}

// precedence ranks the findings that are acted on. A refusal names no Token, and is never among them.
var precedence = map[model.Kind]int{model.KindStalledRefresh: 3, model.KindErrorLoop: 2, model.KindTokenExpired: 1}

// newView keeps no Token if scope is nil.
func newView(report *model.Report, cluster string, scope guard.Chain) view {
	ours := func(s model.Subject) bool { return s.Cluster == cluster && s.Controller == model.TokenController }
	v := view{}
	for i := range report.Objects {
		if o := &report.Objects[i]; ours(o.Subject) {
			v[o.Subject] = news{state: o.State, rearmed: o.RearmedAt.Time, expires: o.ExpiresAt.Time}
		}
	}
	for i := range report.Findings {
		f := &report.Findings[i]
		rank := precedence[f.Kind]
		if rank == 0 || !f.Ongoing || !ours(f.Subject) {
			continue
		}
		n := v[f.Subject]
		if n.stall == nil || rank > precedence[n.stall.Kind] || f.Kind == n.stall.Kind && f.Start.After(n.stall.Start.Time) {
			n.stall = f
			v[f.Subject] = n
		}
	}
	if scope != nil {
		for subject, n := range v {
			n.kept = scope.Check(guard.Case{Finding: &model.Finding{Subject: subject}}) == nil
			v[subject] = n
		}
	}
	return v
}

// rearmedSince reports whether the operator has worked on any Token since the older view.
func (v view) rearmedSince(older view) bool {
	for subject, n := range v {
		if n.rearmed.After(older[subject].rearmed) {
			return true
		}
	}
	return false
}

// lastRearmed is when the operator last worked on any Token.
func (v view) lastRearmed() (last time.Time) {
	for _, n := range v {
		if n.rearmed.After(last) {
			last = n.rearmed
		}
	}
	return last
}

// gist is the part of the news whose change is worth a turn ahead of time.
type gist struct {
	finding   string
	cause     model.Cause
	witnessed bool
	state     model.State
	rearmed   int64
}

func (n news) gist() gist {
	g := gist{state: n.state, rearmed: n.rearmed.Unix()}
	if n.stall != nil {
		g.cause = n.stall.Cause
		g.finding, g.witnessed = n.stall.ID, slices.Contains(n.stall.Witnesses, model.WitnessCluster)
	}
	return g
}
