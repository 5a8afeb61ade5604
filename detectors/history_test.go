package detectors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tokenwatch/model"
)

// hours writes a healthy Token, one that stalls for a while, and one that stalls for good.
func hours() []line {
	var s script
	for second := 0; second < 2000; second += 80 {
		s.refresh(second, "steady", 100)
		for name, stall := range map[string][2]int{"paused": {400, 1200}, "lost": {720, 2000}} {
			if at := second + len(name); second == stall[0] {
				s.mint(at, name)
			} else if second < stall[0] || second >= stall[1] {
				s.refresh(at, name, 100)
			}
		}
	}
	return inOrder(s.take())
}

func hasNote(r *model.Report, text string) bool {
	return slices.ContainsFunc(r.Notes, func(n string) bool { return strings.Contains(n, text) })
}

func wantHours(t tester, r *model.Report) {
	t.Helper()
	expect(t, r.Findings, "stalled-refresh paused 406-1206 expires 506 critical confirmed [log]", "stalled-refresh lost 724- expires 824 critical confirmed [log]")
	for _, o := range r.Objects {
		if want := map[string]int64{"paused": 700, "lost": 1102}[o.Name]; o.ExpiredSeconds != want {
			t.Fatalf("%s was expired for %d s, want %d", o.Name, o.ExpiredSeconds, want)
		}
	}
}

func TestPartsOfALogMayBeJoinedInAnyOrder(t *testing.T) {
	lines := hours()
	rapid.Check(t, func(rt *rapid.T) {
		// Each part holds a few refreshes, and may end in the middle of one.
		var parts [][]line
		for rest := lines; len(rest) > 0; {
			n := rapid.IntRange(30, 100).Draw(rt, "size")
			if len(rest)-n < 30 {
				n = len(rest)
			}
			parts, rest = append(parts, rest[:n]), rest[n:]
		}
		wantHours(rt, analyze(t, slices.Concat(rapid.Permutation(parts).Draw(rt, "order")...)))
	})
}

func TestSecondsMayRunBackwardWhileTheirLinesRunForward(t *testing.T) {
	lines := hours()
	slices.SortStableFunc(lines, func(a, b line) int { return b.second - a.second })
	wantHours(t, analyze(t, lines))
}

func TestOneTokenOfTwoClustersIsNotTakenForAShuffledLog(t *testing.T) {
	for _, offset := range []int{0, 1, 40} {
		var s script
		for second := 0; second <= 800; second += 80 {
			s.refresh(second+offset, "api", 100)
		}
		s.refresh(0, "api", 100)
		s.refresh(80, "api", 100)
		s.mint(160, "api")
		s.refresh(700, "api", 100)
		report := analyze(t, s.take())
		expect(t, report.Findings, "stalled-refresh api 160-700 expires 260 critical confirmed [log]")
		if !hasNote(report, "Time jumps back") {
			t.Errorf("offset %d: notes %q", offset, report.Notes)
		}
	}
}

func TestOperatorsSideBySideAreNoted(t *testing.T) {
	operator := func(from, to int) []line {
		s := script{passes: from}
		for second := from; second < to; second += 80 {
			s.refresh(second, "api", 100)
		}
		return s.take()
	}
	if !hasNote(analyze(t, operator(0, 800), operator(30, 800)), "side by side") {
		t.Error("two clusters' logs have no note")
	}
	if r := analyze(t, append(operator(0, 400), operator(800, 1200)...), operator(400, 800)); len(r.Notes) > 0 {
		t.Errorf("a change of leader and back has notes %q", r.Notes)
	}
}

func TestADateInAnAmbiguousZoneConfirmsNoStall(t *testing.T) {
	for date, want := range map[string][]string{
		"15:31:00 IST": {"stalled-refresh api 720- expires 900..1620 critical likely [cluster]"},
		"15:31:00 UTC": {"stalled-refresh api 720- expires 900..1620 critical confirmed [cluster]"},
		"18:01:00 HKT": nil,
	} {
		report := analyze(t, []line{{text: fmt.Sprintf("$ date\nMon Mar  2 %s 2026\napiVersion: slinky.slurm.net/v1beta1\nkind: Token\n"+
			"metadata:\n  name: api\n  namespace: slurm\nspec:\n  username: slurm\nstatus:\n  issuedAt: \"2026-03-02T10:00:00Z\"", date)}})
		expect(t, report.Findings, want...)
		if noted := hasNote(report, "Give --timezone"); noted != strings.HasSuffix(date, "IST") {
			t.Errorf("%s: notes %q", date, report.Notes)
		}
	}
}

func TestALearnedLifetimeOutlastsItsTokensDeletion(t *testing.T) {
	var s script
	s.mint(0, "api")
	s.refresh(2000, "api", 3600)
	s.mint(2100, "api", "Token has been deleted")
	s.poll(2200, "api", 30)
	expect(t, analyze(t, s.take()).Findings, "stalled-refresh api 0-2000 expires 3600 info confirmed [log]")
}
