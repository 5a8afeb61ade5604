package service

import (
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/store"
	"tokenwatch/model"
)

func TestFullDiskHoldsLogsBackAndLeavesTheClusterWitnessWorking(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.store.full.Store(true)
		r.cluster.list("watched")
		r.log.reconcile("logged", time.Now(), 0)
		pass(30 * time.Minute)
		r.expectStalls("watched!")
		if report := r.Latest(); !hasNote(report, "no space left") || !strings.Contains(report.Sources[0].Error, "no space left") || r.StoreError() == nil {
			t.Errorf("the failure is not shown: %q, %+v", report.Notes, report.Sources)
		}
		if r.Journal(t.Context(), model.Action{ID: "unrecorded"}) == nil {
			t.Error("an action was said to be stored")
		}
		r.expectLoggedOnce("no space left")

		r.store.full.Store(false)
		pass(10 * time.Second)
		r.expectLoggedOnce("the store works again")
		r.crash()
		pass(time.Second)
		r.expectStalls("logged! watched!")
		if report := r.Latest(); len(report.Notes)+len(report.Actions) != 0 || report.Sources[0].Lines != 2 {
			t.Errorf("left over: %q, %+v, %+v", report.Notes, report.Actions, report.Sources)
		}
	})
}

func TestFailedCompactionIsStoredWithTheNext(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.log.episode("api")
		r.store.full.Store(true)
		pass(20 * time.Minute)
		r.expectStalls("api")
		r.store.full.Store(false)
		pass(10 * time.Second)
		if n := r.storedBatches(); n != 0 {
			t.Errorf("%d batches are left", n)
		}
		r.crash()
		r.expectStalls("api")
	})
}

func TestOwedEventsAreBounded(t *testing.T) {
	var l ledger
	events := make([]model.Event, maxOwedEvents/10)
	for i := range 30 {
		l.oweBatch(store.Batch{Arrived: time.Unix(int64(i), 0), Events: events})
	}
	if n := len(l.owed.Batches); n != 11 || l.owed.Batches[n-1].Arrived.Unix() != 29 {
		t.Errorf("%d batches are owed, want the latest 11", n)
	}
}
