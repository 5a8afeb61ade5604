package engine

import (
	"errors"
	"testing"
	"time"

	"tokenwatch/model"
)

func TestATrueCauseBacksOffAndNamesTheCure(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		f := w.stall("api", time.Hour)
		f.Kind, f.Cause, w.operatorDown = model.KindErrorLoop, model.CauseKeyReplaced, true
		w.start(Options{})
		w.report(f)
		time.Sleep(30 * time.Minute)
		w.stop()
		if n := len(w.said(nudging, failed, "key was replaced. Run tokenwatch with --allow mint")); n < 2 || len(w.writes) > 14 {
			t.Errorf("%d nudges, of which %d name the cure", len(w.writes), n)
		}
	})
}

func TestATerminalErrorIsNudgedWithBackOffAndNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		f := w.stall("api", time.Hour)
		f.Cause, w.operatorDown = model.CauseTerminal, true
		w.start(Options{})
		w.report(f)
		time.Sleep(30 * time.Minute)
		w.stop()
		if n := len(w.said(nudging, failed, "terminal error")); n < 2 || len(w.writes) > 14 {
			t.Errorf("%d nudges, of which %d name the cause", len(w.writes), n)
		}
	})
}

func TestAFalseCauseDoesNotDelayTheNextStall(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		token := w.add("api", 10*time.Minute)
		time.Sleep(17 * time.Second)
		w.start(Options{})
		w.report(model.Finding{ID: "f", Kind: model.KindErrorLoop, Cause: model.CauseSecretJunk, Subject: token.Subject("prod"), Ongoing: true})
		w.expect(time.Until(token.RefreshDue()), 0, skipped)
		w.expect(model.Grace(token.Lifetime)+time.Second, 1, skipped, verified)
	})
}

func TestOnlyANudgeThatWasWrittenIsUnanswered(t *testing.T) {
	for want, writeErr := range map[model.Cause]error{model.CauseUnanswered: nil, "": errors.New("etcd is full")} {
		inWorld(t, func(t *testing.T, w *world) {
			w.operatorDown, w.writeErr = true, writeErr
			w.start(Options{})
			w.report(w.stall("api", time.Hour))
			time.Sleep(time.Minute)
			if got := w.said(nudging, failed, ""); len(got) == 0 || got[0].Cause != want {
				t.Errorf("got %+v, want the cause %q", got, want)
			}
		})
	}
}
