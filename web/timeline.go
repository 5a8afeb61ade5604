package web

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/internal/view"
	"tokenwatch/model"
)

const (
	// maxMarks is how many marks a lane holds before neighbours are merged.
	maxMarks = 1000
	// The heights of lanes in pixels, which story.css repeats for their names.
	firstLaneHeight, laneHeight, axisHeight = 56, 28, 26
)

// timeline is one object's history in lanes. It is drawn for its whole window,
// and each mark carries its times, so that story.js can zoom without the server.
type timeline struct {
	Window model.Span
	Lanes  []track
	Ticks  []tick
	// Axis is where the lanes end, and Height where the picture does.
	Axis, Height int
}

type track struct {
	Name   string
	Height int
	Marks  []mark
}

// mark is a span or a moment. Heights and patterns differ by class, so that colour is not needed.
type mark struct {
	Class, Label string
	From, To     model.Time
	// Count is of the reconciles in a run.
	Count int
	// Finding and Number are set if the mark stands for one incident.
	Finding *model.Finding
	Number  int

	X, Width  string
	Y, Height int
}

// Stall reports whether the mark is one stall.
func (m mark) Stall() bool { return m.Finding != nil && m.Finding.Kind == model.KindStalledRefresh }

// Title is the mark in words.
func (m mark) Title() string { return m.Label + ": " + view.Between(m.From, m.To) + " UTC" }

var markHeights = map[string]int{"unseen": 2, "valid": 12, "at-risk": 26, "ahead": 26, "expired": 42, "incident": 20}

// newTimeline draws s. numbers has the number of each incident. There
// are no lanes if the window has no known length.
func newTimeline(d *view.Digest, s *view.Story, window model.Span, numbers map[*model.Finding]int) timeline {
	if window.From.IsZero() || !window.To.After(window.From.Time) {
		return timeline{}
	}
	var incidents, beats, refused, operator, apiServer, repairs []mark
	of := func(class, label string, f *model.Finding) mark {
		span := covers(s, f)
		return mark{Class: class, Label: label, From: span.From, To: span.To}
	}
	seen := map[*model.Finding]bool{}
	for _, f := range s.Findings {
		m := of("incident", headline(s, f), f)
		m.Finding, m.Number = f, numbers[f]
		incidents = append(incidents, m)
		for _, effect := range d.Effects(f) {
			if effect.Kind == model.KindAuthFailure && !seen[effect] {
				seen[effect] = true
				refused = append(refused, of("refused", text.Count(effect.Count, "request")+" refused", effect))
			}
		}
	}
	for i := range d.Findings {
		switch f := &d.Findings[i]; {
		case f.Subject.Cluster != s.Cluster:
		case f.Kind == model.KindOperatorDown:
			operator = append(operator, of("trouble", view.Label(f), f))
		case f.Kind == model.KindAPIServerDegraded:
			apiServer = append(apiServer, of("trouble", view.Label(f), f))
		}
	}
	for _, b := range s.Activity {
		beats = append(beats, mark{Class: "beat", Label: text.Count(b.Count, "reconcile"), From: b.First, To: b.Last, Count: b.Count})
	}
	for _, a := range s.Actions {
		class := "attempt"
		if a.Outcome == model.OutcomeVerified {
			class = "repair"
		}
		repairs = append(repairs, mark{Class: class, Label: string(a.Step) + ", " + string(a.Outcome), From: a.Time, To: a.Time})
	}

	t, first := timeline{Window: window, Ticks: ticks(window)}, "State"
	if s.HoldsSlurmJWT() {
		first = "JWT"
	}
	t.add(first, phaseMarks(s, window), true)
	t.add("Incidents", incidents, false)
	t.add("Reconciles", beats, false)
	t.add("Refused", refused, false)
	t.add("Operator", operator, false)
	t.add("API server", apiServer, false)
	t.add("Repairs", repairs, false)
	t.Height = t.Axis + axisHeight
	return t
}

// withExpiry extends the window of a stalled Token to the expiry that lies
// ahead, unless that would leave its history less than a third of the picture.
func withExpiry(s *view.Story, window model.Span) model.Span {
	ahead := s.ExpiresAt.Sub(window.To.Time)
	if s.State == model.StateStalled && ahead > 0 && ahead <= 2*window.To.Sub(window.From.Time) {
		window.To = s.ExpiresAt
	}
	return window
}

func phaseMarks(s *view.Story, window model.Span) []mark {
	words := [...]string{view.Unseen: "Not seen", view.Valid: "Valid", view.AtRisk: "At risk", view.Expired: "Expired"}
	if !s.IsToken() {
		words[view.Valid] = "Healthy"
	}
	var marks []mark
	for _, seg := range s.Timeline(window) {
		m := mark{Class: seg.Phase.String(), Label: words[seg.Phase] + " for " + text.Duration(seg.To.Sub(seg.From)), From: model.At(seg.From), To: model.At(seg.To)}
		if seg.Phase == view.Unseen && s.State == model.StateStalled && seg.From.Equal(s.To.Time) && seg.To.Equal(s.ExpiresAt.Time) {
			m.Class, m.Label = "ahead", text.Duration(seg.To.Sub(seg.From))+" left until expiry"
		}
		marks = append(marks, m)
	}
	return marks
}

// add lays out a lane, unless it is empty.
func (t *timeline) add(name string, marks []mark, first bool) {
	marks = slices.DeleteFunc(marks, func(m mark) bool {
		return m.From.IsZero() || !t.Window.Overlaps(model.Span{From: m.From, To: m.To})
	})
	if len(marks) == 0 {
		return
	}
	if len(marks) > maxMarks {
		marks = mergeMarks(marks, t.Window.To.Sub(t.Window.From.Time)/slots)
	}
	height := laneHeight
	if first {
		height = firstLaneHeight
	}
	c := newCanvas(t.Window)
	for i := range marks {
		m := &marks[i]
		x := c.position(m.From.Time)
		width := max(c.position(m.To.Time)-x, 100.0/slots)
		m.X, m.Width = percent(min(x, 100-width)), percent(width)
		m.Height = cmp.Or(markHeights[m.Class], 14)
		m.Y = t.Axis + (height-m.Height)/2
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return a.Height - b.Height }) // the worst on top
	t.Lanes = append(t.Lanes, track{name, height, marks})
	t.Axis += height
}

// mergeMarks joins the marks of a class that lie no more than gap apart.
func mergeMarks(marks []mark, gap time.Duration) []mark {
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.Class, b.Class), a.From.Compare(b.From.Time)) })
	var merged []mark
	for i := 0; i < len(marks); {
		m, n := marks[i], 1
		for i++; i < len(marks) && marks[i].Class == m.Class && marks[i].From.Sub(m.To.Time) <= gap; i++ {
			if marks[i].To.After(m.To.Time) {
				m.To = marks[i].To
			}
			m.Count += marks[i].Count
			n++
		}
		if n > 1 {
			m.Label, m.Finding, m.Number = strconv.Itoa(n)+" merged ("+m.Class+")", nil, 0
		}
		merged = append(merged, m)
	}
	return merged
}
