package web

import (
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/internal/view"
	"tokenwatch/model"
)

// detail is one object's page, or its section of a pasted report.
type detail struct {
	*view.Story
	Anchor    string
	Ranges    []link
	Chart     chart
	Incidents capped[card]
	Repairs   capped[repair]
	// Blind lists the sources that are failing, which makes the state doubtful.
	Blind []model.Source
}

// Details returns the sections of a pasted report.
func (b *board) Details() []detail {
	var details []detail
	for _, s := range b.Stories {
		if b.anchors[s] != "" {
			details = append(details, b.detail(s))
		}
	}
	return details
}

func (b *board) detail(s *view.Story) detail {
	d := detail{
		Story: s, Anchor: b.anchors[s], Chart: newChart(b.Digest, s, b.window(s.Window())),
		Repairs: b.repairs(s.Actions, maxIncidents),
	}
	lead := s.Lead()
	d.Incidents = take(newestFirst(s.Findings), maxIncidents, func(f *model.Finding) card {
		c := b.card(f)
		c.Link, c.Open = link{}, f == lead
		return c
	})
	if b.Live() {
		d.Ranges = b.Ranges()
		for _, source := range b.Sources {
			if source.Error != "" {
				d.Blind = append(d.Blind, source)
			}
		}
	}
	return d
}

// card is one finding, from its cause to its cure.
type card struct {
	*model.Finding
	Link            link
	Open            bool
	Outage          string
	Causes, Effects []link
	Lines           []quote
	// Zoom is the address of the object's timeline around this finding.
	Zoom string
}

type quote struct {
	model.Evidence
	Place, Gist string
}

func (b *board) card(f *model.Finding) card {
	c := card{Finding: f, Link: b.link(f.Subject), Causes: b.mentions(b.Causes(f)), Effects: b.mentions(b.Effects(f))}
	for _, e := range view.InOrder(f.Evidence) {
		c.Lines = append(c.Lines, quote{e, b.Place(e), view.Gist(e.Text)})
	}
	s := b.stories[f.Subject]
	if s == nil {
		return c
	}
	c.Outage = s.Outage(f)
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
