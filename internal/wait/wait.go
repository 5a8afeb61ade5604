// Package wait pauses a loop without holding up its shutdown.
package wait

import (
	"context"
	"time"
)

// For returns after d, or as soon as ctx ends. It reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
