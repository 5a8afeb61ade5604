package detectors_test

import (
	"fmt"
	"testing"

	"tokenwatch/model"
)

// upgrade logs a faulty operator that stalls at 160, and from 300 on another
// that mints at once and refreshes twice more.
func upgrade() (s *script, before, after []line) {
	s = &script{}
	s.restart(0)
	s.refresh(0, "api", 100)
	s.refresh(80, "api", 100)
	s.mint(160, "api")
	before = s.take()
	s.restart(300)
	for _, second := range []int{300, 380, 460} {
		s.refresh(second, "api", 100)
	}
	return s, before, s.take()
}

func expectTally(t *testing.T, o model.Object, want string) {
	t.Helper()
	second := func(at model.Time) string {
		if at.IsZero() {
			return "none"
		}
		return fmt.Sprint(at.Sub(epoch).Seconds())
	}
	got := fmt.Sprintf("start %s: %d refreshes, %d stalls; stall %s: %d refreshes",
		second(o.OperatorStartedAt), o.RefreshesSinceStart, o.StallsSinceStart, second(o.LastStallAt), o.RefreshesSinceStall)
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCountsStartAfreshWithTheOperator(t *testing.T) {
	s, before, after := upgrade()
	expectTally(t, analyze(t, before).Objects[0], "start 0: 2 refreshes, 1 stalls; stall 160: 0 refreshes")
	expectTally(t, analyze(t, append(before, after[0])).Objects[0], "start 300: 0 refreshes, 0 stalls; stall 160: 0 refreshes")
	expectTally(t, analyze(t, after, before).Objects[0], "start 300: 3 refreshes, 0 stalls; stall 160: 3 refreshes")
	s.mint(540, "api")
	expectTally(t, analyze(t, before, append(after, s.take()...)).Objects[0], "start 300: 4 refreshes, 1 stalls; stall 540: 0 refreshes")
}

func TestCountsSinceTheStartSurviveCompactionAndALateLine(t *testing.T) {
	l := newLive(t)
	s, before, after := upgrade()
	l.deliver(161, before...)
	l.compact(200)
	l.deliver(461, after[1:]...)
	l.findings(462)
	expectTally(t, l.objects[0], "start 0: 5 refreshes, 1 stalls; stall 160: 3 refreshes")
	l.deliver(463, after[0])
	for _, then := range []func(){func() {}, l.reopen, func() { l.compact(464) }, l.reopen} {
		then()
		l.findings(465)
		expectTally(t, l.objects[0], "start 300: 3 refreshes, 0 stalls; stall 160: 3 refreshes")
	}
	s.refresh(540, "api", 100)
	l.deliver(541, s.take()...)
	l.findings(542)
	expectTally(t, l.objects[0], "start 300: 4 refreshes, 0 stalls; stall 160: 4 refreshes")
}

func TestWithoutLogsRefreshesCountFromTheLastStall(t *testing.T) {
	l := newLive(t)
	l.observe(0, token(0, 100))
	l.findings(86)
	l.observe(87, token(80, 100))
	l.observe(160, token(160, 100))
	l.compact(200)
	l.reopen()
	l.observe(240, token(240, 100))
	l.findings(241)
	expectTally(t, l.objects[0], "start none: 0 refreshes, 0 stalls; stall 80: 2 refreshes")
}
