// Package analysis runs the pipeline over finished inputs: files, pastes and spans of Loki's history.
package analysis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"tokenwatch/detectors"
	"tokenwatch/ingest"
	"tokenwatch/ingest/loki"
	"tokenwatch/internal/report/view"
	"tokenwatch/internal/scratch"
	"tokenwatch/internal/stamp"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// Options say how to read the inputs; see their namesakes in [ingest.Options].
type Options struct {
	Rules                 *detectors.Rules
	Cluster, ClusterLabel string
	Zone                  *time.Location
	Year                  int
	// Zones and Clusters are those of single inputs, and outrank Zone and Cluster.
	// A path that names no input is an error.
	Zones    PerInput[*time.Location]
	Clusters PerInput[string]
	// MaxBytes, if positive, bounds what the inputs unpack to, all together.
	MaxBytes int64
	// Now is how far open findings run. The default is the end of their log.
	Now time.Time
	// Window is the time to report on; see [Narrow].
	Window model.Span
	// Loki, if set, is read as well as the inputs.
	Loki *loki.History

	// workedOut are those of Zones that an earlier reading found.
	workedOut PerInput[*time.Location]
	// dateOrders are those that an earlier reading found too late, and around has a time for each log whose year it showed.
	// Both go by [logRead.index].
	dateOrders map[int]stamp.Order
	around     map[int]time.Time
}

// Run reads the inputs and reports what they show. Among several, one that holds
// no log is no error, but the verdict counts it as unseen. If none holds text, the
// error is [ingest.ErrNoText].
func Run(ctx context.Context, inputs []Input, opts Options) (*model.Report, error) {
	if len(inputs) == 0 && opts.Loki == nil {
		return nil, fmt.Errorf("%w: there is no input", ingest.ErrNoText)
	}
	if err := opts.checkPaths(names(inputs, nil), mayCover); err != nil {
		return nil, err
	}
	return analyze(ctx, inputs, opts)
}

// analyze reads the inputs, and again if that shows a time to have been misread.
func analyze(ctx context.Context, inputs []Input, opts Options) (*model.Report, error) {
	r := &reader{
		opts: opts, analysis: detectors.NewAnalysis(opts.Rules), lateOrders: map[int]stamp.Order{},
		knownDate: sync.OnceValue(func() time.Time { return findDate(ctx, inputs, opts) }),
		limit:     ingest.NewLimit(opts.MaxBytes), literals: opts.Rules.Literals(),
	}
	var spill scratch.File
	defer spill.Close()
	r.analysis.SpillTo(&spill, 0)
	// Loki comes first, so that a wrong address does not wait for a long file.
	if opts.Loki != nil {
		if err := r.readLoki(ctx); err != nil {
			return nil, err
		}
	}
	for _, in := range inputs {
		if err := r.readInput(ctx, in); err != nil {
			return nil, err
		}
	}
	if !r.anyText {
		return nil, errors.Join(r.noText[:min(len(r.noText), maxNoText)]...)
	}
	if err := opts.checkPaths(names(inputs, r.logs), covers); err != nil {
		return nil, err
	}
	again := !slices.ContainsFunc(inputs, func(in Input) bool { return in.Once })
	if again && opts.dateOrders == nil && len(r.lateOrders) > 0 {
		opts.dateOrders = r.lateOrders
		return analyze(ctx, inputs, opts)
	}
	if again && opts.around == nil {
		if moved := r.misdated(); len(moved) > 0 {
			opts.around = moved
			return analyze(ctx, inputs, opts)
		}
	}
	report := r.report()
	if zones := r.misread(); again && len(zones) > 0 {
		opts.Zones, opts.workedOut = slices.Concat(opts.Zones, zones), zones
		return analyze(ctx, inputs, opts)
	}
	report = Narrow(report, opts.Window)
	report.Verdict = view.JudgeLog(report, opts.Window)
	// The verdict compares the stalls in the log across a restart. From here on, an object has those that the tables list.
	stalls := report.Stalls(opts.Window)
	for i := range report.Objects {
		o := &report.Objects[i]
		o.Stalls = stalls[o.Subject]
		o.StallsSinceStart = min(o.StallsSinceStart, o.Stalls)
	}
	return report, nil
}

// misread returns the zones for a second reading, unless that would not help: it cannot give one log two zones, nor Loki any.
func (r *reader) misread() (zones PerInput[*time.Location]) {
	for _, in := range r.analysis.Misread() {
		if zone, ok := zones.Of(in.Source); ok && zone != in.Zone || r.opts.workedOut != nil || r.opts.Loki != nil && in.Source == r.opts.Loki.Name() {
			return nil
		}
		zones = append(zones, ForPath[*time.Location]{in.Source, in.Zone})
	}
	return zones
}

// maxNoText is how many inputs the error names when none has text.
const maxNoText = 5

// reader feeds logs to an analysis, and keeps what the detectors do not know of them.
type reader struct {
	opts     Options
	analysis *detectors.Analysis
	limit    *ingest.Limit
	literals []string
	// knownDate gives a year to stamps that have none, unless opts.around has a time for their log.
	knownDate func() time.Time
	// lateOrders are those of the logs whose dates were read in the wrong order.
	lateOrders map[int]stamp.Order

	// logs are in the order of the report's sources.
	logs     []*logRead
	lokiGaps []model.Span
	// unseen are the notes that could hide a fault.
	notes, unseen []string
	noText        []error
	anyText       bool
}

// logRead is what the reading of one log showed.
type logRead struct {
	// index is its place among the logs, the same in each reading. An archive may use a name twice.
	index int
	name  string
	input *detectors.Input
	lines int
	// readTo is the time up to which it holds every line; zero for a file.
	readTo time.Time
	// yearless spans its stamps that have no year.
	yearless stamp.Period

	mu sync.Mutex
	// offsets are the zones that a collector's times showed.
	offsets []time.Duration
}

