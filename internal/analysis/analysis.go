// Package analysis runs the pipeline over finished inputs: files, pastes and spans of Loki's history.
package analysis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"tokenwatch/detectors"
	"tokenwatch/ingest"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// ErrNoText is returned when no input holds a line of text.
var ErrNoText = ingest.ErrNoText

// Input is something to read.
type Input struct {
	Name string
	Open func() (io.ReadCloser, error)
	// Once marks an input that cannot be opened again, such as a pipe.
	Once bool
}

// Options say how to read the inputs; see their namesakes in [ingest.Options].
type Options struct {
	Rules                 *detectors.Rules
	Cluster, ClusterLabel string
	Zone                  *time.Location
	Year                  int
	MaxBytes              int64
	// Now is how far open findings run. The default is the end of their log.
	Now time.Time
	// Window is the time to report on; see [Narrow].
	Window model.Span
	// Loki, if set, is read as well as the inputs.
	Loki *Loki
}

// Run reads the inputs and reports what they show. Among several, one that holds
// no text is only a note: a folder of logs often has an empty one.
func Run(ctx context.Context, inputs []Input, opts Options) (*model.Report, error) {
	analysis := detectors.NewAnalysis(opts.Rules)
	neighbours := &neighbours{ctx: ctx, inputs: inputs, zone: opts.Zone, maxBytes: opts.MaxBytes}
	var (
		lines    []int
		gaps     []model.Span
		notes    []string
		textless []error
		anyText  bool
	)
	// note records a log's notes, and returns its error unless that only says that it has no text.
	note := func(name string, skipped []string, err error) error {
		if errors.Is(err, ErrNoText) {
			textless, skipped, err = append(textless, fmt.Errorf("%s: %w", name, err)), []string{err.Error()}, nil
		}
		for _, what := range skipped {
			notes = append(notes, name+": "+what)
		}
		return err
	}
	// Loki comes first, so that a wrong address does not wait for a long file.
	if opts.Loki != nil {
		name := opts.Loki.History.Name()
		summary, lost, err := opts.Loki.read(ctx, ingest.Options{Source: name, Cluster: opts.Cluster, Zone: opts.Zone, Year: opts.Year}, analysis.Input(name).NewWorker())
		if err := note(name, summary.Notes, err); err != nil {
			return nil, err
		}
		lines, gaps, anyText = append(lines, summary.Lines), lost, true
	}
	for _, in := range inputs {
		in.Name = text.Mask(in.Name)
		skipped, err := in.walk(ctx, opts.MaxBytes, func(name string, log io.Reader) error {
			into := analysis.Input(name)
			summary, err := ingest.Read(ctx, log, ingest.Options{
				Source: name, Cluster: opts.Cluster, ClusterLabel: opts.ClusterLabel, Zone: opts.Zone, Year: opts.Year,
				Neighbour: neighbours.time, Literals: opts.Rules.Literals(), MaxBytes: opts.MaxBytes,
			}, func() ingest.Worker { return into.NewWorker() })
			lines, anyText = append(lines, summary.Lines), anyText || err == nil
			return note(name, summary.Notes, err)
		})
		if err := note(in.Name, skipped, err); err != nil {
			return nil, fmt.Errorf("%s: %w", in.Name, err)
		}
	}
	if len(inputs) == 0 && opts.Loki == nil {
		return nil, fmt.Errorf("%w: there is no input", ErrNoText)
	}
	if !anyText {
		return nil, errors.Join(textless[:min(len(textless), 5)]...)
	}
	report := analysis.Report(detectors.ReportOptions{Now: opts.Now, Zone: opts.Zone})
	for i := range report.Sources {
		report.Sources[i].Lines = lines[i]
	}
	report.Sources[0].Gaps = append(report.Sources[0].Gaps, gaps...)
	report.Notes = slices.Insert(report.Notes, 0, append(windowNotes(report, opts.Window), notes...)...)
	return Narrow(report, opts.Window), nil
}

func windowNotes(r *model.Report, window model.Span) []string {
	var when string
	if !window.From.IsZero() {
		when += " from " + window.From.String()
	}
	if !window.To.IsZero() {
		when += " up to " + window.To.String()
	}
	switch covers := func(s model.Source) bool { return window.Overlaps(model.Span{From: s.From, To: s.To}) }; {
	case when == "":
		return nil
	case !slices.ContainsFunc(r.Sources, covers):
		return []string{"No input covers the window" + when + ". Check --from, --to and --timezone."}
	}
	return []string{"This report is about the window" + when + ". Findings that overlap it, and their causes, are shown whole."}
}

// walk visits the input, or each of its files if it is an archive; see [ingest.Walk].
func (in Input) walk(ctx context.Context, maxBytes int64, visit func(name string, log io.Reader) error) ([]string, error) {
	r, err := in.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return ingest.Walk(ctx, r, maxBytes, func(member string, log io.Reader) error {
		if member == "" {
			return visit(in.Name, log)
		}
		return visit(in.Name+"/"+text.Mask(member), log)
	})
}
