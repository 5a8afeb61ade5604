package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// daysFlag is a duration that may be given in days or weeks.
type daysFlag time.Duration

func (f *daysFlag) Type() string { return "duration" }

func (f *daysFlag) String() string {
	if d := time.Duration(*f); d%day != 0 {
		return d.String()
	}
	return fmt.Sprintf("%dd", time.Duration(*f)/day)
}

func (f *daysFlag) Set(value string) error {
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
	if err != nil {
		return errors.New("give whole days or weeks, or hours and minutes: 30d, 12w, 36h, 90m")
	}
	*f = daysFlag(d)
	return nil
}
