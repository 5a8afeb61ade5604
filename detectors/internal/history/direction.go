package history

import (
	"slices"

	"tokenwatch/detectors/internal/fold"
)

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

// votes counts the signs of which way a log runs.
type votes struct{ forward, backward int }

func (v *votes) add(vote int) {
	if vote > 0 {
		v.forward++
	} else if vote < 0 {
		v.backward++
	}
}

func (v votes) plainlyForward() bool { return v.forward > 1000 && v.backward < v.forward/100 }

// direction returns 1 if b is written after a in a log that runs forward, -1
// if before, and 0 if there is no telling.
func direction(a, b *fold.Step) int {
	switch {
	case a.At != b.At:
		return sign(int64(b.At - a.At))
	case a.Pass != 0 && a.Pass == b.Pass && (a.Kind == fold.Started) != (b.Kind == fold.Started):
		return sign(int64(b.Kind) - int64(a.Kind))
	case a.Pass != 0 && a.Pass == b.Pass && a.Kind == fold.Refused:
		return sign(int64(b.Join.Stage - a.Join.Stage))
	case a.Order != 0 && b.Order != 0:
		return sign(b.Order - a.Order)
	}
	return 0
}

func sign(n int64) int { return int(min(max(n, -1), 1)) }
