package evict

import (
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
)

const ignored = model.CauseUnanswered

// always gives one call a lasting fault.
func always(call string, f fault) func(string) fault {
	return func(name string) fault { return map[string]fault{call: f}[name] }
}

type skipCase struct {
	arrange func(*world)
	reason  string
}

// expectSkips requires that each case evicts nothing, and says why once, also over a restart.
func expectSkips(t *testing.T, common func(*world), cases map[string]skipCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				common(w)
				c.arrange(w)
				for range 2 {
					w.start()
					w.pass(25 * time.Second)
				}
				w.expectEvicted("")
				if a := w.expect(model.OutcomeSkipped, c.reason); w.writes[a.ID] != 1 {
					t.Errorf("the skip was recorded %d times", w.writes[a.ID])
				}
			})
		})
	}
}

func TestAConsumerIsLeftAloneWithAReason(t *testing.T) {
	sibling := func(w *world) *kube.Pod { return w.create("web", time.Now().Add(-time.Minute)) }
	expectSkips(t, func(w *world) { w.deploy("web", 1) }, map[string]skipCase{
		"no annotation":       {func(w *world) { w.pods[0].Restartable = false }, "is not annotated"},
		"no controller":       {func(w *world) { w.pods[0].Workload = "" }, "No controller owns"},
		"paused":              {func(w *world) { w.token.Paused = "audit" }, "audit"},
		"no refresh":          {func(w *world) { w.token.Refresh = false }, "refresh: false"},
		"Token being deleted": {func(w *world) { w.token.Deleting = true }, "being deleted"},
		"Token stalled":       {func(w *world) { w.hang("", 0) }, "not known to be fresh"},
		"out of scope":        {func(w *world) { w.opts.Namespaces = []string{"other"} }, "out of scope"},
		"young":               {func(w *world) { w.opts.Cooldown = 2 * time.Hour }, "younger than the cooldown"},
		"sibling not ready":   {func(w *world) { sibling(w) }, "is not ready"},
		"sibling terminating": {func(w *world) { sibling(w).Deleting = true }, "still terminating"},
		"sibling missing":     {func(w *world) { w.replicas["web"], w.seesOwners = 2, true }, "only 1 of its 2"},
		"no right":            {func(w *world) { w.denied = true }, "resources: [pods/eviction], verbs: [create]"},
		"pods unread":         {func(w *world) { w.fault = always("pods", fails) }, "The pods could not be read"},
	})
}

func TestTheOperatorIsLeftAloneWithAReason(t *testing.T) {
	also := func(f model.Finding) func(*world) {
		f.ID, f.Ongoing = "other", true
		return func(w *world) { w.findings = append(w.findings, f) }
	}
	expectSkips(t, func(w *world) { w.deploy("operator", 1); w.hang(ignored, 2) }, map[string]skipCase{
		"replaced key": {also(model.Finding{Kind: model.KindErrorLoop, Cause: model.CauseKeyReplaced}), "key-replaced"},
		"junk Secret":  {also(model.Finding{Kind: model.KindErrorLoop, Cause: model.CauseSecretJunk}), "secret-junk"},
		"terminal error": {also(model.Finding{
			Kind: model.KindStalledRefresh, Cause: model.CauseTerminal, Subject: model.Subject{Controller: model.TokenController},
		}), "does not cure: terminal"},
		"API server":        {also(model.Finding{Kind: model.KindAPIServerDegraded}), "time-outs"},
		"crashed":           {func(w *world) { w.pods[0].Running = nil }, "down rather than hung"},
		"no pod":            {func(w *world) { w.pods = nil }, "--operator-namespace"},
		"no controller":     {func(w *world) { w.pods[0].Workload = "" }, "No controller owns"},
		"two and no leader": {func(w *world) { w.deploy("operator", 1) }, "None of the operator's pods holds"},
		"paused":            {func(w *world) { w.token.Paused = "audit" }, "audit"},
		"young":             {func(w *world) { w.pods[0].Created = time.Now() }, "younger than the cooldown"},
		"just restarted":    {func(w *world) { w.pods[0].Running[0].Started = time.Now().Add(time.Second) }, "is sure to lead only from"},
		"waiting for its old Lease": {func(w *world) {
			w.pods[0].Running[0].Started = time.Now().Add(-5 * time.Second)
			w.lease = kube.LeaseRecord{Holder: "operator-1_x", Acquired: time.Now().Add(-time.Hour), Duration: 15 * time.Second}
		}, "is sure to lead only from"},
		"two of one host name": {func(w *world) {
			w.deploy("operator", 1)
			w.pods[0].Hostname, w.pods[1].Hostname, w.lease.Holder = "slurm-operator", "slurm-operator", "slurm-operator_x"
		}, "share the host name"},
		"just elected": {func(w *world) {
			w.lease = kube.LeaseRecord{Holder: "operator-1_x", Acquired: time.Now().Add(time.Second)}
		}, "is sure to lead only from"},
		"another's Lease": {func(w *world) {
			w.lease = kube.LeaseRecord{Holder: "elsewhere_x", Renewed: time.Now(), Duration: time.Hour}
		}, "None of the operator's pods holds"},
	})
}

