package detectors_test

import (
	"testing"

	"tokenwatch/model"
)

func TestOwnMintPostponesTheExpiry(t *testing.T) {
	l := newLive(t)
	l.observe(0, token(0, 100))
	l.findings(85)
	l.witness(95, model.Event{Kind: model.EventJWT, From: at(95), Expires: at(195)})
	expect(t, l.findings(190), "stalled-refresh api 80- expires 195 warning confirmed [cluster]")
	expect(t, l.findings(196), "stalled-refresh api 80- expires 195 critical confirmed [cluster]")
}

func TestOperatorsStaleCacheDoesNotOutrankOurMint(t *testing.T) {
	for _, cureSeen := range []int{120, 121} { // before the lines, or after
		l, s := watched(t)
		l.findings(85)
		l.witness(95, model.Event{Kind: model.EventJWT, From: at(95), Expires: at(195)})
		s.poll(120, "api", 30, lapsed)
		s.timer(120, "api", 80)
		l.observe(cureSeen, token(120, 100))
		l.deliver(121, s.take()...)
		if got := l.findings(125); len(got) != 1 || got[0].Severity != model.SeverityInfo || !got[0].ExpiresAt.Equal(at(195)) {
			t.Errorf("with the cure seen at %d, got %q; want one stall that was repaired in time", cureSeen, briefs(got))
		}
	}
}

func TestOperatorReturnsToAnExpiredToken(t *testing.T) {
	l, s := watched(t)
	l.findings(85)
	s.restart(105)
	s.poll(105, "api", 30, lapsed)
	s.timer(105, "api", 80)
	l.observe(105, token(105, 100))
	l.deliver(106, s.take()...)
	expect(t, l.findings(110), "stalled-refresh api 80-105 expires 100 critical confirmed [cluster]")
}

// The cluster takes a late refresh for a lost requeue; the log shows that no mint was made.
func TestLateOperatorLoggedBeforeTheWatchSeesIt(t *testing.T) {
	l, s := watched(t)
	l.findings(85)
	s.poll(105, "api", 30, lapsed)
	s.timer(105, "api", 80)
	l.deliver(105, s.take()...)
	l.observe(106, token(105, 100))
	expect(t, l.findings(110), "stalled-refresh api 80-105 expires 100 critical confirmed [cluster]")
	if got := l.objects[0].ExpiredSeconds; got != 5 {
		t.Errorf("expired for %d s, want 5", got)
	}
}

func TestOneMissedRefreshIsOneFinding(t *testing.T) {
	for _, tt := range []struct {
		watchLag int
		busy     bool
	}{{0, true}, {1, true}, {0, false}, {1, false}} {
		l, s := watched(t)
		if l.findings(85); tt.busy {
			s.refresh(90, "other", 900)
		}
		s.poll(150, "api", 30, lapsed)
		s.timer(150, "api", 80)
		l.deliver(150, s.take()...)
		l.observe(150+tt.watchLag, token(150, 100))
		expect(t, l.findings(160), "stalled-refresh api 80-150 expires 100 critical confirmed [cluster]")
	}
}

func TestServiceStartsInMidStall(t *testing.T) {
	l, s := newLive(t), &script{}
	l.observe(500, token(0, 100))
	first := l.findings(500)
	expect(t, first, "stalled-refresh api 80- expires 100..180 critical confirmed [cluster]")
	s.refresh(0, "api", 100)
	s.mint(81, "api")
	l.deliver(502, s.take()...)
	joined := l.findings(510)
	expect(t, joined, "stalled-refresh api 80- expires 181 critical confirmed [log cluster]")
	sameID(t, first, joined)
}

func TestBacklogOfEarlierStallsKeepsTheOpenOnesID(t *testing.T) {
	l, s := newLive(t), &script{}
	l.observe(1000, token(400, 100))
	first := l.findings(1000)
	s.refresh(0, "api", 100)
	s.mint(80, "api")
	l.deliver(1001, s.take()...)
	// Only the oldest lines have been read so far.
	l.polling = false
	for _, f := range l.findings(1002) {
		if f.Ongoing && f.ID != first[0].ID {
			t.Errorf("in mid-backlog the open stall is %s", brief(f))
		}
	}
	s.poll(400, "api", 30, lapsed)
	s.timer(400, "api", 80)
	s.mint(480, "api")
	l.deliver(1003, s.take()...)
	l.polling = true
	all := l.findings(1010)
	expect(t, all,
		"stalled-refresh api 80-400 expires 180 critical confirmed [log]",
		"stalled-refresh api 480- expires 580 critical confirmed [log cluster]")
	sameID(t, first, all[1:])
}

func TestStatusThatCatchesUpConfirmsALoggedStall(t *testing.T) {
	l, s := watched(t)
	s.mint(80, "api")
	l.observe(86, token(80, 100))
	l.deliver(87, s.take()...)
	expect(t, l.findings(95), "stalled-refresh api 80-86 expires 180 info confirmed [log]")
}

func TestTwoVersionsSeenAtOneInstantBothCount(t *testing.T) {
	l := newLive(t)
	l.observe(80, token(0, 100))
	l.observe(80, token(80, 100))
	expect(t, l.findings(100))
}
