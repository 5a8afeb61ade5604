package notify

import (
	"slices"
	"time"

	"tokenwatch/internal/alert"
	"tokenwatch/model"
)

// resolvedFor is how long a resolution is remembered, and repeated to Alertmanager.
const resolvedFor = 5 * time.Minute

// notice is one spell of an alert.
type notice struct {
	alert.Alert
	// ended is zero while it fires.
	began, ended time.Time
	// superseded means that it ended only because another alert on its subject took over.
	superseded bool
}

func (n *notice) firing() bool { return n.ended.IsZero() }

// state is what there is to tell. It is never changed once made.
type state struct {
	// notices are those that fire, and then those lately resolved.
	notices []*notice
	actions []model.Action
}

// next returns the state in which exactly these alerts fire.
func (s *state) next(report *model.Report, firing []alert.Alert, now time.Time) *state {
	next := &state{notices: make([]*notice, 0, len(firing)), actions: report.Actions}
	before := make(map[alert.Key]*notice, len(s.notices))
	for _, n := range s.notices {
		before[n.Key] = n
	}
	troubled := make(map[model.Subject]bool, len(firing))
	for i := range firing {
		a := &firing[i]
		n := before[a.Key]
		switch {
		case n == nil || !n.firing():
			n = &notice{Alert: *a, began: now}
		case n.Alert != *a:
			n = &notice{Alert: *a, began: n.began}
		}
		next.notices = append(next.notices, n)
		troubled[a.Subject] = true
		delete(before, a.Key)
	}
	for _, n := range s.notices {
		switch {
		case before[n.Key] == nil: // it fires, and is listed above
		case n.firing():
			aboutJWT := n.Name == alert.TokenAtRisk || n.Name == alert.TokenExpired
			next.notices = append(next.notices, &notice{Alert: n.Alert, began: n.began, ended: now, superseded: aboutJWT && troubled[n.Subject]})
		case now.Sub(n.ended) < resolvedFor:
			next.notices = append(next.notices, n)
		}
	}
	return next
}

// told is the last that a receiver heard of each alert.
type told map[alert.Key]*notice

// news returns the notices that began or ended since the receiver last heard,
// firing ones first. An alert that ended and fires again meanwhile is no news.
func (t told) news(s *state, now time.Time) []*notice {
	var news []*notice
	listed := make(map[alert.Key]bool, len(s.notices))
	for _, n := range s.notices {
		listed[n.Key] = true
		heard := t[n.Key]
		if heard == nil || heard.firing() != n.firing() || !heard.ended.Equal(n.ended) {
			news = append(news, n)
		}
	}
	forgotten := len(news) // where those from the map begin, which have no order yet
	for key, heard := range t {
		switch {
		case listed[key]:
		case heard.firing(): // it ended so long ago that the state has forgotten it
			news = append(news, &notice{Alert: heard.Alert, began: heard.began, ended: now.Add(-resolvedFor)})
		default:
			delete(t, key)
		}
	}
	slices.SortFunc(news[forgotten:], func(a, b *notice) int { return a.Compare(b.Key) })
	return news
}

func (t told) record(notices ...*notice) {
	for _, n := range notices {
		t[n.Key] = n
	}
}
