package notify

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
)

func TestEventsGoOnOurOwnTokensOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written []string
		tries := 0
		n := lead(t, &Events{Cluster: "east", Namespaces: []string{"slurm"}, Write: func(_ context.Context, e kube.Event) error {
			switch tries++; {
			case e.Token == "gone":
				return kube.ErrGone
			case tries%2 == 1:
				return errors.New("etcd timed out")
			}
			written = append(written, e.Token+" "+e.Reason)
			return nil
		}})
		r := stalled("api", "gone", "west", "other")
		r.Objects[2].Cluster, r.Findings[2].Subject.Cluster = "west", "west"
		r.Objects[3].Namespace, r.Findings[3].Subject.Namespace = "other", "other"
		api := r.Objects[0].Subject
		r.Actions = []model.Action{{ID: "old", Subject: api, Outcome: model.OutcomeFailed}, {ID: "new", Subject: api, Outcome: model.OutcomePending}}
		n.show(r, time.Minute)
		repaired := stalled()
		repaired.Actions = []model.Action{r.Actions[0], {ID: "new", Subject: api, Outcome: model.OutcomeVerified}}
		n.show(repaired, 10*time.Minute)
		failed := stalled()
		failed.Actions = []model.Action{{ID: "newer", Subject: api, Outcome: model.OutcomeFailed}}
		n.show(failed, time.Minute)
		n.stop()
		if diff := cmp.Diff([]string{"api TokenAtRisk", "api Resolved", "api Repaired", "api RepairFailed"}, written); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAMissingRightIsReportedOnceAndTriedRarely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		tries := 0
		n := lead(t, &Events{Cluster: "east", Logger: slog.New(slog.NewTextHandler(&log, nil)), Write: func(context.Context, kube.Event) error {
			tries++
			return kube.ErrEventRefused
		}})
		n.show(stalled(many(50)...), 2*time.Minute)
		n.show(stalled(), time.Minute)
		n.stop()
		if lines := strings.Count(log.String()+n.log.String(), "\n"); lines != 1 || tries != 2 || n.failures != 100 {
			t.Errorf("%d lines, %d tries and %d failures; want 1, 2 and 100", lines, tries, n.failures)
		}
	})
}
