package history

import (
	"cmp"
	"slices"

	"tokenwatch/detectors/internal/fold"
)

// dropCopies keeps one copy of a log that was pasted several times. A piece too
// short to show that by itself goes by the others.
func (l *Log) dropCopies() {
	copies := 1
	var unproven []*piece
	for _, p := range l.order {
		if n := p.period(); n < len(p.steps) {
			copies, p.steps = max(copies, len(p.steps)/n), p.steps[:n]
		} else {
			unproven = append(unproven, p)
		}
	}
	for _, p := range unproven {
		if n := len(p.steps) / copies; copies > 1 && n > 0 && repeats(p.steps, n) {
			p.steps = p.steps[:n]
		}
	}
}

// period returns the length of the part that p's steps repeat whole, as a log does
// that was pasted twice. Equal lines alone may be separate requests, so the part
// must have two times, or two requests with an id.
func (p *piece) period() int {
	steps := p.steps
	if p.sorted() && steps[0].At != steps[len(steps)-1].At {
		return len(steps)
	}
	var firstID uint64
	distinct := false
	for n := 1; n <= len(steps)/2; n++ {
		last := &steps[n-1]
		firstID = cmp.Or(firstID, last.Pass)
		distinct = distinct || last.At != steps[0].At || last.Pass != 0 && (last.Pass != firstID || last.Kind.Reconcile())
		if distinct && sameLine(steps[0], steps[n]) && repeats(steps, n) {
			return n
		}
	}
	return len(steps)
}

// repeats reports whether steps are their first n, over and over.
func repeats(steps []fold.Step, n int) bool {
	return len(steps)%n == 0 && slices.EqualFunc(steps[n:], steps[:len(steps)-n], sameLine)
}

func sameLine(a, b fold.Step) bool { return a.At == b.At && a.Hash == b.Hash }
