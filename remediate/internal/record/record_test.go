package record

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/jwts"
	"tokenwatch/model"
)

func TestAnOutboxKeepsItsOrderOverAFailingStore(t *testing.T) {
	var (
		log    bytes.Buffer
		stored []string
		outbox Outbox
	)
	failAt := "b"
	r := Recorder{Logger: slog.New(slog.NewTextHandler(&log, nil)), Journal: func(_ context.Context, a model.Action, _ ...model.Event) error {
		if a.ID == failAt {
			return errors.New("disk full")
		}
		stored = append(stored, a.ID)
		return nil
	}}
	jwt, _ := jwts.Mint([]byte("key"), "slurm", time.Now(), time.Hour)
	for _, id := range []string{"a", "b", "c"} {
		outbox.Add(With(r.Action(id, model.StepMint, model.Subject{}, ""), model.OutcomeFailed, "refused "+string(jwt)))
	}
	if outbox.Flush(t.Context(), r.Write) || len(stored) != 1 || !strings.Contains(log.String(), "disk full") {
		t.Errorf("stored %q, and logged %s", stored, &log)
	}
	if failAt = ""; !outbox.Flush(t.Context(), r.Write) || !slices.Equal(stored, []string{"a", "b", "c"}) {
		t.Errorf("stored %q", stored)
	}
	if strings.Count(log.String(), "level=WARN msg=action") != 3 || strings.Contains(log.String(), string(jwt)) {
		t.Errorf("logged %s", &log)
	}
}
