package analysis_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/app/analysis"
)

func TestRarerFormsOfTimeAreRead(t *testing.T) {
	for _, line := range []string{
		"type=DAEMON_ERR msg=audit(1738674871.000:45): error: access token has expired",
		"node=n1 type=DAEMON_ERR msg=audit(1738674871.000:45): error: access token has expired",
		"250204 13:14:31 70 error: access token has expired",
		"04-Feb-25 13:14:31 ERROR access token has expired",
	} {
		if found := analyzeText(t, options(t), line).Findings; len(found) != 1 || found[0].Start.Format(time.DateTime) != "2025-02-04 13:14:31" {
			t.Errorf("%s gives %+v", line, found)
		}
	}
}

func TestTheOrderOfADateIsInferredOrNoted(t *testing.T) {
	for dates, want := range map[string]string{
		"02/14/2025":                       "2025-02-14",
		"14/02/2025":                       "2025-02-14",
		"2/14/2025":                        "2025-02-14",
		"14-02-2025":                       "2025-02-14",
		"02/14/25":                         "2025-02-14",
		"03/02/2025 14/02/2025":            "2025-02-03",
		"03/02/2025 04/02/2025":            "2025-02-03",
		"02/03/2025 02/04/2025":            "2025-02-03",
		"01/31/2025 02/01/2025 02/02/2025": "2025-01-31",
		"25/02/03 25/02/04":                "2025-02-03",
		"02/03/2025":                       "2025-02-03, guessed",
		"25/02/03":                         "2025-02-03, guessed",
	} {
		var lines []string
		for date := range strings.FieldsSeq(dates) {
			lines = append(lines, date+" 10:00:00 ERROR access token has expired")
		}
		report := analyzeText(t, options(t), lines...)
		source := report.Sources[0]
		got := source.From.Format(time.DateOnly)
		if strings.Contains(fmt.Sprintf("%+v", report), "do not show the order") {
			got += ", guessed"
		}
		if got != want || len(report.Findings) != len(lines) || source.To.Sub(source.From.Time) > 11*24*time.Hour {
			t.Errorf("%s: got %s to %s, and %d findings; want %s", dates, got, source.To, len(report.Findings), want)
		}
	}
}

func TestAnOrderThatShowsLateIsUsedFromTheStart(t *testing.T) {
	firstDay := strings.Repeat("03/02/2025 23:00:00 INFO "+strings.Repeat("x", 1000)+"\n", 70_000)
	log := "03/02/2025 22:00:00 ERROR access token has expired\n" + firstDay + "04/02/2025 01:00:00 INFO ok\n"
	const namesake = "02/03/2025 23:59:00 INFO ok\n02/04/2025 00:01:00 INFO ok\n"
	input := func(log string, pipe bool) analysis.Input {
		return analysis.Input{Name: "app.log", Once: pipe, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(log)), nil }}
	}
	for _, pipe := range []bool{false, true} {
		report, err := analysis.Run(t.Context(), []analysis.Input{input(log, pipe), input(namesake, false)}, options(t))
		if err != nil {
			t.Fatal(err)
		}
		if told := strings.Contains(strings.Join(report.Coverage.Unseen, " "), "times and gaps are wrong"); told != pipe {
			t.Errorf("pipe %t: the verdict has %q", pipe, report.Coverage.Unseen)
		}
		if from := report.Sources[1].From; from.Format(time.DateOnly) != "2025-02-03" {
			t.Errorf("pipe %t: another log of that name begins at %s", pipe, from)
		}
		if found := report.Findings; !pipe && (len(found) != 1 || found[0].Start.Format(time.DateTime) != "2025-02-03 22:00:00" || strings.Contains(fmt.Sprint(report.Notes), "order")) {
			t.Errorf("got %+v, with the notes %q", found, report.Notes)
		}
	}
}
