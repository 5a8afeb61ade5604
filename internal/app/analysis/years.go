package analysis

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"time"

	"tokenwatch/detectors"
	"tokenwatch/ingest"
	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// dateSearchSize is how much of each log is searched for a date.
const dateSearchSize = 64 << 10

// findDate returns the first time with a year in any input, for the logs whose stamps
// have none, such as klog's. It ignores errors, which the full reading will report.
func findDate(ctx context.Context, inputs []Input, opts Options) (found time.Time) {
	limit := ingest.NewLimit(opts.MaxBytes)
	for _, in := range inputs {
		if in.Once || !found.IsZero() {
			continue
		}
		_, _ = in.walk(ctx, limit, func(_ string, log io.Reader) error {
			_, _ = ingest.Read(ctx, io.LimitReader(log, dateSearchSize), ingest.Options{Zone: opts.Zone}, func() ingest.Worker { return &dateFinder{into: &found} })
			if found.IsZero() {
				return nil
			}
			return fs.SkipAll
		})
	}
	return found
}

// dateFinder keeps the first time whose year is known.
type dateFinder struct {
	first time.Time
	into  *time.Time
}

func (d *dateFinder) Record(rec *model.Record) {
	if d.first.IsZero() && !rec.YearAssumed {
		d.first = rec.Time
	}
}

func (d *dateFinder) Commit() {
	if d.into.IsZero() {
		*d.into = d.first
	}
}

// yearWorker notes the time that a log's stamps without a year span.
type yearWorker struct {
	*detectors.Worker
	own   stamp.Period
	whole *stamp.Period
}

func (w *yearWorker) Record(rec *model.Record) {
	if rec.YearAssumed {
		w.own = w.own.Join(stamp.Period{From: rec.Time, To: rec.Time})
	}
	w.Worker.Record(rec)
}

func (w *yearWorker) Commit() {
	*w.whole = w.whole.Join(w.own)
	w.Worker.Commit()
}

// misdated returns a time in the midst of each log that was read in the wrong
// year, by its index. A log's year is guessed from its first lines; its later ones,
// or the log that it was rotated into, can show that it runs across New Year.
func (r *reader) misdated() map[int]time.Time {
	logs := slices.DeleteFunc(slices.Clone(r.logs), func(l *logRead) bool { return l.yearless.IsZero() })
	if len(logs) == 0 || !r.knownDate().IsZero() {
		return nil
	}
	slices.SortFunc(logs, func(a, b *logRead) int { return a.yearless.From.Compare(b.yearless.From) })
	// The latest logs may be the ones that lead up to the earliest.
	years := make([]int, len(logs))
	run, end := logs[0].yearless, 1
	for ; end < len(logs) && run.Adjoins(logs[end].yearless); end++ {
		run = run.Join(logs[end].yearless)
	}
	start := len(logs)
	for ; start > end && run.Adjoins(logs[start-1].yearless.AddYears(-1)); start-- {
		run, years[start-1] = run.Join(logs[start-1].yearless.AddYears(-1)), -1
	}
	off, moved := run.YearsOff(r.opts.Year, r.opts.Zone), map[int]time.Time{}
	for i, l := range logs {
		if i < end || i >= start {
			years[i] += off
		} else {
			years[i] = l.yearless.YearsOff(r.opts.Year, r.opts.Zone)
		}
		// One time cannot place a log of over a year.
		if p := l.yearless.AddYears(years[i]); years[i] != 0 && p.To.Before(p.From.AddDate(1, 0, 0)) {
			moved[l.index] = p.From.Add(p.To.Sub(p.From) / 2)
		}
	}
	return moved
}
