package consumers

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"tokenwatch/internal/wait"
	"tokenwatch/model"
)

// maxNotes bounds what a right that is missing in many namespaces adds to a report.
const maxNotes = 5

// Watcher scans again and again. It is safe for concurrent use.
type Watcher struct {
	opts   Options
	log    *slog.Logger
	latest atomic.Pointer[scan]
}

// NewWatcher returns a Watcher that has not yet looked.
func NewWatcher(opts Options, log *slog.Logger) *Watcher { return &Watcher{opts: opts, log: log} }

// Run scans until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for {
		told := w.Notes()
		s := w.opts.scan(ctx)
		if ctx.Err() != nil {
			return
		}
		w.latest.Store(s)
		for _, note := range w.Notes() {
			if !slices.Contains(told, note) {
				w.log.Warn(note)
			}
		}
		if !wait.For(ctx, s.pause) {
			return
		}
	}
}

// Findings returns those that hold now. Of those that were open, it keeps the
// ones whose namespace has not been read.
func (w *Watcher) Findings(open []model.Finding) []model.Finding {
	s := w.latest.Load()
	if s == nil {
		return open
	}
	findings := slices.Clone(s.findings)
	for _, f := range open {
		if s.unread[""] != nil || s.unread[f.Subject.Namespace] != nil {
			findings = append(findings, f)
		}
	}
	return findings
}

// Notes say what the latest scan could not read.
func (w *Watcher) Notes() []string {
	s := w.latest.Load()
	if s == nil {
		return nil
	}
	var notes []string
	errs := s.errors()
	for _, err := range errs[:min(len(errs), maxNotes)] {
		notes = append(notes, fmt.Sprintf("Stale consumers may go unseen: %v.", err))
	}
	return notes
}
