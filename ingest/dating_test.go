package ingest

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// everyMonth returns klog lines from one February to the next.
func everyMonth(each int) (text string) {
	for month := 1; month <= 13; month++ {
		text += strings.Repeat(fmt.Sprintf("I%02d04 10:00:00.000000 1 a.go:1] x\n", month%12+1), each)
	}
	return text
}

func TestDating(t *testing.T) {
	const (
		february = "I0204 10:00:00.000000 1 a.go:1] x\n"
		november = "I1130 10:00:00.000000 1 a.go:1] x\n"
		east     = "2025-02-04T10:00:00.000+0800\tINFO\tx\n"
		slurm    = "[2025-02-04T10:00:00] x"
	)
	neighbour := func() time.Time { return time.Date(2019, 12, 1, 0, 0, 0, 0, time.UTC) }
	for _, tt := range []struct {
		name, text string
		opts       Options
		// want is the last record's time, and what was assumed.
		want string
	}{
		{"no time", "some text", Options{}, "0001-01-01 00:00:00"},
		{"UTC by default", slurm, Options{}, "2025-02-04 10:00:00 zone"},
		{"given zone", slurm, Options{Zone: time.FixedZone("", 3600)}, "2025-02-04 09:00:00 zone"},
		{"wrapper's time", "2025-02-04T09:00:00Z stdout F some text", Options{}, "2025-02-04 09:00:00"},
		{"wrapper shows the zone", "2025-02-04T04:30:01Z " + february, Options{}, "2025-02-04 04:30:00"},
		{"late wrapper shows the year only", "2025-02-04T10:07:00Z " + february, Options{}, "2025-02-04 10:00:00 year zone"},
		{"wrapper without a zone", "2021-02-04 10:00:00 " + february, Options{}, "2021-02-04 10:00:00 year zone"},
		{"a neighbour shows the zone", east + february, Options{}, "2025-02-04 02:00:00 year"},
		{"the zone stays known", east + february + "I0204 15:00:00.000000 1 a.go:1] x\n", Options{}, "2025-02-04 07:00:00 year"},
		{"the same, over many chunks of one day", east + strings.Repeat(february, 20000), Options{}, "2025-02-04 02:00:00 year"},
		{"a neighbour in another zone", east + "I0204 02:00:01.000000 1 a.go:1] x\n", Options{}, "2025-02-04 02:00:01 year zone"},
		{"a given zone outranks a neighbour", east + february, Options{Zone: time.FixedZone("", 3600)}, "2025-02-04 09:00:00 year zone"},
		{"year of the line before", slurm + "\n" + february, Options{Neighbour: neighbour}, "2025-02-04 10:00:00 year zone"},
		{"year of another input", february, Options{Neighbour: neighbour}, "2020-02-04 10:00:00 year zone"},
		{"given year", february + november, Options{Year: 2022}, "2022-11-30 10:00:00 year zone"},
		{"into the next year", november + february, Options{Year: 2022}, "2023-02-04 10:00:00 year zone"},
		{"a year after the only date", slurm + "\n" + everyMonth(1), Options{}, "2026-02-04 10:00:00 year zone"},
		{"the same, over many chunks", slurm + "\n" + everyMonth(2000), Options{}, "2026-02-04 10:00:00 year zone"},
		{"a year after the given one", everyMonth(1), Options{Year: 2022}, "2023-02-04 10:00:00 year zone"},
		{"not into the future", "[1999-11-30T10:00:00] x\n" + february, Options{}, "1999-02-04 10:00:00 year zone"},
		// The clock of synctest stands at the start of 2000.
		{"never in the future", february, Options{}, "1999-02-04 10:00:00 year zone"},
		{"today, further east", "Jan  1 09:00:00 host a[1]: x", Options{}, "2000-01-01 09:00:00 year zone"},
	} {
		synctest.Test(t, func(t *testing.T) {
			records, _ := mustRead(t, tt.text, tt.opts)
			last := records[len(records)-1]
			got := last.Time.Format(time.DateTime)
			if last.YearAssumed {
				got += " year"
			}
			if last.ZoneAssumed {
				got += " zone"
			}
			if got != tt.want {
				t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
			}
		})
	}
}