func TestNothingShortOfIgnoredNudgesSuggestsAHang(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"one nudge":      func(w *world) { w.hang(ignored, 1) },
		"failed writes":  func(w *world) { w.hang("", 5) },
		"issuedAt moved": func(w *world) { w.hang(ignored, 5); w.token.IssuedAt = time.Now().Add(time.Second) },
		"not allowed":    func(w *world) { w.hang(ignored, 5); w.opts.Allow = w.opts.Allow[:1] },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.deploy("operator", 1)
				arrange(w)
				w.start()
				w.pass(10 * time.Minute)
				w.expectEvicted("")
			})
		})
	}
}

func TestTheLeaderIsRestartedAndVerifiedByIssuedAt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("operator", 2)
		w.hang(ignored, 2)
		w.lease.Holder = "operator-2_5f0c"
		w.start()
		w.pass(2 * time.Minute)
		w.expect(model.OutcomePending, "has ignored 2 nudges")
		w.hung = false
		w.pass(5 * time.Second)
		w.expect(model.OutcomeVerified, "status.issuedAt moved")
		w.expectEvicted("operator-2")
	})
}

func TestALeaderIsKnownByTheHostNameThatSlinkysChartSets(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("operator", 1)
		w.hang(ignored, 2)
		w.pods[0].Hostname = "slurm-operator"
		w.lease = kube.LeaseRecord{Holder: "slurm-operator_5f0c", Renewed: time.Now(), Duration: time.Hour, Acquired: time.Now().Add(-time.Minute)}
		w.start()
		w.pass(time.Minute)
		w.expectEvicted("operator-1")
	})
}

func TestAnotherControllersTerminalErrorDoesNotExcuseAHang(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("operator", 1)
		w.hang(ignored, 2)
		w.findings = append(w.findings, model.Finding{
			ID: "other", Kind: model.KindStalledRefresh, Cause: model.CauseTerminal, Subject: model.Subject{Controller: "kustomization"}, Ongoing: true,
		})
		w.start()
		w.pass(time.Minute)
		w.expectEvicted("operator-1")
	})
}

func TestARestartThatDidNotHelpIsNotRepeated(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("operator", 1)
		for range 4 {
			w.hang(ignored, 2)
			w.start()
			w.pass(10 * time.Minute)
		}
		w.expect(model.OutcomeFailed, "did not move")
		w.expect(model.OutcomeSkipped, "not restarted again")
		w.expectEvicted("operator-1")
	})
}

func TestAReplacementThatNeverComesHoldsItsWorkloadAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("web", 2)
		w.deploy("api", 1)
		w.createLag = 24 * time.Hour
		for range 3 {
			w.start()
			w.pass(10 * time.Minute)
		}
		w.expectEvicted("api-3 web-1")
		w.expect(model.OutcomeSkipped, "waits its turn")
	})
}

func TestAWorkloadThatItsJWTMadeUnreadyIsRestartedInTurn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("web", 2)
		w.pods[0].Ready, w.pods[1].Ready = false, false
		w.start()
		w.pass(90 * time.Second)
		w.expectEvicted("web-1 web-2")
	})
}

func TestABudgetsRefusalIsOneActionUntilItYields(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("web", 1)
		w.fault = always("evict", refused)
		w.start()
		w.pass(time.Hour)
		if a := w.expect(model.OutcomeSkipped, "refuses the eviction"); len(w.actions) != 1 || w.writes[a.ID] > 2*20 {
			t.Errorf("%d actions, and %d records of the refused one", len(w.actions), w.writes[a.ID])
		}
		w.fault = always("", works)
		w.pass(maxRetry + time.Minute)
		w.expect(model.OutcomeVerified, "web-2 is ready")
	})
}

func TestAFailedRequestIsJudgedByThePods(t *testing.T) {
	for fault, want := range map[fault]model.Outcome{landsButFails: model.OutcomeVerified, fails: model.OutcomeFailed} {
		inWorld(t, func(w *world) {
			w.deploy("web", 1)
			w.fault, w.createLag, w.readyLag = always("evict", fault), 0, 0
			w.start()
			w.pass(30 * time.Second)
			w.expect(want, "")
		})
	}
}

func TestADryRunEvictsAndReviewsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.deploy("web", 1)
		w.opts.DryRun, w.denied = true, true
		w.start()
		w.pass(time.Hour)
		w.expectEvicted("")
		w.expect(model.OutcomeDryRun, "would be evicted")
		if w.reviews != 0 {
			t.Errorf("it asked for %d access reviews", w.reviews)
		}
	})
}

func TestNotesNameMissingRights(t *testing.T) {
	inWorld(t, func(w *world) {
		w.denied = true
		w.start()
		w.pass(time.Second)
		if notes := w.evictor.Notes(); len(notes) != 2 || !strings.Contains(notes[0], "restart-operator is off in namespace slinky: not allowed to create pods/eviction") {
			t.Errorf("the notes are %q", notes)
		}
	})
}
