// Package guard decides whether an object may be repaired. [InScope] comes before
// any request, and [HandsOff] and [Agrees] judge the live Token; all three are
// pure. [Backoff], [Storm] and [Rights] remember what happened before.
package guard

// Objection is a decision not to act. A guard that has none returns nil.
type Objection struct {
	// Guard names the stage. One finding gets one skip from each.
	Guard string
	// Reason is a sentence for a person.
	Reason string
}
