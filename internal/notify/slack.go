package notify

import (
	"fmt"
	"strings"

	"tokenwatch/internal/alert"
	"tokenwatch/internal/text"
)

// maxNamed is how many alerts of one name a Slack message spells out.
const maxNamed = 5

// slackMessage turns markup off, since Slack has no escape for * _ ` and ~.
type slackMessage struct {
	Text   string `json:"text"`
	Mrkdwn bool   `json:"mrkdwn"`
}

// Escaping these keeps a name from becoming a link, or a call to the whole channel.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slack words the news by alert name. Its text is empty if there is nothing to say.
func (f Format) slack(news []*notice) slackMessage {
	var sections []string
	for _, firing := range []bool{true, false} {
		for _, name := range alert.Names {
			var group []*notice
			for _, n := range news {
				// "Resolved" would be a lie about a JWT that was at risk and has now expired.
				if n.Name == name && n.firing() == firing && !n.superseded {
					group = append(group, n)
				}
			}
			if len(group) > 0 {
				sections = append(sections, f.slackSection(group))
			}
		}
	}
	return slackMessage{Text: slackEscaper.Replace(strings.Join(sections, "\n\n"))}
}

func (f Format) slackSection(group []*notice) string {
	first := group[0]
	status, bullet := "RESOLVED", "• No longer: "
	if first.firing() {
		status, bullet = "FIRING", "• "
	}
	lines := []string{fmt.Sprintf("[%s:%d] %s", status, len(group), first.Name)}
	for i, n := range group[:min(len(group), maxNamed)] {
		lines = append(lines, bullet+text.Clip(clean(n.Headline()), 300))
		if i == 0 && n.firing() {
			lines = append(lines, "    "+clean(n.Description()))
			if n.Name == alert.TokenAtRisk || n.Name == alert.TokenExpired || n.LastAction.ID != "" {
				lines = append(lines, "    Last action: "+clean(n.Action()))
			}
		}
		if run := command(n); run != "" && n.firing() {
			lines = append(lines, "    Run: "+run)
		}
	}
	if rest := len(group) - maxNamed; rest > 0 {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("…and %d more. %s", rest, f.Dashboard)))
	}
	if first.firing() {
		lines = append(lines, "Runbook: "+f.runbook(first))
	}
	return strings.Join(lines, "\n")
}
