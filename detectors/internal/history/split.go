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

// orient turns a log that runs newest first around.
func (l *Log) orient() {
	// The clock of the log as a whole breaks a tie among its objects.
	balance := l.votes.forward - l.votes.backward
	if n := len(l.marks); balance == 0 && n > 1 {
		for i := range n - 1 {
			balance += sign(int64(l.marks[i+1].at - l.marks[i].at))
		}
	}
	reversed := balance < 0
	for _, p := range l.order {
		p.keepText(l)
		own := p.votes.forward - p.votes.backward
		if own <= -2 || reversed && own < 2 {
			slices.Reverse(p.steps)
			p.votes.forward, p.votes.backward = p.votes.backward, p.votes.forward
		}
		for i := 0; reversed && i < len(p.steps); i++ {
			p.steps[i].Seq = -p.steps[i].Seq
		}
	}
	if reversed {
		slices.Reverse(l.marks)
		for i := range l.marks {
			l.marks[i].seq = -l.marks[i].seq
		}
	}
	l.runs = runsOf(l.marks)
}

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

// repeats reports whether steps are their first n, over and over.
func repeats(steps []fold.Step, n int) bool {
	return len(steps)%n == 0 && slices.EqualFunc(steps[n:], steps[:len(steps)-n], sameLine)
}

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
	if len(cuts) > maxExcerpts && !repeatsLines(p.steps, cuts[0]) {
		return nil
	}
	return cuts
}

// sorted means that p's time is known never to step back, which spares reading its steps again.
func (p *piece) sorted() bool { return p.votes.backward == 0 }

func byTime(a, b fold.Step) int { return cmp.Compare(a.At, b.At) }

func sameLine(a, b fold.Step) bool { return a.At == b.At && a.Hash == b.Hash }

func repeatsLines(steps []fold.Step, at int) bool { return sameLine(steps[0], steps[at]) }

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
