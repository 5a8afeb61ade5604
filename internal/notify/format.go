package notify

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// maxText bounds a label or an annotation, since names come from logs.
const maxText = 2000

// Format is what the user adds to every alert.
type Format struct {
	Labels map[string]string
	// Runbook is the address of a copy of docs/findings.md, and Dashboard that
	// of the dashboard. Either may be "".
	Runbook, Dashboard string
}

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	ownLabels = []string{"alertname", "cluster", "namespace", "name", "controller", "severity", "cause"}
)

// ParseLabels reads labels that are written as name=value.
func ParseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case value == "":
			return nil, fmt.Errorf("%q must be a name and a value, such as team=hpc", pair)
		case !labelName.MatchString(name) || strings.HasPrefix(name, "__"):
			return nil, fmt.Errorf("%q is no label name: use letters, digits and underscores, and start with a letter", name)
		case name == "cluster":
			return nil, fmt.Errorf("tokenwatch sets the label %q itself: give --cluster-name", name)
		case slices.Contains(ownLabels, name):
			return nil, fmt.Errorf("tokenwatch sets the label %q itself: choose another name", name)
		case labels[name] != "":
			return nil, fmt.Errorf("the label %q is given twice", name)
		}
		labels[name] = clean(value)
	}
	return labels, nil
}

// wireAlert is an alert as Alertmanager's API takes it, and as its webhooks give it.
type wireAlert struct {
	Status       string            `json:"status,omitempty"`
	Labels       map[string]string `json:"labels"`
	Annotations  annotations       `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt,omitzero"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

type annotations struct {
	Summary         string     `json:"summary"`
	Description     string     `json:"description"`
	ExpiresAt       model.Time `json:"expires_at,omitzero"`
	ExpiresEarliest model.Time `json:"expires_earliest,omitzero"`
	LastAction      string     `json:"last_action"`
	Command         string     `json:"command,omitempty"`
	Finding         string     `json:"finding"`
	RunbookURL      string     `json:"runbook_url"`
}

func (f Format) wire(n *notice) wireAlert {
	s := n.Subject
	labels := map[string]string{
		"alertname": string(n.Name), "severity": string(n.Severity),
		"cluster": clean(s.Cluster), "namespace": clean(s.Namespace), "name": clean(s.Name),
	}
	if s.Controller != "" && s.Controller != model.TokenController {
		labels["controller"] = clean(s.Controller)
	}
	if n.Cause != "" {
		labels["cause"] = clean(string(n.Cause))
	}
	maps.Copy(labels, f.Labels)
	return wireAlert{
		Labels: labels, StartsAt: n.began.UTC(), EndsAt: n.ended.UTC(), GeneratorURL: f.page(n),
		Annotations: annotations{
			Summary: clean(n.Headline()), Description: clean(n.Description()), ExpiresAt: n.Expires, ExpiresEarliest: n.Earliest,
			LastAction: clean(n.Action()), Command: command(n), Finding: n.Finding, RunbookURL: f.runbook(n),
		},
	}
}

// page returns the dashboard's page about n, or "".
func (f Format) page(n *notice) string {
	if f.Dashboard == "" {
		return ""
	}
	root, s := strings.TrimSuffix(f.Dashboard, "/")+"/", n.Subject
	if s.Controller != model.TokenController || s.Name == "" {
		return root
	}
	return root + "object?" + url.Values{"cluster": {s.Cluster}, "namespace": {s.Namespace}, "name": {s.Name}}.Encode()
}

func (f Format) runbook(n *notice) string {
	switch {
	case strings.Contains(f.Runbook, "#"):
		return f.Runbook
	case f.Runbook != "":
		return f.Runbook + "#" + string(n.Kind)
	case f.Dashboard != "":
		return f.page(n)
	}
	return "docs/findings.md#" + string(n.Kind)
}

// command is whole or absent: half a command is not safe to paste.
func command(n *notice) string {
	if len(n.Command) > maxText {
		return ""
	}
	return text.Printable(n.Command)
}

func clean(s string) string { return text.Clip(text.Printable(s), maxText) }
