//go:build e2e && soak

package soak

import (
	"context"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tokenwatch/e2e/internal/operator"
	"tokenwatch/e2e/internal/rig"
)

// statuses knows when each Token's status.issuedAt moved. The operator moves it
// as it wakes from a stall, so this times repairs without asking tokenwatch.
type statuses struct {
	mu    sync.Mutex
	moves map[string][]move
}

type move struct{ issuedAt, seen time.Time }

func watchStatuses(t *testing.T, ns *rig.Namespace) *statuses {
	s := &statuses{moves: map[string][]move{}}
	go func() {
		// An informer would back off after an outage, and add that to the times.
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			s.follow(t.Context(), ns)
		}
	}()
	return s
}

// follow reads one watch to its end. Each begins with the state of every Token.
func (s *statuses) follow(ctx context.Context, ns *rig.Namespace) {
	watch, err := ns.Tokens.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	defer watch.Stop()
	for event := range watch.ResultChan() {
		token, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			return
		}
		text, _, _ := unstructured.NestedString(token.Object, "status", "issuedAt")
		if issuedAt, err := time.Parse(time.RFC3339, text); err == nil {
			s.record(token.GetName(), move{issuedAt, time.Now()})
		}
	}
}

func (s *statuses) record(token string, m move) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moves[token] = append(s.moves[token], m)
}

// woke returns when the operator first took up the stalled JWT, or a later one.
func (s *statuses) woke(stall operator.Stall) (at time.Time, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.moves[stall.Token] {
		if !m.issuedAt.Before(stall.Start) {
			return m.seen, true
		}
	}
	return time.Time{}, false
}
