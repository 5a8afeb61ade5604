package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// Story is all that a report holds about one object.
type Story struct {
	*model.Object
	// Findings and Actions are oldest first.
	Findings []*model.Finding
	Actions  []model.Action
	// Stalls counts the stalls among the findings. Unlike the object's own
	// count, it includes those that only a pasted Token shows.
	Stalls int

	worst model.Severity
	// doubt is the likely finding on which its state rests, if no confirmed one bears it out.
	doubt *model.Finding
	// pressing means that it is in trouble for certain, or has had requests refused.
	pressing bool
	digest   *Digest
}

func (s *Story) add(f *model.Finding) {
	s.Findings = append(s.Findings, f)
	if f.Kind == model.KindStalledRefresh {
		s.Stalls++
	}
	if f.Severity.Rank() > s.worst.Rank() {
		s.worst = f.Severity
	}
}

// Title names the object.
func (s *Story) Title() string { return s.digest.Name(s.Subject) }

// IsTokenResource reports whether the object is a Slinky Token, and so may be called one in a sentence.
func (s *Story) IsTokenResource() bool { return s.Controller == model.TokenController }

// IsToken reports whether the object has a JWT that can expire, as the operator's own Slurm client does too.
func (s *Story) IsToken() bool {
	return s.IsTokenResource() || s.IsWatchedJWT() || s.LifetimeSeconds > 0
}

// Credential names what the object renews. Only Slinky's and the watched ones are known to be JWTs.
func (s *Story) Credential() string {
	if s.HoldsSlurmJWT() {
		return "JWT"
	}
	return "credential"
}

// Troubled reports whether there is anything to tell.
func (s *Story) Troubled() bool {
	return len(s.Findings) > 0 || s.ExpiredSeconds > 0 || s.urgency() > 0
}

// Level grades the object's state at the end of the evidence.
func (s *Story) Level() Level {
	switch s.State {
	case model.StateExpired:
		return Critical
	case model.StateFailing:
		return Warning
	case model.StateStalled:
		if s.IsToken() || slices.ContainsFunc(s.Findings, func(f *model.Finding) bool { return f.Ongoing && f.Cause == model.CauseTerminal }) {
			return Warning
		}
		return Info
	case model.StateHealthy:
		return OK
	}
	return Unknown
}

func (s *Story) urgency() int { return s.Level().rank() }

func worstFirst(a, b *Story) int {
	order := cmp.Or(trueFirst(a.pressing, b.pressing), b.urgency()-a.urgency(), trueFirst(a.IsToken(), b.IsToken()))
	if order == 0 && a.Level() == Warning { // whichever expires next needs help first
		order = cmp.Or(trueFirst(!a.ExpiresAt.IsZero(), !b.ExpiresAt.IsZero()), a.ExpiresAt.Compare(b.ExpiresAt.Time))
	}
	return cmp.Or(order, b.worst.Rank()-a.worst.Rank(), cmp.Compare(b.ExpiredSeconds, a.ExpiredSeconds),
		len(b.Findings)-len(a.Findings), trueFirst(a.Level() == Unknown, b.Level() == Unknown))
}

// Lead returns the finding to explain: the newest open one, else the newest of the worst. It may be nil.
func (s *Story) Lead() *model.Finding {
	var lead *model.Finding
	for _, f := range s.Findings {
		if lead == nil || f.Ongoing || !lead.Ongoing && f.Severity.Rank() >= lead.Severity.Rank() {
			lead = f
		}
	}
	return lead
}

// Observed is how long the evidence on the object runs; 0 if unknown.
func (s *Story) Observed() time.Duration {
	if s.From.IsZero() || s.To.IsZero() {
		return 0
	}
	return max(0, s.knownUntil().Sub(s.From.Time))
}

// knownUntil ends the evidence on an object in an unknown state with its last known JWT.
func (s *Story) knownUntil() model.Time {
	if s.State == model.StateUnknown && s.IsWatchedJWT() {
		if s.ExpiresAt.IsZero() { // no JWT was ever read there
			return s.From
		}
		for _, source := range s.digest.Sources {
			if source.Name == s.WatchName() && !source.To.IsZero() && source.To.Before(s.To.Time) {
				return source.To
			}
		}
	}
	if s.State == model.StateUnknown && !s.ExpiresAt.IsZero() && s.ExpiresAt.Before(s.To.Time) {
		return s.ExpiresAt
	}
	return s.To
}

// ExpiredFor is how much of the observed time the JWT was expired.
func (s *Story) ExpiredFor() time.Duration { return time.Duration(s.ExpiredSeconds) * time.Second }

// Lifetime is how long each JWT lasts.
func (s *Story) Lifetime() time.Duration { return time.Duration(s.LifetimeSeconds) * time.Second }

// Availability is the share of the observed time with a valid JWT, as a percentage; "" if unknown.
func (s *Story) Availability() string {
	switch {
	case !s.IsToken() || s.Observed() <= 0 || s.ExpiredSeconds == 0 && slices.ContainsFunc(s.Findings, unmeasured):
		return ""
	case s.ExpiredSeconds == 0:
		return "100%"
	}
	// Rounding down keeps a short outage from reading as 100%.
	permille := max(0, s.Observed()-s.ExpiredFor()).Milliseconds() * 1000 / s.Observed().Milliseconds()
	return fmt.Sprintf("%.1f%%", float64(permille)/10)
}

