package engine

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tokenwatch/model"
)

func (w *world) mustNote(words ...string) {
	w.t.Helper()
	notes := w.engine.Notes()
	for _, want := range words {
		if !strings.Contains(strings.Join(notes, "\n"), want) {
			w.t.Errorf("no note has %q: %q", want, notes)
		}
	}
	if len(words) == 0 && len(notes) > 0 {
		w.t.Errorf("got the notes %q", notes)
	}
}

func TestNudgesStopWhenMostFailUntilIssuedAtMoves(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for i := range 4 {
			w.add(fmt.Sprint("t", i), 30*time.Second)
		}
		w.operatorDown = true
		w.start(Options{})
		w.pass(3 * time.Minute)
		w.mustNote("Nudging stopped", "--allow mint")
		w.mustSay(4, nudging, skipped, "Nudging stopped")
		if len(w.writes) != 4 {
			t.Errorf("%d nudges, want one for each Token", len(w.writes))
		}
		w.set(func() { w.operatorDown = false; clear(w.timers); w.reconcile(w.tokens["t0"], false) })
		w.pass(2 * time.Second)
		w.mustNote()
		w.mustSay(3, nudging, verified, "")
	})
}

func TestTheStopOnNudgesSurvivesARestart(t *testing.T) {
	restartDuringAStop := func(w *world, meanwhile func()) {
		for i := range 4 {
			w.add(fmt.Sprint("t", i), 30*time.Second)
		}
		w.operatorDown = true
		w.start(Options{})
		w.pass(3 * time.Minute)
		w.stop()
		meanwhile()
		w.start(Options{})
	}
	t.Run("while the operator stays away", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			restartDuringAStop(w, func() {})
			w.pass(3 * time.Minute)
			w.mustNote("Nudging stopped")
			if len(w.writes) != 4 {
				t.Errorf("%d nudges, want one for each Token", len(w.writes))
			}
			w.restartOperator()
			w.pass(time.Second)
			w.mustNote()
		})
	})
	t.Run("unless it came back meanwhile", func(t *testing.T) {
		inWorld(t, func(_ *testing.T, w *world) {
			restartDuringAStop(w, func() { w.operatorDown = false; clear(w.timers); w.reconcile(w.tokens["t0"], false) })
			w.pass(2 * time.Second)
			w.mustNote()
			w.mustSay(3, nudging, verified, "")
		})
	})
}

func TestAFewBrokenTokensDoNotStarveTheRest(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for i := range 3 {
			w.put(w.add(fmt.Sprint("broken", i), 30*time.Second).Secret, "junk")
		}
		w.add("api", 3*time.Minute)
		w.losesRequeues = true
		w.start(Options{})
		w.pass(2 * time.Minute)
		w.mustNote("Nudging stopped")
		w.pass(4 * time.Minute)
		if w.lapsed["api"] {
			t.Error("the sound Token lapsed")
		}
	})
}

func TestAMissingRightIsNamedAtTheStartAndNoticedOnceGranted(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.denied["patch tokens/status"] = true
		w.start(Options{Namespaces: []string{"slurm"}})
		synctest.Wait()
		w.mustNote("nudge is disabled", "a Role in namespace slurm", "resources: [tokens/status], verbs: [patch]")
		w.report(w.stall("api", time.Hour))
		w.expect(5*time.Minute, 0, skipped)
		w.set(func() { clear(w.denied) })
		w.expect(time.Minute, 1, skipped, verified)
		w.mustNote()
	})
}

func TestTheRightsOfMintAreReviewedBeforeThereIsAToken(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.denied["patch secrets"] = true
		w.start(withMint)
		synctest.Wait()
		w.mustNote("only on Secrets that a rule names", "resources: [secrets], verbs: [patch]")
	})
}

func TestAMissingRightDisablesOnlyItsStep(t *testing.T) {
	for right, note := range map[string]string{
		"get secrets":         "resourceNames: [signing], verbs: [get]",
		"patch secrets":       "resourceNames: [api-jwt-slurm], verbs: [patch]",
		"create secrets":      "cannot make a deleted Secret again",
		"patch tokens/status": "nudge is disabled",
	} {
		t.Run(right, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.add("api", 30*time.Second)
				w.denied[right], w.losesRequeues = true, true
				w.start(withMint)
				w.pass(time.Second)
				w.mustNote(note)
				w.pass(3 * time.Minute)
				w.mustNote(note)
				if w.lapsed["api"] || (len(w.writes) == 0) != (right == "patch tokens/status") {
					t.Errorf("lapsed: %v, after %d nudges", w.lapsed["api"], len(w.writes))
				}
			})
		})
	}
}

func TestAPersonsNudgePassesTheSameGuards(t *testing.T) {
	for want, c := range map[string]struct {
		outcome model.Outcome
		edit    func(*world, *Options)
	}{
		"Waiting for the operator": {pending, func(*world, *Options) {}},
		"shows no stall":           {skipped, func(w *world, _ *Options) { w.tokens["api"].IssuedAt = time.Now() }},
		"upgrade":                  {skipped, func(w *world, _ *Options) { w.tokens["api"].Paused = "upgrade" }},
		"out of scope":             {skipped, func(_ *world, o *Options) { o.Namespaces = []string{"ml"} }},
		"would be nudged":          {model.OutcomeDryRun, func(_ *world, o *Options) { o.DryRun = true }},
		"etcd is full":             {failed, func(w *world, _ *Options) { w.writeErr = errors.New("etcd is full") }},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				var opts Options
				subject := w.stall("api", time.Hour).Subject
				c.edit(w, &opts)
				w.start(opts)
				synctest.Wait()
				got, err := w.engine.Nudge(t.Context(), subject, "night shift")
				synctest.Wait()
				if err != nil || got != w.actions[0] || got.Outcome != c.outcome || got.Actor != "night shift" || !strings.Contains(got.Reason, want) {
					t.Errorf("got %+v, %v", got, err)
				}
				again, err := w.engine.Nudge(t.Context(), subject, "day shift")
				if err != nil || again.ID == got.ID || again.Outcome == pending || again.Outcome == failed || (len(w.writes) == 1) != (c.outcome == pending) {
					t.Errorf("a second press: %+v, %v, after %d writes", again, err, len(w.writes))
				}
				if _, err := w.engine.Nudge(t.Context(), model.Subject{Cluster: "staging", Controller: model.TokenController}, ""); err == nil {
					t.Error("nudged in another cluster")
				}
				w.stop()
				if _, err := w.engine.Nudge(t.Context(), subject, ""); !errors.Is(err, ErrIdle) {
					t.Errorf("after the stop: %v", err)
				}
			})
		})
	}
}
