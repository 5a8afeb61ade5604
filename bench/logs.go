package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"tokenwatch/bench/internal/synth"
	"tokenwatch/model"
)

// workload is a log, and how it reaches the programs.
type workload struct {
	name, title string
	spec        synth.Spec
	// rivals runs mtail and ripgrep too.
	rivals  bool
	gzipped bool
	// piped writes the log straight to analyze, as it is too large to keep.
	piped bool
}

var (
	mixed = synth.Spec{Tokens: 100, Cycles: 38, Stalls: 8, Chatter: 49}
	dense = synth.Spec{Tokens: 2000, Cycles: 55, Stalls: 40}
)

// choose returns the workloads that are named, or all of them.
func choose(names []string) ([]workload, error) {
	wrapped, noisy := mixed, mixed
	wrapped.CRI = true
	noisy.Chatter *= 10
	all := []workload{
		{name: "mixed", title: "Mixed", spec: mixed, rivals: true},
		{name: "dense", title: "Dense", spec: dense, rivals: true},
		{name: "cri", title: "Mixed, CRI prefixes", spec: wrapped},
		{name: "gzip", title: "Mixed, gzipped", spec: mixed, gzipped: true},
		{name: "noisy", title: "Mixed, ten times the chatter", spec: noisy, piped: true},
	}
	if len(names) == 0 {
		return all, nil
	}
	var chosen []workload
	for _, name := range names {
		i := slices.IndexFunc(all, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no log is called %q; there are mixed, dense, cri, gzip and noisy", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (w *workload) write(path string) (log synth.Log, err error) {
	f, err := os.Create(path)
	if err != nil {
		return log, err
	}
	// Without Sync, the kernel would be writing it out during the first runs.
	defer func() { err = errors.Join(err, f.Sync(), f.Close()) }()
	if !w.gzipped {
		return synth.Write(f, w.spec)
	}
	z := gzip.NewWriter(f)
	log, err = synth.Write(z, w.spec)
	return log, errors.Join(err, z.Close())
}

// checkOutput holds what analyze printed against what was planted.
func checkOutput(output []byte, log synth.Log) error {
	// The rest of the report would only raise this program's memory; see [usage].
	var report struct {
		Sources  []model.Source
		Findings []model.Finding
	}
	if err := json.Unmarshal(output, &report); err != nil {
		return fmt.Errorf("reading analyze's report: %w", err)
	}
	return check(report.Sources, report.Findings, log)
}

// check demands that every line was read, and that the findings are the stalls
// that were planted, each at its time, and nothing else.
func check(sources []model.Source, findings []model.Finding, log synth.Log) error {
	if len(sources) != 1 || sources[0].Lines != log.Lines {
		return fmt.Errorf("analyze did not read all %d lines: %+v", log.Lines, sources)
	}
	missing := slices.Clone(log.Stalls)
	for _, f := range findings {
		i := slices.IndexFunc(missing, func(s synth.Stall) bool {
			return f.Kind == model.KindStalledRefresh && s.Namespace == f.Subject.Namespace && s.Name == f.Subject.Name && s.At.Equal(f.Start.Time)
		})
		if i < 0 {
			return fmt.Errorf("analyze found what was not planted: %s of %s at %s", f.Kind, f.Subject, f.Start)
		}
		missing = slices.Delete(missing, i, i+1)
	}
	if len(missing) > 0 {
		s := missing[0]
		return fmt.Errorf("analyze missed %d of %d stalls, the first of %s/%s at %s", len(missing), len(log.Stalls), s.Namespace, s.Name, s.At.Format(time.RFC3339))
	}
	return nil
}
