// Package analysis runs the pipeline over finished inputs: files and pastes.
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
}

// Run reads the inputs and reports what they show. Among several, one that holds
// no text is only a note: a folder of logs often has an empty one.
func Run(ctx context.Context, inputs []Input, opts Options) (*model.Report, error) {
	analysis := detectors.NewAnalysis(opts.Rules)
	neighbours := &neighbours{ctx: ctx, inputs: inputs, zone: opts.Zone}
	var (
		lines    []int
		notes    []string
		textless []error
	)
	for _, in := range inputs {
		into := analysis.Input(in.Name)
		summary, err := read(ctx, in, ingest.Options{
			Source: in.Name, Cluster: opts.Cluster, ClusterLabel: opts.ClusterLabel, Zone: opts.Zone, Year: opts.Year,
			Neighbour: neighbours.time, Literals: opts.Rules.Literals(), MaxBytes: opts.MaxBytes,
		}, func() ingest.Worker { return into.NewWorker() })
		switch {
		case errors.Is(err, ErrNoText):
			textless, summary.Notes = append(textless, fmt.Errorf("%s: %w", in.Name, err)), []string{err.Error()}
		case err != nil:
			return nil, fmt.Errorf("%s: %w", in.Name, err)
		}
		lines = append(lines, summary.Lines)
		for _, note := range summary.Notes {
			notes = append(notes, in.Name+": "+note)
		}
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%w: there is no input", ErrNoText)
	}
	if len(textless) == len(inputs) {
		return nil, errors.Join(textless[:min(len(textless), 5)]...)
	}
	report := analysis.Report(detectors.ReportOptions{Now: opts.Now, Zone: opts.Zone})
	for i := range report.Sources {
		report.Sources[i].Lines = lines[i]
	}
	report.Notes = slices.Insert(report.Notes, 0, notes...)
	return report, nil
}

func read(ctx context.Context, in Input, opts ingest.Options, newWorker func() ingest.Worker) (ingest.Summary, error) {
	r, err := in.Open()
	if err != nil {
		return ingest.Summary{}, err
	}
	defer r.Close()
	return ingest.Read(ctx, r, opts, newWorker)
}
