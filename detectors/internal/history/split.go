package history

import (
	"cmp"
	"slices"
	"time"

	"tokenwatch/detectors/internal/fold"
	"tokenwatch/model"
)

const (
	// jump is how far an object's time may step back within one history.
	jump = 2 * time.Second
	// maxExcerpts is more than anyone pastes: beyond it, lines are merely out of order.
	maxExcerpts = 32
)

// History is the steps of one track that belong together, in order.
type History struct {
	Steps   []fold.Step
	Horizon fold.Horizon
	// Spec is a pasted Token's lifetime, or 0.
	Spec time.Duration

	// writers are the pieces that it was made from.
	writers []*piece
	// log, format and seq place its last line; cut means that the same object's
	// next history begins right after.
	log    *Log
	format model.Format
	seq    int32
	cut    bool
}

func (h *History) first() fold.Instant { return h.Steps[0].At }

// Last returns the time of the last step.
func (h *History) Last() fold.Instant { return h.Steps[len(h.Steps)-1].At }

// split cuts a piece wherever its time jumps back.
func (p *piece) split(l *Log) []*History {
	steps := p.steps
	var histories []*History
	from := 0
	for _, to := range append(p.cuts(), len(steps)) {
		part := steps[from:to:to]
		if !p.sorted() && !slices.IsSortedFunc(part, byTime) {
			slices.SortStableFunc(part, byTime)
		}
		histories = append(histories, &History{
			Steps: part, writers: []*piece{p}, log: l, format: p.format, seq: part[len(part)-1].Seq, cut: to < len(steps),
		})
		from = to
	}
	return histories
}

func (p *piece) cuts() (cuts []int) {
	if p.sorted() {
		return nil
	}
	for i := 1; i < len(p.steps); i++ {
		if p.steps[i-1].At.Sub(p.steps[i].At) > jump {
			cuts = append(cuts, i)
		}
	}
	if len(cuts) > maxExcerpts && !sameLine(p.steps[0], p.steps[cuts[0]]) { // unless they are copies
		return nil
	}
	return cuts
}

// sorted means that p's time is known never to step back, which spares reading its steps again.
func (p *piece) sorted() bool { return p.votes.backward == 0 }

func byTime(a, b fold.Step) int { return cmp.Compare(a.At, b.At) }
