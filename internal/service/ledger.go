package service

import (
	"log/slog"
	"slices"
	"time"

	"tokenwatch/detectors"
	"tokenwatch/internal/store"
	"tokenwatch/model"
)

const (
	// retryAfter spaces the attempts on a failing store, each of which encodes all that is owed.
	retryAfter = 2 * time.Second
	// maxOwedEvents bounds what a failing store costs in memory. The tracker
	// still knows the events beyond it, and the next compaction stores their effect.
	maxOwedEvents = 100_000
)

// ledger writes to the store. It keeps what has already taken effect in memory
// until a transaction succeeds, and puts that first in each.
type ledger struct {
	store Store
	log   *slog.Logger
	owed  store.Change
	// err is why the latest transaction failed.
	err     error
	retryAt time.Time
}

func (l *ledger) oweBatch(batch store.Batch) {
	l.owed.Batches = append(l.owed.Batches, batch)
	events := 0
	for i, b := range slices.Backward(l.owed.Batches) {
		if events > maxOwedEvents {
			l.owed.Batches = slices.Delete(l.owed.Batches, 0, i+1)
			return
		}
		events += len(b.Events)
	}
}

func (l *ledger) oweRecord(name string, data []byte) {
	if l.owed.Records == nil {
		l.owed.Records = map[string][]byte{}
	}
	l.owed.Records[name] = data
}

func (l *ledger) oweFinding(f model.Finding) { l.owed.Findings = append(l.owed.Findings, f) }

func (l *ledger) oweCompaction(c detectors.Compaction, foldedBefore time.Time) {
	if l.owed.States == nil {
		l.owed.States = map[string][]byte{}
	}
	for _, state := range c.States {
		l.owed.States[state.Key] = state.Data
	}
	l.owed.Findings = append(l.owed.Findings, c.Findings...)
	l.owed.FoldedBefore = foldedBefore
	l.owed.Batches = slices.DeleteFunc(l.owed.Batches, func(b store.Batch) bool { return b.Arrived.Before(foldedBefore) })
}

// retryNow lets the next commit try a failing store at once.
func (l *ledger) retryNow() { l.retryAt = time.Time{} }

// commit stores what is owed and the changes together. If it fails, the changes
// are forgotten.
func (l *ledger) commit(changes ...store.Change) error {
	changes = slices.DeleteFunc(slices.Concat([]store.Change{l.owed}, changes), func(c store.Change) bool { return c.IsZero() })
	if len(changes) == 0 {
		return nil
	}
	if l.err != nil && time.Now().Before(l.retryAt) {
		return l.err
	}
	err := l.store.Commit(changes...)
	switch {
	case err == nil && l.err != nil:
		l.log.Info("the store works again")
	case err != nil && (l.err == nil || l.err.Error() != err.Error()):
		l.log.Error("cannot write to the store; reading logs and repairing wait for it", "error", err.Error())
	}
	l.err, l.retryAt = err, time.Now().Add(retryAfter)
	if err == nil {
		l.owed = store.Change{}
	}
	return err
}
