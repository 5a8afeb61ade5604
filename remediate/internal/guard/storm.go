package guard

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"tokenwatch/model"
)

const (
	// stormSize is how many Tokens must go unanswered before the operator is blamed.
	stormSize = 3
	// stormWindow is how long a nudge's result counts.
	stormWindow = 10 * time.Minute
	// probeEvery spaces the nudges that go out during a stop. Without them a few
	// broken Tokens could keep a working operator from ever being woken.
	probeEvery = time.Minute
)

// Storm stops nudges when most go unanswered, until the operator shows life.
// The zero value is ready, and it is safe for concurrent use.
type Storm struct {
	mu                   sync.Mutex
	answered, unanswered map[model.Subject]time.Time
	since, probed        time.Time // since is zero unless stopped
	reason               string
}

// Count takes the result of a Token's nudge.
func (s *Storm) Count(subject model.Subject, answered bool, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.answered == nil {
		s.answered, s.unanswered = map[model.Subject]time.Time{}, map[model.Subject]time.Time{}
	}
	old := func(_ model.Subject, at time.Time) bool { return now.Sub(at) > stormWindow }
	maps.DeleteFunc(s.answered, old)
	if answered {
		s.answered[subject] = now
		s.lift()
		return
	}
	delete(s.answered, subject)
	s.unanswered[subject] = now
	if !s.since.IsZero() {
		return
	}
	maps.DeleteFunc(s.unanswered, old)
	if n := len(s.unanswered); n >= stormSize && n > len(s.answered) {
		s.since, s.probed = now, now
		s.reason = fmt.Sprintf("Nudging stopped at %s, because the operator did not answer for %d of %d Tokens: it is down, hung or failing, so read its log. "+
			"Nudging resumes when any Token's status.issuedAt moves.", model.At(now), n, n+len(s.answered))
	}
}

// Lift takes a sign that the operator is at work.
func (s *Storm) Lift() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lift()
}

func (s *Storm) lift() {
	s.since, s.reason = time.Time{}, ""
	clear(s.unanswered)
}

// Reason says why nudges are stopped, or returns "" if they are not.
func (s *Storm) Reason() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reason
}

// Admit objects during a stop, but lets an untried Token through now and then.
func (s *Storm) Admit(subject model.Subject, now time.Time) *Objection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since.IsZero() {
		return nil
	}
	if _, tried := s.unanswered[subject]; !tried && now.Sub(s.probed) >= probeEvery {
		s.probed = now
		return nil
	}
	return &Objection{"storm", s.reason}
}
