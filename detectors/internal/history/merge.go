package history

import (
	"cmp"
	"slices"
	"sort"

	"tokenwatch/detectors/internal/fold"
)

// combine joins those of t's histories that belong together.
func (t *Track) combine() {
	parts := t.Histories
	slices.SortStableFunc(parts, func(a, b *History) int {
		return cmp.Or(cmp.Compare(a.first(), b.first()), cmp.Compare(a.Last(), b.Last()), cmp.Compare(a.log.From, b.log.From))
	})
	t.Histories = nil
	for _, part := range parts {
		if home := t.homeOf(part); home == nil {
			t.Histories = append(t.Histories, part)
		} else {
			t.Rivals = t.Rivals || home.rivals(part)
			home.absorb(part)
		}
	}
}

// homeOf returns the history that part overlaps, or else the longest that it may
// belong to, or nil. One writer's excerpts about an object stay apart.
func (t *Track) homeOf(part *History) (home *History) {
	for _, h := range t.Histories {
		if (h.first() == 0) != (part.first() == 0) {
			continue // only one of them has times
		}
		if h.sharesALine(part) {
			return h
		}
		belongs := t.Kind != fold.ObjectTrack || !slices.Contains(h.writers, part.writers[0]) || h.leadsTo(part)
		if belongs && (home == nil || len(h.Steps) > len(home.Steps)) {
			home = h
		}
	}
	return home
}

// rivals reports whether h sets timers while other sleeps out its own, and more
// than once. After a change of leader, only one writer does.
func (h *History) rivals(other *History) bool {
	const enough = 2
	seen := 0
	for i := 1; i < len(other.Steps) && other.Steps[i-1].At < h.Last() && seen < enough; i++ {
		set, woke := &other.Steps[i-1], other.Steps[i].At
		if set.Kind == fold.Timer && expects(set, woke) && h.setsTimerBetween(set.At.Add(jump), woke.Add(-jump)) {
			seen++
		}
	}
	return seen == enough
}

func (h *History) setsTimerBetween(from, to fold.Instant) bool {
	for i := h.indexFrom(from + 1); i < len(h.Steps) && h.Steps[i].At < to; i++ {
		if h.Steps[i].Kind == fold.Timer {
			return true
		}
	}
	return false
}

// indexFrom returns the place of the first step that is no earlier than at.
func (h *History) indexFrom(at fold.Instant) int {
	return sort.Search(len(h.Steps), func(i int) bool { return h.Steps[i].At >= at })
}

// sharesALine reports whether h has later's first line.
func (h *History) sharesALine(later *History) bool {
	for i := h.indexFrom(later.first()); i < len(h.Steps) && h.Steps[i].At == later.first(); i++ {
		if h.Steps[i].Hash == later.Steps[0].Hash {
			return true
		}
	}
	return false
}

// leadsTo reports whether later begins just where h leaves off, as when rotated
// files are joined in the wrong order.
func (h *History) leadsTo(later *History) bool {
	last := &h.Steps[len(h.Steps)-1]
	gap := later.first().Sub(last.At)
	return gap >= 0 && gap <= jump || (gap-last.Delay).Abs() <= jump
}

// absorb merges in a history that starts no earlier.
func (h *History) absorb(other *History) {
	if other.Last() > h.Last() || other.Last() == h.Last() && !other.cut {
		h.log, h.format, h.seq, h.cut = other.log, other.format, other.seq, other.cut
	}
	h.writers = append(h.writers, other.writers...)

	from := h.indexFrom(other.first())
	a, b := slices.Clone(h.Steps[from:]), other.Steps
	h.Steps = h.Steps[:from]
	for len(a) > 0 && len(b) > 0 {
		at := min(a[0].At, b[0].At)
		i, j := leadingAt(a, at), leadingAt(b, at)
		h.Steps = appendUnion(h.Steps, a[:i], b[:j])
		a, b = a[i:], b[j:]
	}
	h.Steps = append(append(h.Steps, a...), b...)
}

// leadingAt counts the steps at the start that have the given time.
func leadingAt(steps []fold.Step, at fold.Instant) int {
	n := 0
	for n < len(steps) && steps[n].At == at {
		n++
	}
	return n
}

// appendUnion adds two views of one instant. A line counts as often as it
// stands in the view that has it most.
func appendUnion(out, a, b []fold.Step) []fold.Step {
	if len(a) == 0 || len(b) == 0 {
		return append(append(out, a...), b...)
	}
	from := len(out)
	if len(b) > len(a) { // the fuller view has the better order
		out = append(appendMissing(out, a, b), b...)
	} else {
		out = appendMissing(append(out, a...), b, a)
	}
	if len(out)-from > max(len(a), len(b)) {
		slices.SortStableFunc(out[from:], func(x, y fold.Step) int {
			if x.Order != y.Order && x.Order != 0 && y.Order != 0 {
				return cmp.Compare(x.Order, y.Order)
			}
			return 0
		})
	}
	return out
}

// appendMissing adds those of steps that have no counterpart in known.
func appendMissing(out, steps, known []fold.Step) []fold.Step {
	unmatched := make(map[uint64]int, len(known))
	for i := range known {
		unmatched[known[i].Hash]++
	}
	for _, s := range steps {
		unmatched[s.Hash]--
		if unmatched[s.Hash] < 0 {
			out = append(out, s)
		}
	}
	return out
}
