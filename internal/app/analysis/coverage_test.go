package analysis_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/app/analysis"
	"tokenwatch/model"
)

// healthyLog has a Token that is refreshed at every period, from one minute after 10:00 to another.
func healthyLog(from, to, period int) string {
	var log strings.Builder
	for minute := from; minute <= to; minute += period {
		timer := fmt.Sprintf(`,"result":{"RequeueAfter":%d}`, time.Duration(period)*time.Minute)
		log.WriteString(reconcile("token", minute*60, minute+1, "Finished syncing Token", timer) + "\n")
	}
	return log.String()
}

func expectUnseen(t *testing.T, name string, report *model.Report, want string) {
	t.Helper()
	got := strings.Join(report.Verdict.Unseen, "\n")
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s: unseen is %q, want %q", name, got, want)
	}
}

func TestThePartOfAWindowThatNoLogCoversIsUnseen(t *testing.T) {
	at := func(minute int) model.Time { return model.At(time.Date(2025, 3, 4, 10, minute, 0, 0, time.UTC)) }
	twoHours := healthyLog(0, 120, 12)
	slurm := "[2025-03-04T08:00:00] sched: started\n[2025-03-04T20:00:00] sched: started\n"
	for name, c := range map[string]struct {
		logs   []string
		window model.Span
		now    model.Time
		want   string
	}{
		"inside the log":         {logs: []string{twoHours}, window: model.Span{From: at(10), To: at(100)}},
		"a refresh to each side": {logs: []string{twoHours}, window: model.Span{From: at(-11), To: at(131)}},
		"no end asked for":       {logs: []string{twoHours}, window: model.Span{From: at(10)}},
		"no start asked for":     {logs: []string{twoHours}, window: model.Span{To: at(100)}},
		"an end in the future":   {logs: []string{twoHours}, window: model.Span{To: at(900)}, now: at(125)},
		"a long lifetime":        {logs: []string{healthyLog(0, 1200, 600)}, window: model.Span{From: at(-500), To: at(1700)}},
		"rotated logs":           {logs: []string{twoHours, healthyLog(132, 240, 12)}, window: model.Span{From: at(0), To: at(240)}},
		"past the last expiry":   {logs: []string{twoHours}, window: model.Span{To: at(140)}, want: "from 2025-03-04T12:00:00Z to 2025-03-04T12:20:00Z"},
		"before the log":         {logs: []string{twoHours}, window: model.Span{From: at(-60)}, want: "from 2025-03-04T09:00:00Z to 2025-03-04T10:00:00Z"},
		"a missing file":         {logs: []string{twoHours, healthyLog(240, 360, 12)}, window: model.Span{From: at(0), To: at(360)}, want: "from 2025-03-04T12:00:00Z to 2025-03-04T14:00:00Z"},
		"only Slurm goes on":     {logs: []string{twoHours, slurm}, window: model.Span{To: at(300)}, want: "from 2025-03-04T12:00:00Z to 2025-03-04T15:00:00Z"},
		"Slurm alone":            {logs: []string{slurm}, window: model.Span{From: at(0), To: at(300)}},
		"Slurm alone, too short": {logs: []string{slurm}, window: model.Span{To: at(900)}, want: "from 2025-03-04T20:00:00Z"},
	} {
		opts := options(t)
		opts.Window, opts.Now = c.window, c.now.Time
		var inputs []analysis.Input
		for i, log := range c.logs {
			inputs = append(inputs, inMemory(fmt.Sprint(i), []byte(log)))
		}
		expectUnseen(t, name, run(t, opts, inputs...), c.want)
	}
}

func TestOneClustersLogDoesNotCoverAnothers(t *testing.T) {
	opts := options(t)
	opts.Window.To = model.At(time.Date(2025, 3, 4, 14, 0, 0, 0, time.UTC))
	opts.Clusters = analysis.PerInput[string]{{Path: "a", Value: "east"}, {Path: "b", Value: "west"}}
	report := run(t, opts, inMemory("a", []byte(healthyLog(0, 240, 12))), inMemory("b", []byte(healthyLog(0, 120, 12))))
	expectUnseen(t, "west ends early", report, "The logs of cluster west do not cover 2h")
}

func TestALogCutAtAnyColumnIsNeverPassed(t *testing.T) {
	console := "2025-03-04T10:12:00Z\tINFO\tFinished syncing Token\t" + `{"controller": "token", "namespace": "apps", "name": "left", "duration": 0.01}`
	for line, from := range map[string]int{endsOnAStall()[2]: 1, console: strings.Index(console, "\t{")} {
		for width := from; width < len(line); width++ {
			if v := analyzeText(t, options(t), line[:width], line[:width]).Verdict; len(v.Unseen) == 0 && v.Level.Rank() < model.LevelWarning.Rank() {
				t.Errorf("%s: got %+v", line[:width], v)
			}
		}
	}
}

func TestTextThatOnlyLooksLikeALogIsUnseen(t *testing.T) {
	const (
		discovery = `E0304 10:00:00.123456     123 memcache.go:265] couldn't get current server API group list: Get "http://localhost:8080/api?timeout=32s": dial tcp 127.0.0.1:8080: connect: connection refused` + "\n"
		refused   = "The connection to the server localhost:8080 was refused - did you specify the right host or port?\n"
		verbose   = "I0304 10:00:00.123456     123 loader.go:395] Config loaded from file:  /home/a/.kube/config\n"
		other     = "I0304 10:00:01.000000       1 server.go:12] Serving on :8080...\n"
	)
	stall := endsOnAStall()[2]
	for name, c := range map[string]struct{ log, want string }{
		"kubectl cannot connect":      {strings.Repeat(discovery, 5) + refused, "kubectl's own error"},
		"kubectl is verbose":          {verbose + `Error from server (NotFound): deployments.apps "x" not found`, "kubectl's own error"},
		"kubectl is refused":          {`Error from server (Forbidden): pods "x" is forbidden`, `kubectl's own error, and not a log: Error from server (Forbidden)`},
		"one cut line among the good": {healthyLog(0, 0, 12) + stall[:strings.Index(stall, "Token")+10] + "\n" + healthyLog(12, 24, 12), "1 line with a rule's words could not be parsed, being cut short or damaged; the first is line 2"},
		"a line without its start":    {healthyLog(0, 0, 12) + stall[strings.Index(stall, `"msg"`)+3:], "could not be parsed"},
		"prose that quotes JSON":      {healthyLog(0, 0, 12) + `After that we saw "msg":"Finished syncing Token" once more.`, ""},
		"a program that uses kubectl": {discovery + other, ""},
		"another program's JSON":      {`{"level":"info","ts":"2025-03-04T10:00:00Z","msg":"Token has been deleted"}`, ""},
		"Loki's log of our query":     {`level=info ts=2025-03-04T10:00:00Z msg="executing query" query="{app=\"a\"} |= \"Finished syncing Token\""`, ""},
	} {
		expectUnseen(t, name, analyzeText(t, options(t), c.log), c.want)
	}
}
