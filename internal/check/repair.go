package check

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tokenwatch/internal/text"
	"tokenwatch/internal/wait"
	"tokenwatch/model"
	"tokenwatch/remediate"
)

const (
	// reread is how often the Tokens are listed while repairs are under way.
	reread = time.Second
	// dryRunWait bounds a dry run, which only reads.
	dryRunWait = 10 * time.Second
)

// journal keeps a run's actions in memory.
type journal struct {
	mu      sync.Mutex
	actions []model.Action
	events  []model.Event
	changed chan struct{}
}

func (j *journal) record(_ context.Context, action model.Action, events ...model.Event) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.actions = append(slices.DeleteFunc(j.actions, func(a model.Action) bool { return a.ID == action.ID }), action)
	j.events = append(j.events, events...)
	select {
	case j.changed <- struct{}{}:
	default:
	}
	return nil
}

func (j *journal) all() []model.Action {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.actions)
}

// takeEvents returns those recorded since the last call.
func (j *journal) takeEvents() (events []model.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	events, j.events = j.events, nil
	return events
}

// repair gives each finding that is open now one climb of the ladder, and with
// mint each Secret one look, and returns the actions.
// Later stalls are left alone, so that the run ends.
func (c *checker) repair(ctx context.Context) ([]model.Action, error) {
	if c.clock.skew() != 0 && len(c.Repair.Allow) > 0 {
		c.Repair.Allow = nil
		c.notes = append(c.notes, "--allow was ignored: the steps beyond nudge rely on this machine's clock.")
	}
	report, waiting := c.evaluate(), map[string]bool{}
	evicting := slices.Contains(c.Repair.Allow, model.StepRestartConsumer)
	for _, f := range report.Findings {
		if f.Ongoing && (f.Kind == model.KindStalledRefresh || f.Kind == model.KindStaleConsumer && evicting) {
			waiting[f.ID] = true
		}
	}
	minting := slices.Contains(c.Repair.Allow, model.StepMint) && len(c.listing.Tokens) > 0
	if len(waiting) == 0 && !minting || c.Repair.Mode == remediate.Off {
		return nil, nil
	}
	j := &journal{changed: make(chan struct{}, 1)}
	c.Repair.Journal = j.record
	repairer, err := remediate.New(c.Repair)
	if err != nil {
		return nil, err
	}
	writing, patience := c.Repair.Mode == remediate.On, dryRunWait
	if writing {
		if patience = c.Wait; c.Progress != nil && len(waiting) > 0 {
			c.Progress("Starting " + text.Count(len(waiting), "repair") + ", and waiting for up to " + text.Duration(patience) + ".")
		}
	}
	running, stop := context.WithTimeout(ctx, patience)
	var worker sync.WaitGroup
	worker.Go(func() { repairer.Run(running) })
	ticker := time.NewTicker(reread)
	defer ticker.Stop()
	for (len(waiting) > 0 || !repairer.Swept()) && running.Err() == nil {
		report.Actions = j.all() // a later step looks for the failure of an earlier one
		repairer.Consider(only(report, waiting))
		select {
		case <-running.Done():
		case <-j.changed:
		case <-ticker.C:
			// A failure here matters only if the last reading fails too.
			if writing && c.catchUp(running, j) == nil {
				report = c.evaluate()
			}
		}
		c.strike(waiting, report, j.all())
	}
	c.notes = append(c.notes, repairer.Notes()...)
	stop()
	worker.Wait()

	if !repairer.Swept() {
		c.notes = append(c.notes, "The wait ended before every Token's Secret was read, so a damaged one may be unseen.")
	}
	if len(waiting) > 0 {
		c.notes = append(c.notes, "The wait ended with "+text.Count(len(waiting), "repair")+" unsettled. Check again, or raise --wait.")
	}
	if writing {
		wait.For(ctx, reread) // a woken operator may take two reconciles to bring the status up to date
		if err := c.catchUp(ctx, j); err != nil {
			c.notes = append(c.notes, "The states may be from before the repairs, as reading them again failed: "+err.Error()+".")
		}
	}
	actions := j.all()
	slices.SortStableFunc(actions, func(a, b model.Action) int {
		return cmp.Or(a.Time.Compare(b.Time.Time), cmp.Compare(a.Subject.String(), b.Subject.String()))
	})
	return actions, nil
}

// catchUp tells the tracker what was done, and then what the cluster shows.
func (c *checker) catchUp(ctx context.Context, j *journal) error {
	events := j.takeEvents()
	for i := range events {
		events[i].Time = events[i].Time.Add(c.clock.skew())
	}
	c.tracker.Add(events, c.clock.now())
	if slices.Contains(c.Repair.Allow, model.StepRestartConsumer) {
		c.findConsumers(ctx)
	}
	return c.read(ctx)
}

// strike removes from waiting the findings for which no further action is to come.
func (c *checker) strike(waiting map[string]bool, report *model.Report, actions []model.Action) {
	open, pending := map[string]bool{}, map[string]bool{}
	for _, f := range report.Findings {
		open[f.ID] = f.Ongoing
	}
	for _, a := range actions {
		switch {
		case a.Outcome == model.OutcomePending:
			pending[a.Finding] = true
		case a.Outcome == model.OutcomeFailed && a.Step == model.StepNudge && slices.ContainsFunc(c.Repair.Allow, followsNudge):
		default:
			open[a.Finding] = false
		}
	}
	maps.DeleteFunc(waiting, func(id string, _ bool) bool { return !open[id] && !pending[id] })
}

func followsNudge(step model.Step) bool {
	return step == model.StepMint || step == model.StepRestartOperator
}

// only returns r without those findings about Tokens that are not waiting.
func only(r *model.Report, waiting map[string]bool) *model.Report {
	out := *r
	out.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f model.Finding) bool {
		return f.Subject.Controller == model.TokenController && f.Subject.Name != "" && !waiting[f.ID]
	})
	return &out
}
