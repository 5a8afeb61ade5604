package history

import (
	"cmp"
	"slices"
	"sort"

	"tokenwatch/detectors/internal/fold"
)

// unshuffle sorts the log by time if its objects then keep more of their timers.
// That tells the parts of one log, joined in the wrong order, from excerpts of
// different logs: those gain nothing by it, or interrupt each other.
func (l *Log) unshuffle() {
	gain, sorted := 0, map[*piece][]moment{}
	for _, p := range l.order {
		if p.sorted() || p.untimed || p.track.Kind != fold.ObjectTrack {
			continue
		}
		moments := momentsOf(p.steps)
		gain -= links(moments)
		// Of two parts of a second, the one that gets further in a reconcile is the later.
		slices.SortStableFunc(moments, func(a, b moment) int {
			return cmp.Or(cmp.Compare(a[0].At, b[0].At), cmp.Compare(a.last().Kind, b.last().Kind))
		})
		for i := 1; i < len(moments); i++ {
			if sameLine(moments[i-1][0], moments[i][0]) {
				return // copies are merged as histories
			}
		}
		gain += links(moments)
		sorted[p] = moments
	}
	if gain <= 0 {
		return
	}
	for p, moments := range sorted {
		p.steps = slices.Concat(moments...)
		p.votes.backward = 0 // so that it counts as sorted
	}
	l.renumber()
}

// moment is neighbouring steps of one time, which stay together.
type moment []fold.Step

func (m moment) last() *fold.Step { return &m[len(m)-1] }

func momentsOf(steps []fold.Step) (moments []moment) {
	for len(steps) > 0 {
		n := leadingAt(steps, steps[0].At)
		moments, steps = append(moments, steps[:n]), steps[n:]
	}
	return moments
}

// links counts the moments that come when the one before says they will.
func links(moments []moment) (n int) {
	for i := 1; i < len(moments); i++ {
		if expects(moments[i-1].last(), moments[i][0].At) {
			n++
		}
	}
	return n
}

// expects reports whether at is when s's timer is due, or at once if it set none.
func expects(s *fold.Step, at fold.Instant) bool {
	gap := at.Sub(s.At)
	return gap >= 0 && (gap-s.Delay).Abs() <= jump
}

// renumber sorts the marks by time, and gives each step the place of its second among them.
func (l *Log) renumber() {
	slices.SortStableFunc(l.marks, func(a, b mark) int { return cmp.Compare(a.at, b.at) })
	for i := range l.marks {
		l.marks[i].seq = int32(i)
	}
	for _, p := range l.order {
		for i := range p.steps {
			second := p.steps[i].At.Second()
			p.steps[i].Seq = int32(sort.Search(len(l.marks), func(j int) bool { return l.marks[j].at.Second() > second }) - 1)
		}
	}
	l.runs = runsOf(l.marks)
}