func (r *reader) begin(name string) *logRead {
	l := &logRead{index: len(r.logs), name: name, input: r.analysis.Input(name)}
	r.logs = append(r.logs, l)
	return l
}

func (l *logRead) zoneShown(offset time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i, known := slices.BinarySearch(l.offsets, offset); !known {
		l.offsets = slices.Insert(l.offsets, i, offset)
	}
}

// end ends the input, takes the count of lines from summary, and adds the notes on zones to it.
func (l *logRead) end(summary *ingest.Summary) {
	l.lines = summary.Lines
	l.input.End()
	for _, offset := range l.offsets {
		summary.Notes = append(summary.Notes, fmt.Sprintf("some times have no zone, and were read as %s, which fits the collector's own times", stamp.Fixed(offset)))
	}
}

func (r *reader) readInput(ctx context.Context, in Input) error {
	in.Name = text.Mask(in.Name)
	skipped, err := in.walk(ctx, r.limit, func(name string, log io.Reader) error {
		return r.readLog(ctx, name, log, in.Found || name != in.Name)
	})
	if err := r.note(in.Name, ingest.Summary{Unread: skipped}, err); err != nil {
		return fmt.Errorf("%s: %w", in.Name, err)
	}
	return nil
}

// readLog reads one log. found means that it lay in a folder or an archive.
func (r *reader) readLog(ctx context.Context, name string, log io.Reader, found bool) error {
	read := r.begin(name)
	opts := ingest.Options{
		Source: name, Cluster: r.opts.Cluster, ClusterLabel: r.opts.ClusterLabel, Year: r.opts.Year,
		Zone: r.opts.Zone, ZoneShown: read.zoneShown, Neighbour: r.knownDate, Literals: r.literals, DateOrder: r.opts.dateOrders[read.index],
	}
	if zone, ok := r.opts.Zones.Of(name); ok {
		opts.Zone, opts.ZoneStated = zone, true
		read.input.StateZone(zone)
	}
	if cluster, ok := r.opts.Clusters.Of(name); ok {
		opts.Cluster = cluster
	}
	if around, ok := r.opts.around[read.index]; ok {
		opts.Year, opts.Neighbour = 0, func() time.Time { return around }
	}
	summary, err := ingest.Read(ctx, log, opts, func() ingest.Worker { return &yearWorker{Worker: read.input.NewWorker(), whole: &read.yearless} })
	read.end(&summary)
	r.anyText = r.anyText || err == nil
	if summary.DateOrder != 0 {
		r.lateOrders[read.index] = summary.DateOrder
	}
	switch {
	case found && errors.Is(err, ingest.ErrEmpty): // as a log is just after its rotation
		r.noText = append(r.noText, fmt.Errorf("%s: %w", name, err))
		summary, err = ingest.Summary{Notes: []string{err.Error()}}, nil
	case err == nil:
		summary.Unread = append(summary.Unread, read.input.Unread()...)
	}
	return r.note(name, summary, err)
}

// note records what a summary says, and returns err unless that only says that there is no text.
func (r *reader) note(name string, summary ingest.Summary, err error) error {
	if errors.Is(err, ingest.ErrNoText) {
		r.noText = append(r.noText, fmt.Errorf("%s: %w", name, err))
		summary, err = ingest.Summary{Unread: []string{err.Error()}}, nil
	}
	for _, note := range summary.Notes {
		r.notes = append(r.notes, name+": "+note)
	}
	for _, note := range summary.Unread {
		r.unseen = append(r.unseen, name+": "+note)
	}
	return err
}

func (r *reader) report() *model.Report {
	report := r.analysis.Report(detectors.ReportOptions{Now: r.opts.Now, Zone: r.opts.Zone})
	for i := range report.Sources {
		report.Sources[i].Lines = r.logs[i].lines
	}
	report.Sources[0].Gaps = append(report.Sources[0].Gaps, r.lokiGaps...)
	notes, unseen := r.windowNotes(report)
	for _, z := range r.opts.workedOut {
		notes = append(notes, fmt.Sprintf("%s shows the same refused requests as another log, across a change of summer time, so its times were read as %s (--timezone PATH=ZONE).", z.Path, z.Value))
	}
	r.notes, r.unseen = append(notes, r.notes...), append(unseen, r.unseen...)
	report.Notes = slices.Insert(report.Notes, 0, slices.Concat(r.unseen, r.notes)...)
	report.Coverage.Unseen = slices.Concat(r.unseen, report.Coverage.Unseen)
	return report
}

// Margin is how much of Loki's history is worth reading on each side of a
// window: a stall is silent, so only lines outside show one that spans it.
const Margin = 24 * time.Hour

func (r *reader) readLoki(ctx context.Context) error {
	l := r.opts.Loki
	if l.Reached != nil {
		l.Reached(l.From)
	}
	name := l.Name()
	read := r.begin(name)
	opts := ingest.Options{Source: name, Cluster: r.opts.Cluster, Zone: r.opts.Zone, ZoneShown: read.zoneShown, Year: r.opts.Year}
	read.readTo = l.To
	// What is read beyond a window only completes its findings.
	end := r.opts.Window.To.Time
	if end.IsZero() || end.After(l.To) {
		end = l.To
	}
	read.input.ReadTo(end)
	summary, gaps, err := l.Read(ctx, opts, read.input.NewWorker())
	read.end(&summary)
	summary.Unread = append(summary.Unread, read.input.Unparsed()...)
	r.lokiGaps, r.anyText = gaps, true
	return r.note(name, summary, err)
}
