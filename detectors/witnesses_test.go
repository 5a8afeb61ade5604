package detectors_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tokenwatch/model"
)

// TestEachStallIsOneFinding runs an operator that loses requeues and is woken
// again, under a watch that is prompt and a log that is late.
func TestEachStallIsOneFinding(t *testing.T) {
	const lateness = 60
	rapid.Check(t, func(t *rapid.T) {
		l, s := newLive(t), &script{}
		lifetime := rapid.SampledFrom([]int{30, 100}).Draw(t, "lifetime")
		period, grace := lifetime*4/5, min(lifetime/10, 5)
		cluster := map[int][]func(){}
		issue := func(second, issued int) {
			if second > 0 && rapid.Bool().Draw(t, "the watch sees it a second later") {
				second++
			}
			cluster[second] = append(cluster[second], func() { l.observe(second, token(issued, lifetime)) })
		}
		s.refresh(0, "api", lifetime)
		issue(0, 0)

		var want []string
		minted, expired, end := 0, 0, 0
		for range rapid.IntRange(1, 4).Draw(t, "refreshes") {
			due := minted + period
			minted, end = due, due
			if !rapid.Bool().Draw(t, "lost") {
				s.refresh(due, "api", lifetime)
				issue(due, due)
				continue
			}
			s.mint(due, "api")
			// Any sooner, and a watch that is a second behind has no time to be a witness.
			end += rapid.IntRange(grace+2, 2*lifetime).Draw(t, "woken after")
			if woken := end; rapid.Bool().Draw(t, "by a nudge") {
				cluster[woken] = append(cluster[woken], func() { l.witness(woken, model.Event{Kind: model.EventNudged}) })
			}
			severity := model.SeverityInfo
			switch {
			case end > due+lifetime:
				s.poll(end, "api", 30, lapsed)
				minted, severity, expired = end, model.SeverityCritical, expired+end-due-lifetime
			case end >= due+period:
				s.mint(end, "api")
				minted = end
			}
			s.timer(end, "api", minted+period-end)
			issue(end, minted)
			want = append(want, fmt.Sprintf("stalled-refresh api %d-%d expires %d %s confirmed [log cluster]", due, end, due+lifetime, severity))
		}

		delay, arrivals := rapid.IntRange(0, lateness).Draw(t, "delay"), map[int][]line{}
		for _, line := range s.take() {
			second := min(line.second+delay, end+1)
			arrivals[second] = append(arrivals[second], line)
		}
		every, reported := rapid.IntRange(7, 300).Draw(t, "compact and reopen every"), map[string]bool{}
		var findings []model.Finding
		for second := range end + 2 {
			for _, happen := range cluster[second] {
				happen()
			}
			l.deliver(second, arrivals[second]...)
			if second%every == 0 {
				l.compact(second - lateness - 1)
				l.reopen()
			}
			findings = l.findings(second)
			for _, f := range findings {
				reported[f.ID] = true
			}
		}
		expect(t, findings, want...)
		if len(reported) != len(want) {
			t.Fatalf("%d stalls were reported under the ids %v", len(want), slices.Sorted(maps.Keys(reported)))
		}
		if o := l.objects[0]; o.Stalls != len(want) || o.ExpiredSeconds != int64(expired) || o.State != model.StateHealthy {
			t.Fatalf("want a healthy Token with %d stalls and %d s expired, got %+v", len(want), expired, o)
		}
	})
}
