package engine

import (
	"slices"
	"time"

	"tokenwatch/model"
)

// view is what a report says of our cluster's Tokens.
type view map[model.Subject]news

// news is what a report says of one Token.
type news struct {
	stall   *model.Finding // the latest ongoing one, or nil
	state   model.State
	rearmed time.Time
}

func newView(report *model.Report, cluster string) view {
	ours := func(s model.Subject) bool { return s.Cluster == cluster && s.Controller == model.TokenController }
	v := view{}
	for i := range report.Objects {
		if o := &report.Objects[i]; ours(o.Subject) {
			v[o.Subject] = news{state: o.State, rearmed: o.RearmedAt.Time}
		}
	}
	for i := range report.Findings {
		f := &report.Findings[i]
		if f.Kind != model.KindStalledRefresh || !f.Ongoing || !ours(f.Subject) {
			continue
		}
		if n := v[f.Subject]; n.stall == nil || f.Start.After(n.stall.Start.Time) {
			n.stall = f
			v[f.Subject] = n
		}
	}
	return v
}

// gist is the part of the news whose change is worth a turn ahead of time.
type gist struct {
	finding   string
	witnessed bool
	state     model.State
	rearmed   int64
}

func (n news) gist() gist {
	g := gist{state: n.state, rearmed: n.rearmed.Unix()}
	if n.stall != nil {
		g.finding, g.witnessed = n.stall.ID, slices.Contains(n.stall.Witnesses, model.WitnessCluster)
	}
	return g
}
