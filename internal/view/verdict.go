package view

import (
	"fmt"
	"slices"
	"strings"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// Level grades a verdict or a state. Its values include those of model.Severity.
type Level string

// The levels.
const (
	Critical Level = "critical"
	Warning  Level = "warning"
	Info     Level = "info"
	Unknown  Level = "unknown"
	OK       Level = "ok"
)

func (l Level) rank() int { return model.Severity(l).Rank() }

// Verdict is what to read first.
type Verdict struct {
	Level    Level
	Headline string
	Details  []string
}

// say adds a sentence. The first becomes the headline, and sets the level.
func (v *Verdict) say(level Level, format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); v.Headline == "" {
		v.Level, v.Headline = level, sentence
	} else {
		v.Details = append(v.Details, sentence)
	}
}

// judge tells what is wrong at the end, then what cannot be seen, then what
// went wrong before. Only if all that is silent can it be all clear.
func (d *Digest) judge() Verdict {
	var v Verdict
	d.sayPresent(&v)
	d.sayBlind(&v)
	d.sayBehind(&v)
	if d.Live() && v.Headline == "" && len(d.Findings) > 0 {
		d.sayRecovered(&v)
	}
	if len(d.counted) > 0 {
		d.sayStalls(&v)
		d.sayRefusals(&v)
	}
	if !d.Live() {
		d.sayWorst(&v)
		d.sayOver(&v)
	}
	if len(d.Stories) == 0 && len(d.Findings) == 0 {
		d.sayNothing(&v)
	}
	if v.Headline == "" {
		d.sayCalm(&v)
	}
	return v
}

// end names the moment that the objects' states are of.
func (d *Digest) end() string {
	if d.asked.To.IsZero() || d.Window.To.Before(d.asked.To.Time) {
		return "the end of the log"
	}
	return "the end of the window"
}

func (d *Digest) sayPresent(v *Verdict) {
	when := " at " + d.end()
	if d.Live() {
		when = ""
	}
	for _, state := range []model.State{model.StateExpired, model.StateStalled, model.StateFailing} {
		group := pick(d.Stories, func(s *Story) bool { return s.State == state && s.Level() != Info && s.doubt == nil })
		if len(group) > 0 {
			v.say(group[0].Level(), "%s %s%s%s.", whoIs(group), state, when, outlook(group))
		}
	}
	d.sayDoubtful(v, when)
	for _, s := range pick(d.Stories, func(s *Story) bool { return d.Live() && s.State == model.StateHealthy && s.NearsExpiry(d.Now) }) {
		v.say(Warning, "The JWT in %s has not been replaced, and expires in %s.", s.Place(), text.Duration(max(0, s.ExpiresAt.Sub(d.Now))))
	}
	d.sayOpen(v)
}

// sayOpen tells of one open finding of each kind, among those that no object's state has spoken for.
func (d *Digest) sayOpen(v *Verdict) {
	told := map[model.Kind]bool{model.KindSourceBlind: true}
	open := slices.Clone(d.Others)
	for _, s := range d.Stories {
		if s.urgency() < Warning.rank() {
			open = append(open, s.Findings...)
		}
	}
	for _, f := range open {
		if f.Kind == model.KindAuthFailure && v.Headline != "" {
			continue // refusals are left to sayRefusals, unless they are the only news
		}
		if f.Ongoing && f.Severity != model.SeverityInfo && !told[f.Kind] {
			told[f.Kind] = true
			v.say(Level(f.Severity), "%s", f.Summary)
		}
	}
}

// sayRecovered opens a live verdict whose findings are all over, or slight.
func (d *Digest) sayRecovered(v *Verdict) {
	settled := len(d.Stories) > 0 && !slices.ContainsFunc(d.Stories, func(s *Story) bool { return s.Level() != OK })
	if settled && !slices.ContainsFunc(d.Findings, func(f model.Finding) bool { return f.Ongoing }) {
		v.say(OK, "Nothing is wrong now: %s healthy.", Census(d.Stories))
	} else {
		v.say(Info, "Nothing urgent now, but there are findings to read.")
	}
}

func (d *Digest) sayNothing(v *Verdict) {
	if d.Live() && len(d.Sources) == 0 {
		v.say(Unknown, "Nothing is being watched.")
		return
	}
	if d.asked != (model.Span{}) {
		v.say(Unknown, "Nothing recognised in the window, which says nothing about health.")
		return
	}
	lines := 0
	for _, s := range d.Sources {
		lines += s.Lines
	}
	v.say(Unknown, "Nothing recognised in %s.", text.Count(lines, "line"))
	v.say(Unknown, "No reconcile and no refused request was found, which says nothing about health. Stalls show in slurm-operator's log, and refusals in slurmctld's.")
}

func (d *Digest) sayCalm(v *Verdict) {
	doubtful := pick(d.Stories, func(s *Story) bool { return s.State != model.StateHealthy && s.State != model.StatePaused })
	paused := pick(d.Stories, func(s *Story) bool { return s.State == model.StatePaused })
	healthy := pick(d.Stories, func(s *Story) bool { return s.State == model.StateHealthy })
	switch {
	case len(doubtful) > 0:
		v.say(Unknown, "No fault found, but the state of %s is not known.", who(doubtful))
	case len(healthy) == 0:
		v.say(Unknown, "No fault found, but everything seen is paused.")
	case len(pick(healthy, (*Story).IsTokenResource))+len(pick(healthy, (*Story).IsWatchedJWT)) == 0:
		v.say(OK, "No fault found in %s, though none is a Token.", Census(healthy))
	default:
		v.say(OK, "All clear: %s healthy.", Census(healthy))
	}
	if len(paused) > 0 {
		v.say(Unknown, "Paused: %s.", who(paused))
	}
}

// who names one object, or counts several.
func who(group []*Story) string {
	if len(group) == 1 {
		return group[0].Title()
	}
	return Census(group)
}

func whoIs(group []*Story) string {
	if len(group) == 1 {
		return who(group) + " is"
	}
	return who(group) + " are"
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