// Expiry says when the JWT expires, counted from now or from the end of the log; "" if unknown.
func (s *Story) Expiry() string {
	now := s.digest.Now
	if now.IsZero() {
		now = s.To.Time
	}
	if s.ExpiresAt.IsZero() || now.IsZero() {
		return ""
	}
	left := s.ExpiresAt.Sub(now)
	switch {
	case s.State == model.StateExpired:
		return "expired for " + text.Duration(max(0, -left))
	case left <= 0:
		return "last known " + s.Credential() + " ended " + text.Duration(-left) + " ago"
	case s.State == model.StateUnknown && !s.digest.Live() && s.Observed() == 0: // there is no present to count from
		return "last known " + s.Credential() + " ends " + Stamp(s.ExpiresAt)
	}
	return "expires in " + text.Duration(left)
}

// Refused counts the refused requests that the object's findings explain.
func (s *Story) Refused() int { return s.digest.Refused(s.Findings...) }

// Command returns what to run about f, or "" once there is nothing left to cure.
func (s *Story) Command(f *model.Finding) string {
	if !f.Ongoing && (!f.End.IsZero() || s.State == model.StateHealthy || s.State == model.StatePaused) {
		return ""
	}
	return f.Command
}

// Tally sums up the object's history in a few sentences.
func (s *Story) Tally() string {
	var parts []string
	// A live report lists only some stalls, so it cannot tell them apart.
	if unlogged := len(pick(s.Findings, StatusOnly)); unlogged > 0 && unlogged < s.Stalls && !s.digest.Live() {
		parts = append(parts, "Stalled "+times(s.Stalls-unlogged)+" in the log, and "+times(unlogged)+" more by its status alone.")
	} else if s.Stalls > 0 {
		parts = append(parts, "Stalled "+times(s.Stalls)+".")
	}
	switch {
	case s.ExpiredSeconds > 0 && s.Observed() > 0:
		parts = append(parts, fmt.Sprintf("Its %s was expired for %s of the %s observed.", s.Credential(), text.Duration(s.ExpiredFor()), text.Duration(s.Observed())))
	case s.IsToken() && s.Observed() > 0 && s.worst != model.SeverityCritical && s.State != model.StateExpired:
		parts = append(parts, "No expiry was seen in the "+text.Duration(s.Observed())+" observed.")
	}
	if n := len(pick(s.Findings, unmeasured)); n > 0 {
		parts = append(parts, "Its "+s.Credential()+" was found expired "+times(n)+", and the log does not show since when.")
	}
	if since := s.SinceCure(); since != "" {
		parts = append(parts, Sentence(since))
	}
	if blame := s.blame(); blame != "" {
		parts = append(parts, blame)
	}
	if s.Remark != "" {
		parts = append(parts, Sentence(s.Remark))
	}
	return strings.Join(parts, " ")
}

// unmeasured reports whether f is a lapse that starts only where the operator
// came upon it. The JWT expired at some earlier time, which no line shows.
func unmeasured(f *model.Finding) bool {
	return f.Kind == model.KindTokenExpired && f.Confidence == model.Confirmed && slices.Contains(f.Witnesses, model.WitnessLog) &&
		f.Start.Equal(f.DetectedAt.Truncate(time.Second))
}

// Lapse returns when f's JWT was expired, and whether it ever was. The span's
// end is the last evidence of it, and is zero if there is none.
func (s *Story) Lapse(f *model.Finding) (model.Span, bool) {
	if f.ExpiresAt.IsZero() || f.Severity != model.SeverityCritical {
		return model.Span{}, false
	}
	end := s.end(f)
	if !end.After(f.ExpiresAt.Time) {
		return model.Span{From: f.ExpiresAt}, f.End.IsZero() || unmeasured(f)
	}
	return model.Span{From: f.ExpiresAt, To: end}, true
}

// Outage says for how long f's JWT was expired; "" if it was not.
func (s *Story) Outage(f *model.Finding) string {
	span, lapsed := s.Lapse(f)
	switch {
	case !lapsed:
		return ""
	case span.To.IsZero():
		return "unknown"
	case f.End.IsZero() || unmeasured(f):
		return "≥ " + text.Duration(span.To.Sub(span.From.Time))
	}
	return text.Duration(span.To.Sub(span.From.Time))
}

// lapsedUnobserved reports whether the JWT was also expired before the time that ExpiredFor counts.
func (s *Story) lapsedUnobserved() bool {
	return slices.ContainsFunc(s.Findings, func(f *model.Finding) bool {
		span, lapsed := s.Lapse(f)
		return lapsed && span.From.Before(s.From.Time) && s.From.After(s.digest.asked.From.Time)
	})
}

// end is the last moment at which f is known to hold.
func (s *Story) end(f *model.Finding) model.Time {
	switch {
	case !f.End.IsZero():
		return f.End
	case f.Ongoing && s.To.After(f.LastSeen.Time):
		return s.To
	}
	return f.LastSeen
}
