package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"tokenwatch/detectors"
	"tokenwatch/internal/analysis"
	"tokenwatch/internal/stamp"
)

// logFlags say how log lines are read, offline and live.
type logFlags struct {
	zone, cluster string
	year          int
	rules         ruleFlags
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.zone, "timezone", "UTC", "the `zone` of times that have none, such as Europe/Berlin, Local or +02:00")
	flags.IntVar(&f.year, "year", 0, "the `year` of times that have none (default: that of neighbouring lines, else the latest not in the future)")
	flags.StringVar(&f.cluster, "cluster-name", "", "the `name` of the cluster that the logs are from")
	f.rules.register(flags)
}

func (f *logFlags) options() (analysis.Options, error) {
	zone, err := stamp.Zone(f.zone)
	if err != nil {
		return analysis.Options{}, fmt.Errorf("--timezone: %w", err)
	}
	if f.year != 0 && (f.year < 1990 || f.year > 2199) {
		return analysis.Options{}, fmt.Errorf("--year: %d is not a year from 1990 to 2199", f.year)
	}
	rules, err := f.rules.load()
	return analysis.Options{Rules: rules, Cluster: f.cluster, Zone: zone, Year: f.year}, err
}

// ruleFlags name the user's rule files.
type ruleFlags struct{ paths []string }

func (f *ruleFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.paths, "rules", nil, "more rules: the `path` of a YAML file, or of a folder of them (repeatable)")
}

func (f *ruleFlags) load() (*detectors.Rules, error) {
	var files []detectors.RuleFile
	for _, path := range f.paths {
		names := []string{path}
		if entries, err := os.ReadDir(path); err == nil {
			names = nil
			for _, e := range entries {
				if ext := filepath.Ext(e.Name()); ext == ".yaml" || ext == ".yml" {
					names = append(names, filepath.Join(path, e.Name()))
				}
			}
			if len(names) == 0 {
				return nil, fmt.Errorf("--rules: the folder %s has no .yaml file", path)
			}
		}
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				return nil, fmt.Errorf("--rules: %w", err)
			}
			files = append(files, detectors.RuleFile{Name: name, Data: data})
		}
	}
	return detectors.LoadRules(files...)
}
