package web

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tokenwatch/model"
)

const (
	pageSize = 50
	// unnamedCluster stands in the address for the cluster with no name, since "" means all.
	unnamedCluster = "-"
	// formTime is how a datetime-local field writes a time, which the forms label as UTC.
	formTime = "2006-01-02T15:04:05"
)

// with returns this page's address with parameters set, in pairs; "" removes one.
func (b *board) with(pairs ...string) string {
	query := url.Values{}
	for key := range b.query {
		if value := b.query.Get(key); value != "" && key != "nudged" {
			query.Set(key, value)
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return "?" + query.Encode()
}

// WindowQuery returns the parameters that choose the time range, for links and forms to carry along.
func (b *board) WindowQuery() url.Values { return b.Carry("from", "to", "last") }

// Carry returns those of the named parameters that are set, for a form to pass on.
func (b *board) Carry(keys ...string) url.Values {
	kept := url.Values{}
	for _, key := range keys {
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
		current := b.query.Get("last") == r[1] && (r[1] != "" || len(b.WindowQuery()) == 0)
		href := b.with("last", r[1], "from", "", "to", "", "page", "", "jwts", "", "others", "")
		links = append(links, link{r[0], href, current})
	}
	return links
}

// customRange fills the form for a time range of one's own.
type customRange struct {
	From, To string
	Keep     url.Values
}

// Custom returns that form, which keeps the other filters, and the object that the page is of.
func (b *board) Custom() customRange {
	r := customRange{Keep: b.Carry("q", "state", "cluster", "step", "outcome", "controller", "namespace", "name")}
	if b.query.Get("from") != "" {
		r.From = b.asked.From.Format(formTime)
	}
	if b.query.Get("to") != "" {
		r.To = b.asked.To.Format(formTime)
	}
	return r
}

// pageQuery returns a page's parameters. A form's times lack a zone and perhaps
// seconds, so it first turns them into RFC 3339, in the request too.
func pageQuery(r *http.Request) url.Values {
	query := r.URL.Query()
	for _, key := range []string{"from", "to"} {
		for _, layout := range []string{formTime, strings.TrimSuffix(formTime, ":05")} {
			if t, err := time.Parse(layout, query.Get(key)); err == nil {
				query.Set(key, t.Format(time.RFC3339))
			}
		}
	}
	r.URL.RawQuery = query.Encode()
	return query
}

// Filtered reports whether anything but the time range narrows the page.
func (b *board) Filtered() bool { return len(b.Carry("q", "state", "cluster", "step", "outcome")) > 0 }

// Unfiltered is this page with only its time range.
func (b *board) Unfiltered() string { return "?" + b.WindowQuery().Encode() }

// matches reports whether the subject is in the chosen cluster, and each word searched for is in its name or in more.
func (b *board) matches(subject model.Subject, more ...string) bool {
	if b.cluster != "" && b.cluster != clusterKey(subject.Cluster) {
		return false
	}
	if len(b.words) == 0 {
		return true
	}
	text := strings.ToLower(b.Name(subject) + " " + strings.Join(more, " "))
	return !slices.ContainsFunc(b.words, func(word string) bool { return !strings.Contains(text, word) })
}

func clusterKey(name string) string {
	if name == "" {
		return unnamedCluster
	}
	return name
}

// menu is a select element.
type menu struct {
	Name, Label, All string
	Options          []link // Href is the value
}

func newMenu[T ~string](b *board, name, label, all string, values []T) menu {
	m := menu{Name: name, Label: label, All: all}
	for _, v := range values {
		m.Options = append(m.Options, link{string(v), string(v), string(v) == b.query.Get(name)})
	}
	return m
}

// Clusters returns the choice of cluster, which has no options if there is nothing to choose.
func (b *board) Clusters() menu {
	seen := map[string]bool{}
	for _, s := range b.Stories {
		seen[clusterKey(s.Cluster)] = true
	}
	for i := range b.Actions {
		seen[clusterKey(b.Actions[i].Subject.Cluster)] = true
	}
	if b.cluster != "" {
		seen[b.cluster] = true
	} else if len(seen) < 2 {
		return menu{}
	}
	m := newMenu(b, "cluster", "Cluster", "All clusters", slices.Sorted(maps.Keys(seen)))
	for i := range m.Options {
		if m.Options[i].Href == unnamedCluster {
			m.Options[i].Text = "(unnamed)"
		}
	}
	return m
}

// checkChoice refuses a value that no form offers, as it would only ever match nothing.
func checkChoice[T ~string](query url.Values, key string, known []T) error {
	if value := query.Get(key); value != "" && !slices.Contains(known, T(value)) {
		return fmt.Errorf("%s=%q is not one of %v", key, value, known)
	}
	return nil
}

// pager says which part of a list is shown. Its links are "" at the ends.
type pager struct {
	Label              string
	First, Last, Total int
	Previous, Next     string
}

// page cuts out the page that the parameter key asks for. One past the end gives the last, since live lists shrink.
func page[T any](b *board, key, label string, all []T) ([]T, pager) {
	pages := max(1, (len(all)+pageSize-1)/pageSize)
	n, _ := strconv.Atoi(b.query.Get(key)) // anything else is the first page
	n = min(max(n, 1), pages)
	p := pager{Label: label, First: (n-1)*pageSize + 1, Last: min(n*pageSize, len(all)), Total: len(all)}
	if n > 1 {
		p.Previous = b.with(key, strconv.Itoa(n-1))
	}
	if n < pages {
		p.Next = b.with(key, strconv.Itoa(n+1))
	}
	return all[p.First-1 : p.Last], p
}
