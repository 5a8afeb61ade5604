package guard

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"tokenwatch/internal/kube"
)

const (
	// RecheckRights is how soon a right that was granted since is noticed.
	RecheckRights = 30 * time.Second
	// trustRights is how long a right that we hold goes without another review.
	trustRights = 5 * time.Minute
	// reviewTimeout is short, because a repair waits for the answer.
	reviewTimeout = time.Second
)

// Rights remembers what the API server lets us do. It is safe for concurrent use.
type Rights struct {
	review func(context.Context, kube.Right) error

	mu      sync.Mutex
	answers map[kube.Right]answer
}

type answer struct {
	denied bool
	until  time.Time
}

// NewRights returns a guard that asks review, which behaves as [kube.Client.Check].
// With a nil review it asks nothing, and objects to nothing.
func NewRights(review func(context.Context, kube.Right) error) *Rights {
	return &Rights{review: review, answers: map[kube.Right]answer{}}
}

// Lacks returns [kube.Denied] if the server says that we lack the right. If it
// cannot be asked, the call itself will tell.
func (r *Rights) Lacks(ctx context.Context, right kube.Right) error {
	// One answer for the namespace serves all of its Tokens.
	wide := right
	wide.Name = ""
	if r.review != nil && r.denied(ctx, wide) && r.denied(ctx, right) {
		return kube.Denied{Right: right}
	}
	return nil
}

func (r *Rights) denied(ctx context.Context, right kube.Right) bool {
	r.mu.Lock()
	a := r.answers[right]
	r.mu.Unlock()
	if time.Now().Before(a.until) {
		return a.denied
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	err := r.review(ctx, right)
	a = answer{errors.Is(err, kube.Denied{Right: right}), time.Now().Add(RecheckRights)}
	if err == nil {
		a.until = time.Now().Add(trustRights)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[right] = a
	return a.denied
}

// Prune forgets the answers that have run out.
func (r *Rights) Prune(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.answers, func(_ kube.Right, a answer) bool { return !now.Before(a.until) })
}
