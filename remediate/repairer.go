package remediate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/engine"
	"tokenwatch/remediate/internal/evict"
)

// Journal stores an action, replacing any of the same ID, together with the
// events. It returns nil only once they are durable, and is called
// concurrently. While it fails, nothing is written to the cluster.
type Journal func(ctx context.Context, action model.Action, events ...model.Event) error

var (
	// ErrRefused is what an error of [Options.Prove] matches if Slurm refused the JWT.
	ErrRefused = engine.ErrRefused
	// ErrIdle is the answer to [Repairer.Nudge] of a Repairer that is off or not running.
	ErrIdle = engine.ErrIdle
)

// Options configures a [Repairer].
type Options struct {
	// Mode defaults to [DryRun].
	Mode Mode
	// Allow lists the steps that may be taken besides nudge.
	Allow []model.Step
	// Evictions configures the steps that restart a pod.
	Evictions Evictions
	// Prove, which may be nil, shows a repaired JWT to its namespace's Slurm. It returns
	// nil if Slurm accepted it, an error matching [ErrRefused] if Slurm refused
	// it, and any other if Slurm could not be asked. It is called concurrently.
	Prove func(ctx context.Context, namespace, user string, jwt []byte) error
	// Config reaches the cluster. [On] needs it; a dry run without it does nothing.
	Config *rest.Config
	// Cluster is that cluster's name in findings. Those of other clusters are ignored.
	Cluster string
	// Namespaces limits repairs. With none, every namespace is in scope.
	Namespaces []string
	// Actor names this instance in its actions. It defaults to "tokenwatch".
	Actor string
	// Journal is required unless Mode is [Off].
	Journal Journal
	// History is what earlier runs recorded. Its pending actions are resolved,
	// its skips and dry runs are not recorded again, and its failures still hold repairs back.
	History []model.Action
	// Logger gets one line for each action. It may be nil.
	Logger *slog.Logger
}

// Repairer keeps the JWTs of one cluster's Tokens valid.
type Repairer struct {
	engine  *engine.Engine // nil if there is nothing to do
	evictor *evict.Evictor // nil unless a step that evicts is allowed
}

// New returns a Repairer. It does not contact the cluster.
func New(opts Options) (*Repairer, error) {
	mode, err := ParseMode(string(cmp.Or(opts.Mode, DryRun)))
	switch {
	case err != nil:
		return nil, err
	case mode == Off, mode == DryRun && opts.Config == nil:
		return &Repairer{}, nil
	case opts.Journal == nil:
		return nil, errors.New("cannot repair without a journal")
	}
	for _, step := range opts.Allow {
		if _, err := ParseStep(string(step)); err != nil {
			return nil, err
		}
	}
	client, err := kube.NewClient(opts.Config)
	if err != nil {
		return nil, fmt.Errorf("cannot repair: %w", err)
	}
	evictor, err := newEvictor(opts, mode)
	if err != nil {
		return nil, err
	}
	return &Repairer{evictor: evictor, engine: engine.New(engine.Options{
		Client:     client,
		Cluster:    opts.Cluster,
		Namespaces: opts.Namespaces,
		DryRun:     mode == DryRun,
		Allow:      slices.Clone(opts.Allow),
		Prove:      opts.Prove,
		Actor:      cmp.Or(opts.Actor, "tokenwatch"),
		Journal:    opts.Journal,
		History:    opts.History,
		Logger:     cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	})}, nil
}

// Consider hands over the newest report, which must not change afterwards. It never blocks.
func (r *Repairer) Consider(report *model.Report) {
	if r.engine != nil {
		r.engine.Consider(report)
	}
	if r.evictor != nil {
		r.evictor.Consider(report)
	}
}

// Notes returns, as sentences, what keeps repairs from working: missing rights,
// and the stop on nudges. It never blocks.
func (r *Repairer) Notes() []string {
	if r.engine == nil {
		return nil
	}
	notes := r.engine.Notes()
	if r.evictor != nil {
		notes = append(notes, r.evictor.Notes()...)
	}
	return notes
}

// Swept reports whether mint, if it is allowed, has dealt once with the Secret of
// each Token in the report. Damage there has no finding to wait on. It never blocks.
func (r *Repairer) Swept() bool { return r.engine == nil || r.engine.Swept() }

// Nudge nudges a Token on behalf of a person, under the same guards and dry run,
// and returns the recorded action: pending, dry-run, failed, or skipped with its
// reason. It needs [Repairer.Run] to be running, or else returns [ErrIdle].
func (r *Repairer) Nudge(ctx context.Context, subject model.Subject, actor string) (model.Action, error) {
	if r.engine == nil {
		return model.Action{}, ErrIdle
	}
	return r.engine.Nudge(ctx, subject, actor)
}

// Run repairs until ctx ends, and returns once nothing is in flight. Call it once.
func (r *Repairer) Run(ctx context.Context) {
	if r.engine == nil {
		<-ctx.Done()
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	if r.evictor != nil {
		running.Go(func() { r.evictor.Run(ctx) })
	}
	r.engine.Run(ctx)
}
