package web

import (
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/internal/view"
	"tokenwatch/model"
)

// marksPerIncident sizes a lane by the incidents that its page has room to tell.
const marksPerIncident = 5

// detail is one object's page, or its section of a pasted report.
type detail struct {
	*view.Story
	Anchor    string
	Board     *board
	Chart     timeline
	Incidents capped[incident]
	Repairs   capped[repair]
	// Blind lists the live sources through which a fault could go unseen.
	Blind capped[view.Health]
}

// Details returns the sections of a pasted report.
func (b *board) Details() []detail {
	var details []detail
	for _, s := range b.Stories {
		if b.anchors[s] != "" {
			details = append(details, b.detail(s, nil))
		}
	}
	return details
}

func (b *board) detail(s *view.Story, grafana *Grafana) detail {
	limit := maxIncidents
	if !b.Live() { // the objects of a finished report share one page
		limit = max(maxIncidents/max(len(b.anchors), 1), 2*maxFindings)
	}
	d := detail{Story: s, Board: b, Anchor: b.anchors[s], Repairs: b.repairs(s.Actions, limit)}
	numbers := make(map[*model.Finding]int, len(s.Findings))
	for i, f := range s.Findings {
		numbers[f] = i + 1
	}
	lead := s.Lead()
	d.Incidents = take(newestFirst(s.Findings), limit, func(f *model.Finding) incident {
		c := b.card(f)
		c.Open = f == lead && (b.Live() || f.Ongoing || s == b.Stories[0])
		return incident{c, covers(s, f), numbers[f], headline(s, f), tell(b.Digest, s, f), grafana.explore(f)}
	})
	d.Chart = newTimeline(s, b.asked, marksPerIncident*limit)
	d.Chart.draw(b.Digest, s, numbers)
	if b.Live() {
		d.Blind = take(b.BlindSources(), maxBlind, func(h view.Health) view.Health { return h })
	}
	return d
}

// card is one finding, from its cause to its cure.
type card struct {
	*model.Finding
	Link   link
	Open   bool
	Outage string
	// Command is the finding's, or "" once there is nothing left to cure.
	Command         string
	Causes, Effects []link
	Lines           []quote
	// Zoom is the address of the object's timeline around this finding.
	Zoom string
}

type quote struct {
	model.Evidence
	Place, Gist string
	// NoTimer marks the line whose proof is what it lacks.
	NoTimer bool
}

func (b *board) card(f *model.Finding) card {
	c := card{Finding: f, Command: f.Command, Link: b.link(f.Subject), Causes: b.mentions(b.Causes(f)), Effects: b.mentions(b.Effects(f))}
	for _, e := range view.InOrder(f.Evidence) {
		c.Lines = append(c.Lines, quote{e, b.Place(e), view.Gist(e.Text), view.SetNoTimer(f, e)})
	}
	s := b.stories[f.Subject]
	if s == nil {
		if !f.Ongoing && !f.End.IsZero() {
			c.Command = ""
		}
		return c
	}
	c.Outage, c.Command = s.Outage(f), s.Command(f)
	if span := f.Span(); b.Live() && !span.From.IsZero() {
		margin := max(s.Lifetime(), time.Minute)
		query := subjectQuery(f.Subject)
		query.Set("from", model.At(span.From.Add(-margin)).String())
		if !span.To.IsZero() {
			query.Set("to", model.At(span.To.Add(margin)).String())
		}
		c.Zoom = "object?" + query.Encode()
	}
	return c
}

func (b *board) mentions(findings []*model.Finding) []link {
	const limit = 10
	shown := take(findings, limit, func(f *model.Finding) link { return link{Text: b.Mention(f), Href: b.link(f.Subject).Href} })
	if shown.More > 0 {
		return append(shown.Items, link{Text: "and " + text.Count(shown.More, "other")})
	}
	return shown.Items
}
