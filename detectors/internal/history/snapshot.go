package history

import (
	"slices"
	"sort"
	"time"

	"tokenwatch/detectors/internal/fold"
	"tokenwatch/model"
)

// snapshotReach is how long after its log's end a pasted Token still continues that log.
const snapshotReach = time.Hour

// snapshot is a pasted Token, which does not say when it was taken.
type snapshot struct {
	subject model.Subject
	step    fold.Step
}

// dating is what told when a snapshot was made.
type dating uint8

const (
	clock         dating = iota // the output of date, or the user
	zonelessClock               // the output of date, in a zone that was assumed
	neighbours                  // the logs around it
)

// reading is a time on a line of its own, such as date prints.
type reading struct {
	mark
	by dating
}

// taken returns when a snapshot was made: by the nearest output of date, by
// now, or as a guess by the logs around it. It returns 0 if nothing tells.
func (l *Log) taken(s *fold.Step, logs []*Log, now fold.Instant) (at fold.Instant, by dating) {
	issued := fold.InstantOf(s.Token.IssuedAt).Add(-time.Minute)
	nearest := int32(-1)
	for _, c := range l.clocks {
		if apart := max(c.seq-s.Seq, s.Seq-c.seq); c.at >= issued && (nearest < 0 || apart < nearest) {
			at, by, nearest = c.at, c.by, apart
		}
	}
	switch {
	case at != 0:
		return at, by
	case now != 0:
		return now, clock
	}
	for _, r := range l.runs {
		if r.seq > s.Seq && r.to >= issued {
			return r.to, neighbours
		}
	}
	for _, other := range logs {
		if other.To >= issued {
			at = max(at, other.To)
		}
	}
	return at, neighbours
}

// attach puts a snapshot into the history that it continues, or into one of its own.
func attach(histories []*History, s fold.Step, taken fold.Instant, guess bool) []*History {
	issued := fold.InstantOf(s.Token.IssuedAt)
	s.At = max(taken, issued)
	var home *History
	for _, h := range histories {
		if h.first() != 0 && h.first() <= s.At && (s.At <= h.Horizon.End.Add(snapshotReach) || issued <= h.Last()) {
			home = h
		}
	}
	if home == nil {
		home = &History{}
		histories = append(histories, home)
	}
	steps := []fold.Step{s}
	if taken != 0 {
		s.Kind = fold.Sighted
		steps = append(steps, s)
		if taken > home.Horizon.Watched {
			home.Horizon.Watched, home.Horizon.WatchedGuess = taken, guess
		}
	}
	i := sort.Search(len(home.Steps), func(i int) bool { return home.Steps[i].At.Second() > s.At })
	home.Steps = slices.Insert(slices.Clip(home.Steps), i, steps...)
	home.Spec, home.Horizon.End = s.Token.Lifetime, max(home.Horizon.End, s.At)
	return histories
}
