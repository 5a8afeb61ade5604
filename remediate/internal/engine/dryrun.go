package engine

import "tokenwatch/model"

// dryRun stands in for a guard's name in the id of a dry run.
const dryRun = "dry-run"

// rehearse is the last guard of every step. In a dry run it records what would
// be done, once for each occasion, and reports that the step must stop there.
func (t *task) rehearse(o occasion, reason string) bool {
	if t.engine.opts.DryRun {
		t.recordOnce(o, dryRun, model.OutcomeDryRun, reason)
	}
	return t.engine.opts.DryRun
}
