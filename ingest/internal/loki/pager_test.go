package loki

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/lokitest"
)

func TestPagesLoseAndRepeatNothing(t *testing.T) {
	for name, c := range map[string]struct {
		server  lokitest.Options
		lines   int
		step    time.Duration
		padding int
	}{
		"several pages":              {lines: 2500, step: time.Millisecond},
		"exactly one page":           {lines: 1000, step: time.Millisecond},
		"a tie larger than a page":   {lines: 1200},
		"a tie larger than a limit":  {lines: 150, server: lokitest.Options{MaxEntries: 100}},
		"a low limit":                {lines: 150, step: 1, server: lokitest.Options{MaxEntries: 7}},
		"a short range":              {lines: 50, step: time.Second, server: lokitest.Options{MaxRange: 5 * time.Minute}},
		"replies that hang":          {lines: 1000, step: 1, padding: 200, server: lokitest.Options{MaxReplyBytes: 64 << 10}},
		"a tie in replies that hang": {lines: 200, padding: 200, server: lokitest.Options{MaxReplyBytes: 50 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, c.server, func(r *rig) {
				want := r.pushMany(c.lines, c.step, strings.Repeat("x", c.padding))
				r.opts.Since = recent
				r.start()
				for deadline := time.Now().Add(10 * time.Minute); len(r.texts()) < len(want) && time.Now().Before(deadline); {
					time.Sleep(time.Second)
				}
				r.expect(onePoll, want...)
				for _, b := range r.stored() {
					if b.Gaps != nil || b.Err != nil && c.padding == 0 {
						t.Fatalf("gaps %v, error %v", b.Gaps, b.Err)
					}
				}
			})
		})
	}
}

func TestEqualLinesOfTwoStreamsAtAPageEdgeBothArrive(t *testing.T) {
	scenario(t, lokitest.Options{MaxEntries: 3}, func(r *rig) {
		r.push(3, "line 1")
		r.push(2, "line 2")
		r.push(1, "line twin")
		r.loki.Push("", lokitest.Labels{"container": "logfile"}, time.Now().Add(-1), "line twin")
		r.start()
		r.expect(time.Minute, "line 1", "line 2", "line twin", "line twin")
	})
}

func TestATieTooLargeToReadIsOneGap(t *testing.T) {
	scenario(t, lokitest.Options{MaxEntries: 10}, func(r *rig) {
		at, all := time.Now().Add(-time.Minute), r.pushMany(25, 0, "")
		r.push(0, "line after")
		r.start()
		r.expect(5*time.Minute, slices.Concat(all[:10], all[15:], []string{"line after"})...)
		batches := slices.DeleteFunc(r.stored(), func(b Batch) bool { return b.Gaps == nil })
		if len(batches) != 1 || batches[0].Gaps[0] != span(at.UnixNano(), at.Add(time.Second).UnixNano()) {
			t.Errorf("batches with gaps: %v", batches)
		}
	})
}

func TestARangeThatTimesOutIsNarrowed(t *testing.T) {
	scenario(t, lokitest.Options{}, func(r *rig) {
		r.loki.Intercept(func(q lokitest.Query) (f lokitest.Failure) {
			if q.End.Sub(q.Start) > 5*time.Minute {
				f.Status = 504
			}
			return f
		})
		r.push(20*time.Hour, "line 1")
		r.push(time.Hour, "line 2")
		r.start()
		r.expect(10*time.Minute, "line 1", "line 2")
	})
}
