package main

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"tokenwatch/model"
	"tokenwatch/remediate"
)

// repairFlags say how far repairs go.
type repairFlags struct {
	mode  string
	allow []string
}

func (f *repairFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.mode, "remediate", string(remediate.DryRun), "repair `mode`: off, dry-run or on")
	flags.StringSliceVar(&f.allow, "allow", nil, "allow a repair `step` beyond nudge: mint, restart-operator or restart-consumer (repeatable)")
}

// fill sets the Mode and Allow of opts.
func (f *repairFlags) fill(opts *remediate.Options) error {
	mode, err := remediate.ParseMode(f.mode)
	if err != nil {
		return fmt.Errorf("--remediate: %w", err)
	}
	opts.Mode, opts.Allow = mode, nil
	for _, name := range f.allow {
		step, err := remediate.ParseStep(name)
		if err != nil {
			return fmt.Errorf("--allow: %w", err)
		}
		if step != model.StepNudge && !slices.Contains(opts.Allow, step) {
			opts.Allow = append(opts.Allow, step)
		}
	}
	return nil
}
