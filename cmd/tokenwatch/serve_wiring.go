package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"tokenwatch/ingest"
	"tokenwatch/internal/analysis"
	"tokenwatch/internal/kube"
	"tokenwatch/internal/leader"
	"tokenwatch/internal/metrics"
	"tokenwatch/internal/service"
	"tokenwatch/model"
	"tokenwatch/remediate"
	"tokenwatch/web"
)

// servePlan is what the flags ask for, checked before anything is written or bound.
type servePlan struct {
	analysis analysis.Options
	service  service.Options
	// repair has no Config where there is no cluster.
	repair remediate.Options
	// repairer is that of the latest term, or nil. It answers [remediate.ErrIdle] once that is over.
	repairer atomic.Pointer[remediate.Repairer]
	web      web.Options
	// tls is nil for plain HTTP.
	tls *tls.Config
	// metrics has what the notifier shares with them.
	metrics metrics.Options
	// workers run on every replica.
	workers []func(context.Context)
	// duties make the work that only the leader does, afresh for each of its terms.
	duties []func(*service.Service) (duty, error)
	// notifier is nil if there is nobody to tell.
	notifier func() duty
	// elector is nil without --leader-elect.
	elector *leader.Elector
}

func (f *serveFlags) plan(log *slog.Logger) (*servePlan, error) {
	logs, err := f.logs.options()
	if err != nil {
		return nil, err
	}
	logs.ClusterLabel = f.loki.ClusterLabel // for uploaded exports
	p := &servePlan{
		analysis: logs,
		service:  service.Options{Rules: logs.Rules, Cluster: logs.Cluster, Zone: logs.Zone, Year: logs.Year, Logger: log},
		repair:   remediate.Options{Cluster: logs.Cluster, Namespaces: f.namespaces, Actor: f.leader.identity(), Logger: log},
		web:      web.Options{Version: version, Logger: log},
	}
	if err := f.repair.fill(&p.repair); err != nil {
		return nil, err
	}
	if err := f.access.plan(p, f.notify.externalURL, log); err != nil {
		return nil, err
	}
	if p.web.Grafana, err = f.grafana.options(f.loki.specs()); err != nil {
		return nil, err
	}
	if !f.noUploads {
		p.web.Analyze = p.analyzeUpload
	}
	if p.service.Sources, err = f.sources(logs.Rules.Literals(), log); err != nil {
		return nil, err
	}
	if err := f.planCluster(p, log); err != nil {
		return nil, err
	}
	if err := f.beyond.plan(p); err != nil {
		return nil, err
	}
	if err := f.pods.plan(p, log); err != nil {
		return nil, err
	}
	if err := f.proof.fill(&p.repair); err != nil {
		return nil, err
	}
	if err := f.direct.plan(p, f.loki.since, log); err != nil {
		return nil, err
	}
	if err := f.notify.plan(p, log); err != nil {
		return nil, err
	}
	p.service.Annotators = append(p.service.Annotators, p.describe)
	if err := f.planElection(p, log); err != nil {
		return nil, err
	}
	return p, nil
}

// describe says in a report which instance made it.
func (p *servePlan) describe(r *model.Report) {
	r.Instance = &model.Instance{Name: p.repair.Actor, Cluster: p.service.Cluster, Remediate: string(remediate.Off), Leading: true}
	if p.repair.Config != nil {
		r.Instance.Connected, r.Instance.Remediate = true, string(p.repair.Mode)
		r.Instance.Allow = p.repair.Allow
	}
	if repairer := p.repairer.Load(); repairer != nil {
		r.Notes = append(r.Notes, repairer.Notes()...)
	}
}

func (f *serveFlags) sources(literals []string, log *slog.Logger) ([]ingest.Source, error) {
	sources, err := f.loki.sources(literals, log)
	if err != nil {
		return nil, err
	}
	for _, path := range f.follow {
		follower, err := ingest.NewFollower(ingest.FollowOptions{Path: path, Logger: log})
		if err != nil {
			return nil, fmt.Errorf("--follow: %w", err)
		}
		sources = append(sources, follower)
	}
	return sources, nil
}

func (f *serveFlags) planCluster(p *servePlan, log *slog.Logger) error {
	config, err := kube.Config(f.kubeconfig, f.context)
	switch {
	case err == nil:
	case !errors.Is(err, kube.ErrNoCluster):
		return err
	case p.repair.Mode == remediate.On:
		return fmt.Errorf("--remediate on: %w", err)
	case len(p.repair.Allow) > 0:
		return fmt.Errorf("--allow: %w", err)
	case len(f.namespaces) > 0:
		return fmt.Errorf("--namespace: %w", err)
	default:
		return nil
	}
	// Otherwise the logs and the watch would name each Token differently, and never meet.
	if f.loki.namesClusters() && p.service.Cluster == "" {
		return errors.New("the logs name their clusters (--loki-cluster-label, or cluster or cluster-label in --loki), so give --cluster-name to say which of them is the one watched")
	}
	if f.beyond.noTokens {
		p.repair.Config = config
		return nil
	}
	watch, err := kube.NewWatch(kube.WatchOptions{Config: config, Cluster: p.service.Cluster, Namespaces: f.namespaces, Logger: log})
	if err != nil {
		return err
	}
	p.service.Watch, p.repair.Config = watch, config
	p.duties = append(p.duties, func(live *service.Service) (duty, error) {
		opts := p.repair
		opts.Journal, opts.History = live.Journal, live.Latest().Actions
		repairer, err := remediate.New(opts)
		p.repairer.Store(repairer)
		return repairer, err
	})
	return nil
}

// attach connects the repairer, the metrics and the dashboard to the service.
func (p *servePlan) attach(live *service.Service) (service.Hooks, http.Handler, error) {
	p.metrics.Version, p.metrics.StoreError = version, live.StoreError
	collector := metrics.New(live.Latest(), p.metrics)
	hooks := service.Hooks{Observers: []func(*model.Report){collector.Observe}, Workers: p.workers}
	duties, err := p.allDuties(live)
	if err != nil {
		return hooks, nil, err
	}
	hooks.Observers = append(hooks.Observers, duties.Consider)
	hooks.Workers = append(hooks.Workers, duties.Run)
	p.web.Metrics = collector.Handler()
	p.web.Nudge = p.nudge
	p.web.Report = func(_ context.Context, q web.Query) (*model.Report, error) { return live.Report(q.Window, q.Subject) }
	handler, err := web.New(p.web)
	return hooks, handler, err
}
