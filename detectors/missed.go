package detectors

import (
	"slices"

	"tokenwatch/detectors/internal/explain"
	"tokenwatch/model"
)

// groupMissedTimers replaces the overdue reconciles of a controller that fell
// silent with one operator-down, unless a logged exit already says so. A lone
// object stays as it is, as its silence may be its own, unless a stall tells of it.
func groupMissedTimers(sorted []model.Finding) []model.Finding {
	var groups [][]int
	var exits []*model.Finding
	latest := map[model.Subject]int{}
	for i := range sorted {
		f := &sorted[i]
		if f.Kind == model.KindOperatorDown {
			exits = append(exits, f)
		}
		if f.Kind != model.KindOverdueReconcile || f.Cause != model.CauseTimersMissed {
			continue
		}
		controller := model.Subject{Cluster: f.Subject.Cluster, Controller: f.Subject.Controller}
		g, ok := latest[controller]
		if !ok || !sorted[groups[g][0]].Span().Overlaps(model.Span{From: f.DetectedAt, To: f.DetectedAt}) {
			g, groups = len(groups), append(groups, nil)
		}
		latest[controller], groups[g] = g, append(groups[g], i)
	}
	for _, members := range groups {
		first := &sorted[members[0]]
		explained := slices.ContainsFunc(exits, func(exit *model.Finding) bool {
			return exit.Subject.Cluster == first.Subject.Cluster && exit.Span().Overlaps(model.Span{From: first.Start, To: first.DetectedAt})
		})
		if !explained && len(members) == 1 {
			first.Cause = ""
			if slices.ContainsFunc(sorted, func(f model.Finding) bool { return stallCovers(&f, first) }) {
				drop(first)
			}
			continue
		}
		down := silence(sorted, members)
		for _, i := range members {
			drop(&sorted[i])
		}
		if !explained {
			*first = down
		}
	}
	return slices.DeleteFunc(sorted, dropped)
}

func stallCovers(stall, overdue *model.Finding) bool {
	return stall.Kind == model.KindStalledRefresh && stall.Subject == overdue.Subject &&
		stall.Span().Overlaps(model.Span{From: overdue.DetectedAt, To: overdue.DetectedAt})
}

// silence returns the operator-down that stands for the findings at members.
func silence(findings []model.Finding, members []int) model.Finding {
	down := findings[members[0]]
	down.Kind, down.Count, down.Command = model.KindOperatorDown, len(members), ""
	down.Subject.Namespace, down.Subject.Name = "", ""
	down.ExpiresAt, down.ExpiresEarliest, down.ExpiryBasis = model.Time{}, model.Time{}, ""
	down.ID = model.FindingID(down.Kind, "", down.Subject, down.Start)
	for _, i := range members {
		f := &findings[i]
		if f.Severity.Rank() > down.Severity.Rank() {
			down.Severity = f.Severity
		}
		if !f.End.IsZero() && (down.End.IsZero() || f.End.Before(down.End.Time)) {
			down.End, down.LastSeen, down.Ongoing = f.End, f.End, false
		}
	}
	explain.TimersMissed(&down)
	return down
}
