package fold

import "tokenwatch/model"

// tally counts what shows whether a cure holds: an object's refreshes and
// stalls under its controller's latest process, and its refreshes since it last stalled.
type tally struct {
	Started           Instant `json:",omitempty"`
	Refreshes, Stalls int     `json:",omitempty"`
	LastStall         Instant `json:",omitempty"`
	SinceStall        int     `json:",omitempty"`
}

// reach starts the counts afresh if the controller has started again by the given time.
func (t *tally) reach(at Instant, c *Controller) {
	if started := c.restartUpTo(at); started > t.Started {
		t.Started, t.Refreshes, t.Stalls = started, 0, 0
	}
}

// refreshed counts a mint. One that is learned of late belongs to the process that made it.
func (t *tally) refreshed(at Instant) {
	t.SinceStall++
	if at.Add(slack) >= t.Started {
		t.Refreshes++
	}
}

// stalled counts a stall by its start, as the line that proves it may be the next process's first.
func (t *tally) stalled(start Instant) {
	t.LastStall, t.SinceStall = start, 0
	if start >= t.Started.Second() {
		t.Stalls++
	}
}

// withdraw takes back the latest stall.
func (t *tally) withdraw() {
	if t.LastStall >= t.Started.Second() {
		t.Stalls = max(t.Stalls-1, 0)
	}
	t.LastStall = 0
}

func (t *tally) describe(obj *model.Object) {
	if t.Started != 0 {
		obj.OperatorStartedAt, obj.RefreshesSinceStart, obj.StallsSinceStart = t.Started.Time(), t.Refreshes, t.Stalls
	}
	if t.LastStall != 0 {
		obj.LastStallAt, obj.RefreshesSinceStall = t.LastStall.Time(), t.SinceStall
	}
}
