// Package engine carries each stalled Token through read, guard, record, write
// and verify. One goroutine owns the schedule, and lends a Token's task to a
// worker for one turn at a time, so tasks need no locks.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/slinky"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

const (
	workers     = 32
	callTimeout = 5 * time.Second
	tick        = 250 * time.Millisecond
	// keepIdle is how long a task outlives its finding, which a late line may bring back.
	keepIdle = 10 * time.Minute
)

// Client is what the engine needs of a cluster; see [kube.Client].
type Client interface {
	Token(ctx context.Context, namespace, name string) (slinky.Token, error)
	SetCondition(ctx context.Context, token slinky.Token, condition kube.Condition) error
}

// Options are those of package remediate, with the defaults applied.
type Options struct {
	Client     Client
	Cluster    string
	Namespaces []string
	DryRun     bool
	Actor      string
	Journal    func(context.Context, model.Action, ...model.Event) error
	History    []model.Action
	Logger     *slog.Logger
}

// Engine schedules the repairs of one cluster.
type Engine struct {
	opts                    Options
	beforeRead, beforeWrite guard.Chain
	step                    step

	report atomic.Pointer[model.Report] // the newest, until Run takes it
	wake   chan struct{}
	view   atomic.Pointer[view]
	tasks  map[model.Subject]*task
}

// New returns an engine that carries on from opts.History.
func New(opts Options) *Engine {
	e := &Engine{
		opts:       opts,
		beforeRead: guard.BeforeRead(opts.Namespaces), beforeWrite: guard.BeforeWrite(),
		step:  nudge{opts.Client},
		wake:  make(chan struct{}, 1),
		tasks: map[model.Subject]*task{},
	}
	e.view.Store(&view{})
	for _, action := range opts.History {
		if action.Subject.Cluster == opts.Cluster {
			e.task(action.Subject).restore(action)
		}
	}
	e.opts.History = nil
	return e
}

// Consider replaces the report to act on. It never blocks.
func (e *Engine) Consider(report *model.Report) {
	e.report.Store(report)
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, and waits for its workers.
func (e *Engine) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	slots := make(chan struct{}, workers)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		for _, t := range e.due(time.Now()) {
			t.lent.Store(true)
			group.Go(func() {
				defer t.lent.Store(false)
				slots <- struct{}{}
				defer func() { <-slots }()
				if ctx.Err() == nil {
					// The wait for a slot may have been long, so look again.
					t.turn(ctx, (*e.view.Load())[t.subject])
				}
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-e.wake:
		case <-ticker.C:
		}
	}
}

// due takes in the newest report, and returns the tasks that need a turn.
func (e *Engine) due(now time.Time) []*task {
	if report := e.report.Swap(nil); report != nil {
		v := newView(report, e.opts.Cluster)
		e.view.Store(&v)
		for subject, n := range v {
			if n.stall != nil {
				e.task(subject)
			}
		}
	}
	v := *e.view.Load()
	var due []*task
	for subject, t := range e.tasks {
		switch n := v[subject]; {
		case t.lent.Load():
		case n.stall != nil || t.unfinished():
			t.active = now
			if t.ready(n, now) {
				due = append(due, t)
			}
		case now.Sub(t.active) > keepIdle:
			delete(e.tasks, subject)
		}
	}
	return due
}

func (e *Engine) task(subject model.Subject) *task {
	t := e.tasks[subject]
	if t == nil {
		t = &task{engine: e, subject: subject, active: time.Now(), recorded: map[string]bool{}}
		e.tasks[subject] = t
	}
	return t
}
