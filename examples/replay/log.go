package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// layout is what the operator's stamps and Slurm's share. Both are in UTC here.
const layout = "2006-01-02T15:04:05"

var (
	stamps       = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
	reconcileIDs = regexp.MustCompile(`"reconcileID":"[0-9a-f]{8}`)
)

// lastStamp returns the latest time in log, or zero if it has none.
func lastStamp(log string) (last time.Time) {
	for _, stamp := range stamps.FindAllString(log, -1) {
		if t, err := time.Parse(layout, stamp); err == nil && t.After(last) {
			last = t
		}
	}
	return last
}

// shift moves every time in log.
func shift(log string, by time.Duration) string {
	return stamps.ReplaceAllStringFunc(log, func(stamp string) string {
		t, err := time.Parse(layout, stamp)
		if err != nil {
			return stamp
		}
		return t.Add(by).Format(layout)
	})
}

// refresh is what the operator logged about one Token in one second.
type refresh struct {
	lines string
	at    time.Time
	timer time.Duration
}

// armedRefreshes returns the last refresh of each Token, if it ended with a timer.
func armedRefreshes(log string) []*refresh {
	last := map[string]*refresh{}
	for line := range strings.Lines(log) {
		var record struct {
			TS     time.Time
			Name   string
			Result struct{ RequeueAfter time.Duration }
		}
		if json.Unmarshal([]byte(line), &record) != nil || record.Name == "" {
			continue
		}
		r := last[record.Name]
		if r == nil || !r.at.Equal(record.TS) {
			r = &refresh{at: record.TS}
			last[record.Name] = r
		}
		r.lines, r.timer = r.lines+line, record.Result.RequeueAfter
	}
	var armed []*refresh
	for _, name := range slices.Sorted(maps.Keys(last)) {
		if last[name].timer > 0 {
			armed = append(armed, last[name])
		}
	}
	return armed
}

// repeat returns the lines of the next refresh, or "" if it is not yet due.
func (r *refresh) repeat(now time.Time) string {
	if now.Before(r.at.Add(r.timer)) {
		return ""
	}
	// Lines that share a reconcile's id count as one reconcile.
	id := fmt.Sprintf(`"reconcileID":"%08x`, uint32(now.Unix()))
	r.lines, r.at = reconcileIDs.ReplaceAllLiteralString(shift(r.lines, now.Sub(r.at)), id), now
	return r.lines
}
