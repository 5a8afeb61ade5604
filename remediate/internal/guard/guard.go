// Package guard decides whether a Token may be repaired. Those that judge a
// [Case] are pure functions, and the first to object wins. [Backoff], [Storm]
// and [Rights] remember what happened before.
package guard

import (
	"slices"
	"time"

	"tokenwatch/model"
)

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
	return append(HandsOff(), agrees)
}
