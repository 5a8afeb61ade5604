// Package remediate turns findings into guarded, verified repairs.
//
// It nudges a Token whose refresh has stalled: it sets the condition
// tokenwatch/Nudged on the Token's status, which wakes the operator. That needs
// the rights to get tokens and to patch tokens/status, and no others. Where
// [Options.Allow] has mint, it also signs a JWT itself when the operator is away
// or the Secret is damaged. Two further steps evict pods (see [Evictions]), and a
// [Waker] nudges the objects of other operators.
//
// A finding alone never causes a write for a Token. The live one is read first
// and must agree, the intent is recorded, and the write is conditional on the version
// that was read. Every decision, a skip too, is recorded as a [model.Action].
package remediate
