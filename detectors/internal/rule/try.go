package rule

import (
	"fmt"
	"slices"

	"tokenwatch/model"
)

// Try reports whether the rule of that id takes rec, with all the others in
// force. If not, why says what stood in its way.
func (m *Matcher) Try(id string, rec *model.Record) (taken bool, why string) {
	index := m.set.indexOf(id)
	if index < 0 {
		return false, "there is no such rule"
	}
	r, matching := m.set.Rules[index], m.matchingRules(rec)
	if slices.Contains(matching, r) {
		return true, ""
	}
	if notLogged(rec) {
		return false, "it is taken for prose: give the whole line as it is logged, with its time or level"
	}
	if !m.fits(index, r) {
		return false, m.failedCondition(index, r)
	}
	var e model.Event
	if r.family != familyIgnore && !m.fill(r, &e) {
		if e.Subject.Controller == "" {
			return false, "the line names no object: capture {object}, name its field under fields, or set process: true"
		}
		return false, "its delay or due time cannot be read; a due time also needs a line that has a time"
	}
	for _, t := range matching {
		if t.family == r.family || t.family == familyIgnore || t.Final {
			return false, fmt.Sprintf("the earlier rule %q (%s) takes the line", t.ID, t.Where("id"))
		}
	}
	return false, "it fits, but the rule was not tried on it"
}

func (s *Set) indexOf(id string) int {
	return slices.IndexFunc(s.Rules, func(r *Rule) bool { return r.ID == id })
}

// matchingRules returns the rules that give rec's events, and the one that ignores it, if any.
func (m *Matcher) matchingRules(rec *model.Record) (rules []*Rule) {
	for _, e := range m.Match(rec, nil) {
		rules = append(rules, m.set.Rules[m.set.indexOf(e.Rule)])
	}
	if n := len(rules); n > 0 && rules[n-1].Final {
		return rules
	}
	for i, r := range m.set.Rules {
		if r.family == familyIgnore && m.fits(i, r) {
			return append(rules, r)
		}
	}
	return rules
}

// failedCondition names the condition of r that the record fails.
func (m *Matcher) failedCondition(index int, r *Rule) string {
	has := func(p path) bool { return m.fields.lookup(&p) != nil }
	absent := slices.IndexFunc(r.has, func(p path) bool { return !has(p) })
	switch present := slices.IndexFunc(r.lacks, has); {
	case r.message != nil && !r.message.match(m.message, new(captures)):
		return fmt.Sprintf("the line's message is %q, which does not fit %q", m.message, r.Message)
	case len(r.Contains) > 0 && !m.contains(index):
		return fmt.Sprintf("the line contains none of %q", r.Contains)
	case absent >= 0:
		return fmt.Sprintf("the line has no field %q", r.Has[absent])
	case present >= 0:
		return fmt.Sprintf("the line has the field %q", r.Lacks[present])
	case len(r.Lacks) > 0 && m.rec.Cut:
		return "the line is cut short, so it cannot show that a field is absent"
	case r.words != nil && !m.fitsWords(r.words):
		return fmt.Sprintf("the line reads as %q, which does not fit words, or its expiry is still to come", m.reading.spelled())
	case r.pattern != nil && !r.pattern.Match(m.searched()):
		return fmt.Sprintf("pattern does not match %q", m.text())
	case r.unless != nil && r.unless.Match(m.searched()):
		return "unless matches"
	}
	return "the line does not meet the rule's conditions"
}
