package history

import (
	"time"

	"tokenwatch/detectors/internal/fold"
	"tokenwatch/model"
)

const (
	// excerptJump is how far a log's time must step back to show another excerpt.
	// Pods that are read together differ by less.
	excerptJump = time.Minute
	// rotationGap is the longest silence between a file and its successor.
	rotationGap = 15 * time.Minute
)

// run is one program's part in one excerpt: records of one format whose time goes forward.
type run struct {
	format   model.Format
	seq      int32 // of its first record
	from, to fold.Instant
}

func runsOf(marks []mark) []run {
	var runs []run
	type tail struct {
		run int
		at  fold.Instant
	}
	open := map[model.Format]tail{}
	for _, m := range marks {
		t, ok := open[m.format]
		if !ok || t.at.Sub(m.at) > excerptJump {
			t.run, runs = len(runs), append(runs, run{m.format, m.seq, m.at, m.at})
		}
		r := &runs[t.run]
		r.from, r.to = min(r.from, m.at), max(r.to, m.at)
		open[m.format] = tail{t.run, m.at}
	}
	return runs
}

// setHorizon works out how far the evidence after h's last line runs.
func (h *History) setHorizon(logs []*Log) {
	h.Horizon = fold.Horizon{End: h.Last(), GoesOn: h.Last(), Settled: true}
	if h.Last() == 0 {
		return
	}
	// Other programs' lines move the end, up to where this one's next excerpt begins.
	goesOn, end := h.Last(), h.Last()
	for _, r := range h.log.runs {
		if r.format == h.format && r.seq > h.seq {
			break
		}
		if r.format == h.format {
			goesOn = max(h.Last(), r.to)
		} else if r.seq > h.seq || r.from <= h.Last() {
			end = max(end, r.to)
		}
	}
	if h.cut && !h.log.breaksAfter(h.format, h.seq) {
		return
	}
	goesOn = successor(logs, h.log, h.format, goesOn)
	end = max(end, goesOn)
	for _, l := range logs {
		if l != h.log && l.From != 0 && l.From <= goesOn.Add(rotationGap) {
			end = max(end, l.To)
		}
	}
	h.Horizon.GoesOn, h.Horizon.End = goesOn, end
}

func (l *Log) breaksAfter(format model.Format, seq int32) bool {
	for _, r := range l.runs {
		if r.format == format && r.seq > seq {
			return true
		}
	}
	return false
}

// successor follows a log that ends at the given time into the files that it was rotated to.
func successor(logs []*Log, own *Log, format model.Format, end fold.Instant) fold.Instant {
	for grew := true; grew; {
		grew = false
		for _, l := range logs {
			for _, r := range l.runs {
				if l != own && r.format == format && r.to > end && r.from >= end.Add(-jump) && r.from <= end.Add(rotationGap) {
					end, grew = r.to, true
				}
			}
		}
	}
	return end
}
