package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"tokenwatch/internal/service"
	"tokenwatch/internal/store"
)

const day = 24 * time.Hour

// retentionFlag is a duration that may be given in days or weeks.
type retentionFlag time.Duration

func (r *retentionFlag) register(flags *pflag.FlagSet) {
	*r = retentionFlag(store.DefaultRetention)
	flags.Var(r, "retention", "how long history is kept, such as 7d, 12w or 36h")
}

func (r *retentionFlag) Type() string { return "duration" }

func (r *retentionFlag) String() string {
	if d := time.Duration(*r); d%day != 0 {
		return d.String()
	}
	return fmt.Sprintf("%dd", time.Duration(*r)/day)
}

func (r *retentionFlag) Set(value string) error {
	d, err := time.ParseDuration(value)
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		if count, ok := strings.CutSuffix(value, suffix); ok {
			var n uint64
			if n, err = strconv.ParseUint(count, 10, 64); n > uint64(math.MaxInt64/unit) {
				return errors.New("it must be under 292 years")
			}
			d = time.Duration(n) * unit
		}
	}
	switch {
	case err != nil:
		return errors.New("give whole days or weeks, or hours: 30d, 12w, 36h")
	case d < day:
		return errors.New("it must be at least 1d, since a Token that is silent for that long is forgotten")
	}
	*r = retentionFlag(d)
	return nil
}

// openStore opens the store in dir for the service that is planned.
func openStore(dir string, retention retentionFlag, planned *service.Options) (*store.Store, error) {
	opts := store.Options{Dir: dir, Retention: time.Duration(retention), Logger: planned.Logger}
	for _, source := range planned.Sources {
		opts.Sources = append(opts.Sources, source.Name())
	}
	return store.Open(opts)
}
