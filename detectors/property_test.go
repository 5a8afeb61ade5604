package detectors_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tokenwatch/model"
)

// drawLog returns the log of a few Tokens that refresh, stall, fail and go,
// with some refusals. A last reconcile shows that the log went on.
func drawLog(t *rapid.T) []line {
	var s script
	end := 0
	for i := range rapid.IntRange(1, 3).Draw(t, "tokens") {
		name, lifetime := fmt.Sprint("token-", i), rapid.SampledFrom([]int{20, 100, 900}).Draw(t, "lifetime")
		now, period := rapid.IntRange(0, 50).Draw(t, "created"), lifetime*4/5
		s.refresh(now, name, lifetime)
		fates := rapid.SampledFrom([]string{"refresh", "stall", "fail", "late", "delete"})
		for _, fate := range rapid.SliceOfN(fates, 0, 6).Draw(t, "fates") {
			now += period
			pause := rapid.IntRange(1, 3*lifetime).Draw(t, "pause")
			switch fate {
			case "stall":
				s.mint(now, name)
				now += pause
			case "fail":
				for range 1 + pause%4 {
					s.fail(now, name, "token signature is invalid")
					now += pause % 3
				}
			case "late":
				now += pause
			case "delete":
				s.mint(now, name, "Token has been deleted")
				now += pause
			}
			s.refresh(now, name, lifetime)
		}
		if rapid.Bool().Draw(t, "ends stalled") {
			now += period
			s.mint(now, name)
		}
		end = max(end, now)
	}
	for _, second := range rapid.SliceOfN(rapid.IntRange(0, end), 0, 4).Draw(t, "refusals") {
		s.refuse(second)
	}
	for _, second := range rapid.SliceOfN(rapid.IntRange(0, end), 0, 2).Draw(t, "restarts") {
		s.restart(second)
	}
	s.refresh(end+rapid.IntRange(10, 500).Draw(t, "rest"), "last", 900)
	return inOrder(s.take())
}

func TestTrackerAgreesWithAnalysis(t *testing.T) {
	// lateness is the most that a line is delayed, and so the least that compaction waits.
	const lateness = 120
	rapid.Check(t, func(rt *rapid.T) {
		lines := drawLog(rt)
		end := lines[len(lines)-1].second
		arrivals := map[int][]line{}
		for _, line := range lines {
			for _, delay := range rapid.SliceOfN(rapid.IntRange(0, lateness), 1, 2).Draw(rt, "delays") {
				second := min(line.second+delay, max(line.second, end-5))
				arrivals[second] = append(arrivals[second], line)
			}
		}
		l := newLive(rt)
		for _, second := range slices.Sorted(maps.Keys(arrivals)) {
			l.deliver(second, arrivals[second]...)
			switch rapid.SampledFrom([]string{"wait", "evaluate", "compact", "reopen"}).Draw(rt, "then") {
			case "evaluate":
				l.findings(second)
			case "compact":
				l.compact(second - lateness)
			case "reopen":
				l.reopen()
			}
		}
		got, want := l.findings(end), analyze(t, lines)
		expect(rt, got, briefs(want.Findings)...)
		for i, f := range want.Findings {
			if got[i].ID != f.ID || !slices.Equal(got[i].CausedBy, f.CausedBy) {
				rt.Fatalf("%s is %s, caused by %v; offline it is %s, caused by %v", brief(f), got[i].ID, got[i].CausedBy, f.ID, f.CausedBy)
			}
		}
		figures := func(o model.Object) string {
			return fmt.Sprint(o.Name, o.State, o.Reconciles, o.Refreshes, o.Stalls, o.ExpiredSeconds, o.ExpiresAt)
		}
		if !slices.EqualFunc(l.objects, want.Objects, func(a, b model.Object) bool { return figures(a) == figures(b) }) {
			rt.Fatalf("objects are\n%+v\nand offline\n%+v", l.objects, want.Objects)
		}
	})
}
