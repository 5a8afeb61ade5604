package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/wait"
)

// surveyTimeout bounds each review of a [Survey], for which no repair waits.
const surveyTimeout = 5 * time.Second

// Need is a right, and what is lost without it, as the start of a sentence.
type Need struct {
	Right kube.Right
	Loss  string
}

// Survey tells which of a step's rights are missing. It holds nothing back, as
// a right may be granted for single objects. The zero value is ready.
type Survey struct {
	notes atomic.Pointer[[]string]
}

// Notes has a sentence for each missing right. It never blocks.
func (s *Survey) Notes() []string {
	if notes := s.notes.Load(); notes != nil {
		return *notes
	}
	return nil
}

// Run reviews the needs now and then, until ctx ends, and logs each right that goes missing.
func (s *Survey) Run(ctx context.Context, needs []Need, review func(context.Context, kube.Right) error, log *slog.Logger) {
	defer s.notes.Store(nil)
	for {
		s.take(ctx, needs, review, log)
		if !wait.For(ctx, RecheckRights) {
			return
		}
	}
}

func (s *Survey) take(ctx context.Context, needs []Need, review func(context.Context, kube.Right) error, log *slog.Logger) {
	var notes []string
	for _, need := range needs {
		call, cancel := context.WithTimeout(ctx, surveyTimeout)
		err := review(call, need.Right)
		cancel()
		if errors.As(err, &kube.Denied{}) {
			notes = append(notes, fmt.Sprintf("%s: %v.", need.Loss, err))
		} else if err != nil {
			return // The last answer stands, and the calls themselves tell of a failing API server.
		}
	}
	for _, note := range notes {
		if !slices.Contains(s.Notes(), note) {
			log.Warn("a right is missing", "reason", note)
		}
	}
	s.notes.Store(&notes)
}
