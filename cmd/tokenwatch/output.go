package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"tokenwatch/internal/render"
	"tokenwatch/model"
	"tokenwatch/web"
)

// outputFlags say how a report is printed, and which findings fail the command.
type outputFlags struct {
	format, failOn string
	// window is the one that the report was narrowed to, if any.
	window model.Span
	// snapshot is set if the report is one reading of a cluster, which is told as a table.
	snapshot *render.Snapshot
}

var formats = []string{"text", "json", "markdown", "html"}

func (f *outputFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&f.format, "output", "o", "text", fmt.Sprintf("the report's `format`, one of %v", formats))
	flags.StringVar(&f.failOn, "fail-on", "", "exit with status 1 if a finding reaches this `severity`: info, warning or critical")
}

func (f *outputFlags) check() error {
	if !slices.Contains(formats, f.format) {
		return fmt.Errorf("--output: %q is not one of %v", f.format, formats)
	}
	if f.failOn != "" && model.Severity(f.failOn).Rank() == 0 {
		return fmt.Errorf("--fail-on: %q is not one of [info warning critical]", f.failOn)
	}
	return nil
}

// print writes the report, and returns errThreshold if a finding reached --fail-on.
func (f *outputFlags) print(out io.Writer, report *model.Report) error {
	w := bufio.NewWriterSize(out, 64<<10)
	var err error
	switch f.format {
	case "json":
		err = render.JSON(w, report)
	case "html":
		opts := web.ReportOptions{Window: f.window}
		if f.snapshot != nil {
			opts.ReadAt = f.snapshot.Now
		}
		err = web.WriteReport(w, report, opts)
	case "markdown":
		if f.snapshot != nil {
			err = render.TokensMarkdown(w, report, f.snapshot)
		} else {
			err = render.Markdown(w, report, f.window)
		}
	default:
		width, isTerminal := terminalWidth(out)
		color := isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if opts := (render.TextOptions{Width: width, Color: color, Window: f.window}); f.snapshot != nil {
			err = render.Tokens(w, report, f.snapshot, opts)
		} else {
			err = render.Text(w, report, opts)
		}
	}
	if err == nil {
		err = w.Flush()
	}
	if err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	reaches := func(finding model.Finding) bool {
		return finding.Severity.Rank() >= model.Severity(f.failOn).Rank() && finding.Span().Overlaps(f.window)
	}
	if f.failOn != "" && slices.ContainsFunc(report.Findings, reaches) {
		return errThreshold
	}
	return nil
}

// terminalWidth returns 0 and false for anything but a terminal.
func terminalWidth(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return width, true
}
