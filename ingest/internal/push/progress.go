package push

import (
	"fmt"
	"sync"
	"time"
)

// Agents double their wait with each failure, so the next try comes about as long
// after the last as the trouble has lasted. These bound our wait for it.
const (
	minRetryWait = 5 * time.Second
	maxRetryWait = 20 * time.Second
)

// progress decides until when all lines count as delivered. Agents do not say
// what they hold back, so that is the present, unless we know better: a request
// is under way, or an agent was turned away and has yet to try again.
type progress struct {
	mu sync.Mutex
	// open holds when each request that is under way began.
	open map[*time.Time]struct{}
	// Agents have been turned away since troubleFrom, and may return until retryBy.
	troubleFrom, retryBy time.Time
	// cause is nil if they were turned away only by our not running.
	cause error
}

// resume takes the time since a stored position as trouble.
func (p *progress) resume(position []byte) {
	var stopped time.Time
	if stopped.UnmarshalText(position) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trouble(stopped, nil)
}

// begin notes a request. Its finish takes an error if the agent will send it again.
func (p *progress) begin() (finish func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.open = map[*time.Time]struct{}{}
	}
	began := new(time.Now())
	p.open[began] = struct{}{}
	return func(refusal error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, began)
		if refusal != nil {
			p.trouble(*began, fmt.Errorf("waiting for an agent to push again: %w", refusal))
		}
	}
}

func (p *progress) trouble(from time.Time, cause error) {
	now := time.Now()
	if now.After(p.retryBy) {
		p.troubleFrom = from
	}
	p.retryBy, p.cause = now.Add(min(max(now.Sub(p.troubleFrom), minRetryWait), maxRetryWait)), cause
}

// batch returns a batch that says how far the lines are complete.
func (p *progress) batch() Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	b := Batch{Position: now.UTC().AppendFormat(nil, time.RFC3339)}
	if now.Before(p.retryBy) {
		b.Err = p.cause
		return b
	}
	b.CaughtUp = now
	for began := range p.open {
		if began.Before(b.CaughtUp) {
			b.CaughtUp = *began
		}
	}
	return b
}
