package web

import (
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tokenwatch/model"
)

// Grafana says where an incident's logs can be explored.
type Grafana struct {
	// URL is Grafana's root, with any sub-path and orgId. It is required.
	URL *url.URL
	// Datasource is the uid of the Loki data source; "" leaves the choice to Grafana.
	Datasource string
	// Selectors are the LogQL stream selectors of the logs. Each becomes one query.
	Selectors []string
}

// ParseGrafanaURL reads an address for [Grafana.URL]. It must be http or https, and hold no credentials.
func ParseGrafanaURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("give an http or https address, such as https://grafana.example.org")
	case u.User != nil:
		return nil, errors.New("leave out the user and password: every viewer is shown this address")
	}
	return u, nil
}

// explorePane is one pane of Explore, in version 1 of its URL schema.
type explorePane struct {
	Datasource string         `json:"datasource,omitempty"`
	Queries    []exploreQuery `json:"queries"`
	Range      struct {
		From string `json:"from"`
		To   string `json:"to"`
	} `json:"range"`
}

type exploreQuery struct {
	RefID      string        `json:"refId"`
	Expr       string        `json:"expr"`
	Datasource exploreSource `json:"datasource,omitzero"`
}

type exploreSource struct {
	Type string `json:"type"`
	UID  string `json:"uid"`
}

// explore returns the address of the lines that name f's object, around f; "" if g is nil.
func (g *Grafana) explore(f *model.Finding) string {
	const margin = 5 * time.Minute
	span := f.Span()
	if g == nil || span.From.IsZero() || f.Subject.IsWatchedJWT() {
		return ""
	}
	pane := explorePane{Datasource: g.Datasource}
	pane.Range.From, pane.Range.To = strconv.FormatInt(span.From.Add(-margin).UnixMilli(), 10), "now"
	if !span.To.IsZero() {
		pane.Range.To = strconv.FormatInt(span.To.Add(margin).UnixMilli(), 10)
	}
	for i, selector := range g.Selectors {
		query := exploreQuery{RefID: "Q" + strconv.Itoa(i+1), Expr: selector}
		for _, name := range []string{f.Subject.Namespace, f.Subject.Name} {
			if name != "" {
				query.Expr += " |= " + logQLString(name)
			}
		}
		if g.Datasource != "" {
			query.Datasource = exploreSource{"loki", g.Datasource}
		}
		pane.Queries = append(pane.Queries, query)
	}
	panes, _ := json.Marshal(map[string]explorePane{"a": pane}) // strings always marshal
	u := g.URL.JoinPath("explore")
	query := u.Query()
	query.Set("schemaVersion", "1")
	query.Set("panes", string(panes))
	u.RawQuery = query.Encode()
	return u.String()
}

// logQLString quotes as Go does, which LogQL follows. It also spells out what
// Grafana would take for the start of a variable.
func logQLString(s string) string {
	return strings.NewReplacer("$", `\x24`, "[", `\x5b`).Replace(strconv.Quote(s))
}
