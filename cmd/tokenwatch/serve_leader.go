package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/pflag"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/leader"
	"tokenwatch/internal/service"
	"tokenwatch/model"
)

const defaultLease = "tokenwatch"

// leaderFlags say whether and where replicas elect a leader.
type leaderFlags struct {
	elect           bool
	namespace, name string
}

func (f *leaderFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.elect, "leader-elect", false, "repair and notify only while holding a Lease, so that several replicas can run")
	flags.StringVar(&f.namespace, "leader-elect-namespace", "", "`namespace` of the Lease (default: the kubeconfig context's, else the pod's, else default)")
	flags.StringVar(&f.name, "leader-elect-name", defaultLease, "`name` of the Lease")
}

func (f *leaderFlags) check(push bool) error {
	switch {
	case f.elect && push:
		return errors.New("--leader-elect cannot go with --push: pushes split between replicas would invent stalls; run one replica, or read from Loki or with --pod-logs")
	case !f.elect && f.namespace != "":
		return errors.New("--leader-elect-namespace needs --leader-elect")
	case !f.elect && f.name != defaultLease:
		return errors.New("--leader-elect-name needs --leader-elect")
	}
	return nil
}

// planElection comes after the cluster is planned, and after the annotator that makes the report's Instance.
func (f *serveFlags) planElection(p *servePlan, log *slog.Logger) error {
	if !f.leader.elect {
		return nil
	}
	if p.repair.Config == nil {
		return fmt.Errorf("--leader-elect: %w", kube.ErrNoCluster)
	}
	lease, err := kube.NewLease(p.repair.Config, cmp.Or(f.leader.namespace, kube.HomeNamespace(f.kubeconfig, f.context)), f.leader.name)
	if err != nil {
		return fmt.Errorf("--leader-elect: %w", err)
	}
	p.elector = leader.New(lease, p.repair.Actor, log.With("lease", lease.String()))
	p.service.Annotators = append(p.service.Annotators, func(r *model.Report) { describeElection(r, p.elector.Status()) })
	return nil
}

// identity names this process. Two on one host must not take each other's Lease for their own.
func (f *leaderFlags) identity() string {
	if !f.elect {
		return actor()
	}
	return actor() + "_" + strings.ToLower(rand.Text()[:8])
}

func describeElection(r *model.Report, status leader.Status) {
	r.Instance.Leading, r.Instance.StandingIn, r.Instance.Leader = status.Leading, status.StandingIn, status.Leader
	switch {
	case status.Leading:
	case status.Leader != "":
		r.Notes = append(r.Notes, fmt.Sprintf("This is the history of %s, a follower. The leader, %s, repairs and notifies, and lists its own actions.", r.Instance.Name, status.Leader))
	case status.StandingIn:
		r.Notes = append(r.Notes, fmt.Sprintf("This is the history of %s, a follower. No leader is known, so it may be that nobody repairs. This replica notifies meanwhile, as others may.", r.Instance.Name))
	default:
		r.Notes = append(r.Notes, fmt.Sprintf("This is the history of %s, a follower. No leader is known, so it may be that nobody repairs or notifies.", r.Instance.Name))
	}
	if status.Err != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("The election is failing: %v.", status.Err))
	}
}

// allDuties returns the plan's duties as one: run throughout, or in each term as leader.
func (p *servePlan) allDuties(live *service.Service) (duty, error) {
	start := func() (crew, error) {
		var c crew
		for _, newDuty := range p.duties {
			d, err := newDuty(live)
			if err != nil {
				return nil, err
			}
			c = append(c, d)
		}
		return c, nil
	}
	// A follower makes them once too, so that a mistake shows at the start and not at a failover.
	first, err := start()
	switch {
	case err != nil:
		return nil, err
	case p.elector == nil && p.notifier == nil:
		return first, nil
	case p.elector == nil:
		return append(first, p.notifier()), nil
	case p.notifier == nil:
		return &office{elect: p.elector.Run, start: start}, nil
	}
	return crew{&office{elect: p.elector.Run, start: start}, p.voice()}, nil
}

// voice notifies while this replica leads or stands in.
func (p *servePlan) voice() duty {
	return &office{
		start: func() (crew, error) { return crew{p.notifier()}, nil },
		elect: func(ctx context.Context, notify func(context.Context) error) {
			p.elector.Speak(ctx, func(ctx context.Context) { _ = notify(ctx) }) // Only start could fail.
		},
	}
}

// crew is several duties that start and stop together.
type crew []duty

func (c crew) Consider(r *model.Report) {
	for _, d := range c {
		d.Consider(r)
	}
}

func (c crew) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, d := range c {
		running.Go(func() { d.Run(ctx) })
	}
	<-ctx.Done() // a leader with nothing to do still leads
	running.Wait()
}

// office runs a new crew for each term.
type office struct {
	elect   func(context.Context, func(context.Context) error)
	start   func() (crew, error)
	current atomic.Pointer[crew] // nil between terms
}

func (o *office) Consider(r *model.Report) {
	if c := o.current.Load(); c != nil {
		c.Consider(r)
	}
}

func (o *office) Run(ctx context.Context) {
	o.elect(ctx, func(ctx context.Context) error {
		c, err := o.start()
		if err != nil {
			return err
		}
		o.current.Store(&c)
		defer o.current.Store(nil)
		c.Run(ctx)
		return nil
	})
}
