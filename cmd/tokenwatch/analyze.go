package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tokenwatch/internal/analysis"
	"tokenwatch/model"
)

type analyzeFlags struct {
	logs   logFlags
	output outputFlags
	now    string
}

func newAnalyzeCommand() *cobra.Command {
	var f analyzeFlags
	cmd := &cobra.Command{
		Use:     "analyze [PATH...]",
		Aliases: []string{"analyse"},
		Short:   "Read logs and say what broke, when, why, and what to do",
		Long: `Reads files, folders or standard input, and prints a report. The logs may be
mixed, wrapped, compressed or pasted amid prose. Nothing is changed or stored.`,
		Example: `  kubectl -n slinky logs deploy/slurm-operator --tail=-1 | tokenwatch analyze
  tokenwatch analyze operator.log slurmctld.log.gz -o json`,
		RunE: f.run,
	}
	f.logs.register(cmd.Flags())
	f.output.register(cmd.Flags())
	cmd.Flags().StringVar(&f.now, "now", "", "the `time` until which open findings run (default: the end of their log)")
	return cmd
}

func (f *analyzeFlags) run(cmd *cobra.Command, paths []string) error {
	if err := f.output.check(); err != nil {
		return err
	}
	opts, err := f.logs.options()
	if err != nil {
		return err
	}
	if opts.Now, err = parseTime("now", f.now, opts.Zone); err != nil {
		return err
	}
	if len(paths) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			cmd.PrintErrln("Paste a log, then press Ctrl-D.")
		}
		paths = []string{"-"}
	}
	inputs, err := analysis.Paths(paths, cmd.InOrStdin())
	if err != nil {
		return err
	}
	report, err := interruptible(cmd.Context(), func() (*model.Report, error) { return analysis.Run(cmd.Context(), inputs, opts) })
	if err != nil {
		return err
	}
	return f.output.print(cmd.OutOrStdout(), report)
}

// interruptible gives up on work at a signal, since a read from a pipe cannot be cancelled.
func interruptible(ctx context.Context, work func() (*model.Report, error)) (report *model.Report, err error) {
	type result struct {
		report *model.Report
		err    error
	}
	done := make(chan result, 1)
	go func() {
		report, err := work()
		done <- result{report, err}
	}()
	select {
	case r := <-done:
		return r.report, r.err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}
