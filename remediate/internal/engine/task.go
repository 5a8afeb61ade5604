package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/slinky"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

const (
	// retrySoon follows trouble that says nothing about the repair, such as a failed read.
	retrySoon = time.Second
	// maxRereads bounds the conflicts that one turn sits through.
	maxRereads = 3
	maxBackoff = 5 * time.Minute
	// maxRecheck is the longest that a skipped Token goes without another look.
	maxRecheck = time.Minute
)

// task is the repair of one Token.
type task struct {
	engine  *Engine
	subject model.Subject
	lent    atomic.Bool // a worker has it, and the scheduler keeps off
	active  time.Time   // when it last had anything to do

	seen gist      // the news at the last turn
	next time.Time // when to take a turn if there is no other news

	intent   *model.Action   // recorded, but not yet written
	attempts []attempt       // written, but not yet verified
	outbox   []model.Action  // decided, but not yet recorded
	recorded map[string]bool // the ids of skips and dry runs

	stall stall
}

// stall is what is remembered of one finding. A new finding starts afresh,
// since it is normal for a Token to stall again and again.
type stall struct {
	finding  string
	failures int
	misreads int
	repaired bool
	hold     time.Time // no write before this
}

func (t *task) unfinished() bool {
	return t.intent != nil || len(t.attempts) > 0 || len(t.outbox) > 0
}

func (t *task) ready(n news, now time.Time) bool {
	return n.gist() != t.seen || !now.Before(t.next)
}

// lookAgain asks for another turn within d.
func (t *task) lookAgain(d time.Duration) {
	if at := time.Now().Add(d); at.Before(t.next) {
		t.next = at
	}
}

// turn does all that can be done now.
func (t *task) turn(ctx context.Context, n news) {
	t.seen, t.next = n.gist(), time.Now().Add(maxRecheck)
	defer t.flush(ctx)

	if n.stall != nil && n.stall.ID != t.stall.finding {
		if t.stall.finding != "" {
			clear(t.recorded)
		}
		t.stall = stall{finding: n.stall.ID}
	}
	if t.intent != nil && t.intent.Finding != t.seen.finding {
		t.closeIntent(model.OutcomeSkipped, "The stall ended before anything was written.")
	}
	t.verify(ctx, n)
	switch {
	case n.stall == nil, t.awaits(n.stall.ID):
	case t.engine.opts.DryRun && t.recorded[onceID(n.stall.ID, dryRun)]:
	case time.Now().Before(t.stall.hold):
		t.lookAgain(time.Until(t.stall.hold))
	default:
		for range maxRereads {
			if conflict := t.repair(ctx, n.stall); !conflict {
				return
			}
		}
		t.lookAgain(retrySoon)
	}
}

// repair reads, decides and writes. A conflict means that it should be called again.
func (t *task) repair(ctx context.Context, f *model.Finding) (conflict bool) {
	live, ok := t.admit(ctx, f)
	if !ok {
		return false
	}
	if t.engine.opts.DryRun {
		t.recordOnce(f, dryRun, model.OutcomeDryRun, "The live Token confirms the stall. With --remediate on, it would be nudged.")
		return false
	}
	if !t.declare(ctx, f) {
		t.lookAgain(retrySoon)
		return false
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch err := t.engine.step.apply(callCtx, live, *t.intent); {
	case err == nil:
		t.await(*t.intent, &live.Token)
		t.intent = nil
	case errors.Is(err, kube.ErrChanged), errors.Is(err, kube.ErrGone):
		return true
	case ctx.Err() != nil:
		// The write may have landed. It stays pending, for the next run to resolve.
	default:
		t.closeIntent(model.OutcomeFailed, "The write failed: "+err.Error()+".")
		t.backOff()
	}
	return false
}

// admit reads the live Token and runs the guards. If it says no, it has recorded why.
func (t *task) admit(ctx context.Context, f *model.Finding) (slinky.Token, bool) {
	if objection := t.engine.beforeRead.Check(guard.Case{Finding: f, Now: time.Now()}); objection != nil {
		t.skip(f, objection.Guard, objection.Reason)
		return slinky.Token{}, false
	}
	live, err := t.read(ctx)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, kube.ErrGone):
		t.skip(f, "gone", "The cluster has no such Token.")
	case errors.Is(err, kube.ErrUnreadable):
		t.skip(f, "unreadable", "Nothing was written, because "+err.Error()+".")
	case err != nil:
		t.skip(f, "unread", "The live Token could not be read, so nothing is written until it can: "+err.Error()+".")
		t.lookAgain(retrySoon << min(t.stall.misreads, 2))
		t.stall.misreads++
	default:
		objection := t.engine.beforeWrite.Check(guard.Case{Finding: f, Live: live.Token, Now: time.Now()})
		if objection == nil {
			return live, true
		}
		// A report that lags behind our own repair is not worth a record.
		if lagging := t.stall.repaired && objection.Guard == guard.Disagrees; !lagging || t.intent != nil {
			t.skip(f, objection.Guard, objection.Reason)
		}
		t.lookAgain(max(live.Lifetime/10, retrySoon))
	}
	return live, false
}

func (t *task) read(ctx context.Context) (slinky.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return t.engine.opts.Client.Token(ctx, t.subject.Namespace, t.subject.Name)
}

// backOff holds the next write for 1 s, doubling with each failure in a row.
func (t *task) backOff() {
	delay := min(time.Second<<min(t.stall.failures, 10), maxBackoff)
	t.stall.failures++
	t.stall.hold = time.Now().Add(delay)
	t.lookAgain(delay)
}
