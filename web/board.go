package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tokenwatch/internal/view"
	"tokenwatch/model"
)

// How much one page holds. Each list says how many it leaves out.
const (
	maxRows      = 100
	maxUrgent    = 3
	maxFindings  = 25
	maxIncidents = 200
	maxDetails   = 20
)

// board is a report as the templates see it, live or pasted. A live board
// links to a page for each object. A pasted report is not kept, so its board
// holds those pages itself.
type board struct {
	*view.Digest
	// Search narrows the tables to names that contain it.
	Search string

	asked   model.Span
	query   url.Values
	stories map[model.Subject]*view.Story
	anchors map[*view.Story]string
}

func newBoard(d *view.Digest, asked model.Span, query url.Values) *board {
	b := &board{
		Digest: d, Search: strings.TrimSpace(query.Get("q")), asked: asked, query: query,
		stories: make(map[model.Subject]*view.Story, len(d.Stories)), anchors: map[*view.Story]string{},
	}
	for _, s := range d.Stories {
		b.stories[s.Subject] = s
		if !d.Live() && s.Troubled() && len(b.anchors) < maxDetails {
			b.anchors[s] = "object-" + strconv.Itoa(len(b.anchors)+1)
		}
	}
	return b
}

// link is text with an address, which is "" if it leads nowhere.
type link struct {
	Text, Href string
	Current    bool
}

// capped is the part of a list that is shown, and the length of the rest.
type capped[T any] struct {
	Items []T
	More  int
}

func take[S, T any](all []S, limit int, convert func(S) T) capped[T] {
	c := capped[T]{More: max(0, len(all)-limit)}
	for _, v := range all[:len(all)-c.More] {
		c.Items = append(c.Items, convert(v))
	}
	return c
}

func (b *board) link(subject model.Subject) link {
	l := link{Text: b.Name(subject)}
	switch s := b.stories[subject]; {
	case s != nil && b.Live():
		query := subjectQuery(subject)
		maps.Copy(query, b.WindowQuery())
		l.Href = "object?" + query.Encode()
	case b.anchors[s] != "":
		l.Href = "#" + b.anchors[s]
	}
	return l
}

// WindowQuery returns the parameters that choose the time range, for links and forms to carry along.
func (b *board) WindowQuery() url.Values {
	kept := url.Values{}
	for _, key := range []string{"from", "to", "last"} {
		if value := b.query.Get(key); value != "" {
			kept.Set(key, value)
		}
	}
	return kept
}

// Ranges links to this page over other lengths of time.
func (b *board) Ranges() []link {
	var links []link
	for _, r := range [][2]string{{"1h", "1h"}, {"6h", "6h"}, {"24h", "24h"}, {"7d", "168h"}, {"All", ""}} {
		query := maps.Clone(b.query)
		for key := range b.WindowQuery() {
			query.Del(key)
		}
		if r[1] != "" {
			query.Set("last", r[1])
		}
		current := b.query.Get("last") == r[1] && (r[1] != "" || len(b.WindowQuery()) == 0)
		links = append(links, link{r[0], "?" + query.Encode(), current})
	}
	return links
}

// window is the time to draw: what was asked for, else what there is.
func (b *board) window(known model.Span) model.Span {
	return model.Span{From: cmp.Or(b.asked.From, known.From), To: cmp.Or(b.asked.To, known.To)}
}

type row struct {
	*view.Story
	Link link
	Bars []bar
}

// table lists Tokens, or the objects of other controllers.
type table struct {
	capped[row]
	Tokens bool
	Total  int
	Window model.Span
}

// Table returns the rows that match the search, worst first.
func (b *board) Table(tokens bool) table {
	t := table{Tokens: tokens, Window: b.window(b.Window)}
	search := strings.ToLower(b.Search)
	var matches []*view.Story
	for _, s := range b.Stories {
		if (s.IsTokenResource() || s.IsWatchedJWT()) == tokens {
			t.Total++
			if search == "" || strings.Contains(strings.ToLower(s.Title()), search) {
				matches = append(matches, s)
			}
		}
	}
	t.capped = take(matches, maxRows, func(s *view.Story) row { return row{s, b.link(s.Subject), phaseBars(s, t.Window)} })
	return t
}

// Urgent returns the open finding of each object that needs help now.
func (b *board) Urgent() capped[card] {
	var open []*model.Finding
	for _, s := range b.Stories {
		if lead := s.Lead(); lead != nil && lead.Ongoing && lead.Severity != model.SeverityInfo {
			open = append(open, lead)
		}
	}
	return take(open, maxUrgent, b.card)
}

// Recent returns the findings, open ones first and then the newest. On a pasted
// board it leaves out those that are told under their object.
func (b *board) Recent() capped[card] {
	var findings []*model.Finding
	for i := range b.Findings {
		if f := &b.Findings[i]; b.anchors[b.stories[f.Subject]] == "" {
			findings = append(findings, f)
		}
	}
	return take(newestFirst(findings), maxFindings, b.card)
}

func newestFirst(findings []*model.Finding) []*model.Finding {
	var open, over []*model.Finding
	for _, f := range slices.Backward(findings) {
		if f.Ongoing {
			open = append(open, f)
		} else {
			over = append(over, f)
		}
	}
	return append(open, over...)
}

type repair struct {
	model.Action
	Link link
}

// Repairs returns the actions, newest first.
func (b *board) Repairs() capped[repair] { return b.repairs(b.Actions, maxFindings) }

func (b *board) repairs(actions []model.Action, limit int) capped[repair] {
	actions = slices.Clone(actions)
	slices.Reverse(actions)
	return take(actions, limit, func(a model.Action) repair { return repair{a, b.link(a.Subject)} })
}
