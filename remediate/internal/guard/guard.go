// Package guard decides whether a Token may be repaired. Each guard is one
// pure function, and the first to object wins.
package guard

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// clockSlack is how far the operator's clock may be from ours.
const clockSlack = 2 * time.Second

// Case is what guards judge.
type Case struct {
	Finding *model.Finding
	// Live is the Token as just read; it is zero for the guards of [BeforeRead].
	Live model.Token
	Now  time.Time
}

// Objection is a decision not to act.
type Objection struct {
	// Guard names the stage. One finding gets one skip from each.
	Guard string
	// Reason is a sentence for a person.
	Reason string
}

// Guard returns an objection, or nil to let the case pass.
type Guard func(Case) *Objection

// Chain is a sequence of guards.
type Chain []Guard

// Check returns the first objection, or nil.
func (chain Chain) Check(c Case) *Objection {
	for _, guard := range chain {
		if objection := guard(c); objection != nil {
			return objection
		}
	}
	return nil
}

// BeforeRead returns the guards that decide whether to ask the cluster at all.
func BeforeRead(namespaces []string) Chain {
	return Chain{validName, inScope(slices.Clone(namespaces))}
}

// BeforeWrite returns the guards that judge the live Token.
func BeforeWrite() Chain {
	return Chain{notDeleting, refreshes, notPaused, agrees}
}

// validName keeps text from a log out of request paths.
func validName(c Case) *Objection {
	s := c.Finding.Subject
	if len(validation.IsDNS1123Label(s.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(s.Name)) == 0 {
		return nil
	}
	return &Objection{"name", "The log gives a namespace or name that no Token can have."}
}

func inScope(namespaces []string) Guard {
	return func(c Case) *Objection {
		namespace := c.Finding.Subject.Namespace
		if len(namespaces) == 0 || slices.Contains(namespaces, namespace) {
			return nil
		}
		return &Objection{"scope", fmt.Sprintf("Namespace %s is out of scope: add it with --namespace.", namespace)}
	}
}

func notDeleting(c Case) *Objection {
	if !c.Live.Deleting {
		return nil
	}
	return &Objection{"deleting", "The Token is being deleted."}
}

func refreshes(c Case) *Objection {
	if c.Live.Refresh {
		return nil
	}
	return &Objection{"refresh", "The Token has refresh: false, so its JWT is meant to expire."}
}

func notPaused(c Case) *Objection {
	if c.Live.Paused == "" {
		return nil
	}
	return &Objection{"paused", fmt.Sprintf("The annotation tokenwatch/paused holds repairs: %.200q.", text.Mask(c.Live.Paused))}
}

// Disagrees is the Guard of an objection that the live Token shows no stall.
const Disagrees = "disagrees"

func agrees(c Case) *Objection {
	if Stalled(c) {
		return nil
	}
	return &Objection{Disagrees, "The live Token shows no stall: by its status.issuedAt, no refresh is overdue."}
}

// Stalled reports whether the live Token bears out the finding, which may be nil.
func Stalled(c Case) bool {
	due := c.Live.RefreshDue()
	if c.Live.IssuedAt.IsZero() {
		due = c.Live.Created // the first mint is due at once
	}
	switch f := c.Finding; {
	case !c.Now.Before(due.Add(model.Grace(c.Live.Lifetime))):
		return true
	case f == nil:
		return false
	case slices.Contains(f.Witnesses, model.WitnessCluster) && f.Start.After(c.Live.IssuedAt):
		// The watch knows the lifetime before an edit, and nothing was minted since.
		return true
	default:
		// The slack is only for a stall that began at this refresh. Otherwise a
		// false line would be believed as soon as the next healthy one drew near.
		earliest := due.Add(-clockSlack)
		return !f.Start.Before(earliest) && !c.Now.Before(earliest)
	}
}
