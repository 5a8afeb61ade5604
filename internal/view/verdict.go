package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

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
		d.sayPast(&v)
	}
	if !d.Live() {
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
		if len(group) == 0 {
			continue
		}
		verb := "is"
		if len(group) > 1 {
			verb = "are"
		}
		v.say(group[0].Level(), "%s %s %s%s%s.", who(group), verb, state, when, outlook(group))
	}
	d.sayDoubtful(v, when)
	for _, s := range pick(d.Stories, func(s *Story) bool { return d.Live() && s.State == model.StateHealthy && s.NearsExpiry(d.Now) }) {
		v.say(Warning, "The JWT in %s has not been replaced, and expires in %s.", s.Place(), text.Duration(max(0, s.ExpiresAt.Sub(d.Now))))
	}
	told := map[model.Kind]bool{model.KindSourceBlind: true}
	open := slices.Clone(d.Others)
	for _, s := range d.Stories {
		if s.Level() != Critical && s.Level() != Warning { // its state has not spoken for its findings
			open = append(open, s.Findings...)
		}
	}
	for _, f := range open {
		// Refusals are counted in sayPast, unless they are the only news.
		if f.Ongoing && f.Severity != model.SeverityInfo && !told[f.Kind] && (f.Kind != model.KindAuthFailure || v.Headline == "") {
			told[f.Kind] = true
			v.say(Level(f.Severity), "%s", f.Summary)
		}
	}
}

// sayBlind names the sources that fail, and then tells of those that answer but show nothing.
func (d *Digest) sayBlind(v *Verdict) {
	var failing, places []string
	for _, s := range d.Sources {
		if s.Error != "" {
			failing = append(failing, s.Name)
		}
	}
	if len(failing) > 0 {
		v.say(Warning, "Cannot read %s, so a fault may go unseen.", List(failing, 3))
	}
	var summary string
	for i := range d.Findings {
		if f := &d.Findings[i]; f.Kind == model.KindSourceBlind && f.Ongoing && !slices.Contains(failing, f.Subject.Controller) {
			place := f.Subject.Controller
			if f.Subject.Cluster != "" {
				place = f.Subject.Cluster + " in " + place
			}
			summary, places = f.Summary, append(places, place)
		}
	}
	if len(places) == 1 {
		v.say(Warning, "%s", summary)
	} else if len(places) > 1 {
		v.say(Warning, "Nothing is heard from %s, so a fault may go unseen.", List(places, 3))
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

func (d *Digest) sayPast(v *Verdict) {
	// What is over is the news of a log, but only the background of a live service.
	level := func(worst model.Severity) Level {
		if d.Live() {
			return Info
		}
		return Level(worst)
	}
	if stalled := pick(d.Stories, func(s *Story) bool { return s.IsToken() && s.Stalls > 0 }); len(stalled) > 0 {
		stalls, expired, worst := 0, time.Duration(0), model.SeverityInfo
		for _, s := range stalled {
			stalls, expired = stalls+s.Stalls, expired+s.ExpiredFor()
			if s.worst.Rank() > worst.Rank() {
				worst = s.worst
			}
		}
		subject, total, verb := who(stalled), "", "was"
		if len(stalled) > 1 {
			total, verb = " in all", "were"
		} else if strings.HasPrefix(v.Headline, subject+" ") && len(v.Details) == 0 {
			subject = "It"
		}
		if !slices.ContainsFunc(stalled, func(s *Story) bool { return s.doubt == nil || s.Stalls > 1 }) {
			subject += " probably"
		}
		length := text.Duration(expired)
		if slices.ContainsFunc(stalled, (*Story).lapsedUnobserved) {
			length = "at least " + length
		}
		switch {
		case expired > 0:
			v.say(level(worst), "%s stalled %s%s, and %s expired for %s.", subject, times(stalls), total, verb, length)
		case v.Level.rank() < Warning.rank() || stalls > len(stalled):
			v.say(level(worst), "%s stalled %s%s.", subject, times(stalls), total)
		}
	}
	refused, bound, worst := 0, "", model.SeverityInfo
	for _, f := range d.counted {
		if f.Kind == model.KindAuthFailure {
			// A finding does not say when each of its requests came.
			if refused += f.Count; !f.Start.IsZero() && f.Start.Before(d.asked.From.Time) || !d.asked.To.IsZero() && f.LastSeen.After(d.asked.To.Time) {
				bound = "Up to "
			}
			if f.Severity.Rank() > worst.Rank() {
				worst = f.Severity
			}
		}
	}
	// A lone burst that is already the headline has given its count.
	told := slices.ContainsFunc(d.counted, func(f *model.Finding) bool {
		return f.Kind == model.KindAuthFailure && f.Count == refused && f.Summary == v.Headline
	})
	if refused > 0 && (!told || bound != "") {
		v.say(level(worst), "%s%s failed authentication.", bound, text.Count(refused, "request"))
	}
	// Whatever outranks all that has been said leads, so that the level is the log's worst.
	if f := d.worstFinding(); f != nil && !d.Live() {
		if v.Headline == "" {
			v.say(Level(f.Severity), "%s", f.Summary)
		} else if f.Severity.Rank() > v.Level.rank() {
			v.Level = Level(f.Severity)
			if f.Kind != model.KindStalledRefresh && f.Kind != model.KindAuthFailure {
				v.say(v.Level, "%s", f.Summary)
			}
		}
	}
}

// sayOver tells the reader of a finished log that its stalls need no repair any more.
func (d *Digest) sayOver(v *Verdict) {
	stalled := pick(d.Stories, func(s *Story) bool { return s.IsToken() && s.Stalls > 0 })
	unsettled := func(s *Story) bool { return s.IsToken() && s.Troubled() && s.State != model.StateHealthy }
	open := func(f model.Finding) bool { return f.Ongoing && f.Severity != model.SeverityInfo }
	if len(stalled) == 0 || slices.ContainsFunc(d.Stories, unsettled) || slices.ContainsFunc(d.Findings, open) {
		return
	}
	subject := stalled[0].Title() + " is"
	if len(stalled) > 1 {
		subject = "All " + Census(stalled) + " are"
	}
	v.say(OK, "%s healthy again at %s.", subject, d.end())
}

func (d *Digest) worstFinding() *model.Finding {
	var worst *model.Finding
	for _, f := range d.counted {
		if worst == nil || f.Severity.Rank() >= worst.Severity.Rank() {
			worst = f
		}
	}
	return worst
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
