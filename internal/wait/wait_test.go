package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestForEndsWithThePauseOrTheContext(t *testing.T) {
	for name, c := range map[string]struct {
		pause, life, took time.Duration
		live              bool
	}{
		"the pause is over first":   {pause: time.Second, life: time.Hour, took: time.Second, live: true},
		"the context ends first":    {pause: time.Hour, life: time.Second, took: time.Second},
		"both are over at the call": {},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.life)
				defer cancel()
				began := time.Now()
				if live, took := For(ctx, c.pause), time.Since(began); live != c.live || took != c.took {
					t.Errorf("got %v after %s, want %v after %s", live, took, c.live, c.took)
				}
			})
		})
	}
}
