package service

import (
	"slices"
	"time"

	"tokenwatch/detectors"
	"tokenwatch/model"
)

const (
	// blindAfter is how long a source may go without a success.
	blindAfter = 30 * time.Second
	// blindRecord names the stored JSON of blindness.spells.
	blindRecord = "blindness"
	// silenceKept is how long the tracker is told of a silence that is over: until
	// the lines that ended it have surely been compacted.
	silenceKept = 24 * time.Hour
)

// spell is a blindness, and what the service has learned of it since.
type spell struct {
	detectors.Blindness
	// Late means that the missing lines turned up.
	Late bool `json:"late,omitempty"`
	// probed is when a probe first heard the cluster again. Only the next reading
	// can tell whether its lines were late or lost.
	probed time.Time
}

// blindness holds the spells that are open, and the silences that ended lately.
type blindness struct {
	spells  []*spell
	changed bool
}

func (s *Service) restoreBlindness() error {
	err := s.restoreRecord(blindRecord, &s.blind.spells)
	if err == nil && slices.Contains(s.blind.spells, nil) {
		return unreadable(blindRecord)
	}
	return err
}

// find returns the open spell of a whole source, or if partial of one of its clusters.
func (b *blindness) find(source string, partial bool, cluster string) *spell {
	for _, sp := range b.spells {
		if sp.End.IsZero() && sp.Source == source && sp.Partial == partial && (!partial || sp.Cluster == cluster) {
			return sp
		}
	}
	return nil
}

// hold opens a spell, or gives the open one its present cause. Its start, and so its id, stay.
func (b *blindness) hold(next detectors.Blindness) {
	switch sp := b.find(next.Source, next.Partial, next.Cluster); {
	case sp == nil:
		next.Detected = now()
		b.spells, b.changed = append(b.spells, &spell{Blindness: next}), true
	case sp.Cause != next.Cause || sp.Problem != next.Problem:
		sp.Cause, sp.Problem, sp.Expected, b.changed = next.Cause, next.Problem, next.Expected, true
	}
}

func (b *blindness) list() []detectors.Blindness {
	list := make([]detectors.Blindness, len(b.spells))
	for i, sp := range b.spells {
		list[i] = sp.Blindness
	}
	return list
}

func (b *blindness) findings() []model.Finding {
	var open []model.Finding
	for _, sp := range b.spells {
		if sp.End.IsZero() {
			open = append(open, sp.Finding(now()))
		}
	}
	return open
}

// judgeSight opens and ends the spells of every source, and stores any change.
func (s *Service) judgeSight() {
	for _, src := range s.sources {
		s.judgeSource(src)
		s.judgeClusters(src)
	}
	if s.watch != nil {
		s.judgeWatch()
	}
	for _, j := range s.jwts {
		s.judgeJWT(j)
	}
	b := &s.blind
	for _, sp := range slices.Clone(b.spells) {
		if sp.Watch && s.watch == nil || !sp.Watch && !s.follows(sp.Source) && !s.watchesJWT(sp.Source) {
			s.endSpell(sp)
		}
	}
	if !b.changed {
		return
	}
	b.spells = slices.DeleteFunc(b.spells, func(sp *spell) bool {
		return !sp.End.IsZero() && (!sp.Partial || sp.wasLateness() || now().Sub(sp.End) > silenceKept)
	})
	b.changed = false
	s.saveRecord(blindRecord, b.spells)
}

func (s *Service) follows(name string) bool {
	return slices.ContainsFunc(s.sources, func(src *source) bool { return src.Name() == name })
}

// wasLateness reports whether a silence turned out to be lines that were late, within what is allowed.
func (sp *spell) wasLateness() bool {
	return sp.Cause == detectors.CauseWentSilent && sp.Late && sp.End.Sub(sp.Expected) < lateness
}

// endSpell files a spell, if there is one and it is open.
func (s *Service) endSpell(sp *spell) {
	if sp == nil || !sp.End.IsZero() {
		return
	}
	if sp.End, s.blind.changed = later(now(), sp.Start), true; sp.wasLateness() {
		return
	}
	s.file(sp.Finding(sp.End))
}

// judgeSource judges a source as a whole. After a restart its spell stays as it
// was, until the source shows better or has had its time to.
func (s *Service) judgeSource(src *source) {
	open := s.blind.find(src.Name(), false, "")
	next := detectors.Blindness{Source: src.Name(), Cluster: s.opts.Cluster, Start: later(src.succeeded, s.started)}
	switch {
	case now().Sub(next.Start) >= blindAfter:
		next.Cause, next.Problem = causeOf(src.health.problem), src.health.problem
		if src.blocked != nil {
			next.Cause, next.Problem = detectors.CauseStore, describeError(src.blocked)
		}
	case src.hearing.deaf() && !s.allTold(src) && (open != nil || now().Sub(s.started) >= blindAfter):
		next.Cause, next.Start, next.Expected = detectors.CauseNoLines, src.hearing.probe.Window.To.Time, src.hearing.probe.Window.From.Time
	case open == nil, src.succeeded.IsZero(), open.Cause == detectors.CauseNoLines && src.hearing.latest.Before(open.Expected):
		return
	default:
		s.endSpell(open)
		return
	}
	s.blind.hold(next)
}

func causeOf(problem string) model.Cause {
	if problem == "" {
		return detectors.CauseNoAnswer
	}
	return detectors.CauseUnreadable
}

func (s *Service) judgeWatch() {
	w := s.watch
	since := later(w.succeeded, s.started)
	if now().Sub(since) >= blindAfter {
		s.blind.hold(detectors.Blindness{
			Source: watchName, Cluster: s.opts.Cluster, Watch: true, Cause: causeOf(w.problem), Problem: w.problem, Start: since,
		})
	} else if !w.succeeded.Before(s.started) {
		s.endSpell(s.blind.find(watchName, false, ""))
	}
}
