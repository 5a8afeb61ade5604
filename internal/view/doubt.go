package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// clockSlack absorbs whole-second stamps and small differences between clocks.
const clockSlack = 2 * time.Second

// weigh notes how firm the evidence for the object's state is, and ranks it.
func (s *Story) weigh() {
	holding := pick(s.Findings, func(f *model.Finding) bool { return f.Ongoing || f.End.After(s.To.Time) })
	if s.Level().rank() >= Warning.rank() && s.State != model.StateFailing && len(holding) > 0 &&
		!slices.ContainsFunc(holding, func(f *model.Finding) bool { return f.Confidence != model.Likely }) {
		s.doubt = holding[0]
	}
	// A doubtful object waits behind the certain ones, unless someone has been refused.
	s.pressing = s.Level().rank() >= Warning.rank() && (s.doubt == nil || s.digest.Refused(holding...) > 0)
}

// Qualify puts "probably" before words about the object's state, if that rests only on likely findings.
func (s *Story) Qualify(words string) string {
	if s.doubt != nil {
		return "probably " + words
	}
	return words
}

// outlook continues a sentence about a group with the expiry of its first story.
func outlook(group []*Story) string {
	first, which := group[0], "its "
	if len(group) > 1 {
		which = "the first "
	}
	expiry := first.Expiry()
	if first.State == model.StateExpired || !strings.HasPrefix(expiry, "expires") {
		return ""
	}
	if lead := first.Lead(); lead != nil && lead.ExpiryBasis == model.BasisAssumed {
		expiry += " if its lifetime is the default " + text.Duration(first.Lifetime())
	}
	return ", and " + which + first.Credential() + " " + expiry
}

// sayDoubtful tells of the objects that only seem stalled or expired, and why that is in doubt.
func (d *Digest) sayDoubtful(v *Verdict, when string) {
	group := pick(d.Stories, func(s *Story) bool { return s.doubt != nil })
	if len(group) == 0 {
		return
	}
	expired := pick(group, func(s *Story) bool { return s.State == model.StateExpired })
	verb, state, rest, level := "is", model.StateStalled, outlook(group), Warning
	if len(group) > 1 {
		verb = "are"
	}
	if len(expired) == len(group) {
		state = model.StateExpired
	} else if len(expired) > 0 {
		rest = ", and " + strconv.Itoa(len(expired)) + " of them expired"
	}
	if len(expired) > 0 {
		level = Critical
	}
	if v.say(level, "%s %s probably %s%s%s.", who(group), verb, state, when, rest); level.rank() > v.Level.rank() {
		v.Level = level
	}
	switch first := group[0]; {
	case StatusOnly(first.doubt):
		v.say(level, "The doubt: a Token's status can lag, or have been read earlier than it seems.")
	case first.doubt.Kind == model.KindStalledRefresh && first.IsTokenResource():
		v.say(level, "The doubt: a Token with spec.refresh: false, or a log that is cut short, looks the same.")
	default:
		v.say(level, "The doubt: a deleted object, or a gap in the log, looks the same.")
	}
}

// explainsAll reports whether the findings alone account for the whole of each
// burst of refusals that they are linked to. Slurm does not log whose JWT it
// refused, so otherwise their share is unknown.
func (d *Digest) explainsAll(findings ...*model.Finding) bool {
	for _, f := range findings {
		for _, burst := range d.Effects(f) {
			if burst.Kind != model.KindAuthFailure {
				continue
			}
			from := cmp.Or(f.ExpiresEarliest, f.ExpiresAt)
			if burst.Cause == model.CauseBadSignature {
				from = f.Start
			}
			if len(burst.CausedBy) > 1 || from.Sub(burst.Start.Time) > clockSlack || !f.End.IsZero() && burst.LastSeen.Sub(f.End.Time) > clockSlack {
				return false
			}
		}
	}
	return true
}

// RefusedFigure is a table's figure for the refused requests that f explains; "" if there are none.
func (d *Digest) RefusedFigure(f *model.Finding) string {
	n := d.Refused(f)
	switch {
	case n == 0:
		return ""
	case d.explainsAll(f):
		return strconv.Itoa(n)
	}
	return "≤ " + strconv.Itoa(n)
}

// blame says what the object has to do with refused requests; "" if nothing.
func (s *Story) blame() string {
	switch n := s.Refused(); {
	case n == 0:
		return ""
	case s.digest.explainsAll(s.Findings...):
		return "It is the likely cause of " + text.Count(n, "refused request") + "."
	case n == 1:
		return "It may explain 1 refused request."
	default:
		return "It may explain some of " + text.Count(n, "refused request") + "."
	}
}
