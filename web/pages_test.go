package web

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"tokenwatch/internal/view"
	"tokenwatch/internal/view/viewtest"
	"tokenwatch/model"
)

const portal = "/object?namespace=slurm&name=portal"

func TestOverview(t *testing.T) {
	s := newSite(t, viewtest.Incident(), nil)
	want(t, s.get("/"), http.StatusOK, "<h1>slurm/accounting is stalled", "annotate token accounting", "slurm/exporter",
		`<rect class="expired"`, "auth-failure (expired)", "issuedAt moved", "logs/operator.log", "data-live")
	if page := s.get("/?q=EXPORT").Body.String(); strings.Count(page, `<td class="name">`) != 1 {
		t.Error("the search does not leave one row")
	}
	want(t, newSite(t, model.NewReport(), nil).get("/"), http.StatusOK, "Nothing is being watched", "--loki-url")
	want(t, newSite(t, viewtest.Fleet(130), nil).get("/"), http.StatusOK, "30 more not shown", "235 more not shown")
}

func TestObjectPage(t *testing.T) {
	s := newSite(t, viewtest.Incident(), nil)
	w := s.get(portal)
	want(t, w, http.StatusOK, "Stalled 11 times", `class="refused"`, `class="repair"`, `class="beat"`, "Finished syncing Token", "Led to")
	if n := strings.Count(w.Body.String(), `<details class="finding"`); n != 11 {
		t.Errorf("%d incidents", n)
	}
	if got := s.query.Subject; got == nil || *got != viewtest.Token("portal").Subject {
		t.Errorf("asked for %v", got)
	}
	want(t, s.get("/object?name=absent"), http.StatusNotFound, "absent")
}

// The crawl runs behind a path prefix, on a report whose every text is markup.
func TestEveryLinkWorksAndMarkupStaysText(t *testing.T) {
	s := newSite(t, viewtest.Tainted("/&#?\"'><img src=x>\x1b\u202e"), nil)
	s.Handler = http.StripPrefix("/prefix", s.Handler)
	address := regexp.MustCompile(`(?:href|src|action)="([^"]*)"`)
	forbidden := regexp.MustCompile(`<img src=x|\x1b|\x{202e}|<style| style=|<script>| on[a-z]+=|ZgotmplZ`)
	check := func(name, page string) {
		if found := forbidden.FindString(page); found != "" {
			t.Errorf("%s holds %q", name, found)
		}
	}
	queue, seen := []string{"/prefix/"}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		w := s.get(queue[0])
		if w.Code != http.StatusOK || w.Header().Get("Content-Security-Policy") == "" {
			t.Errorf("%s: status %d, headers %v", queue[0], w.Code, w.Header())
		}
		if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/html") {
			continue
		}
		check(queue[0], w.Body.String())
		base, _ := url.Parse(queue[0])
		for _, match := range address.FindAllStringSubmatch(w.Body.String(), -1) {
			next, err := base.Parse(html.UnescapeString(match[1]))
			if err != nil || next.Host != "" {
				t.Fatalf("%s links to %s (%v)", base, match[1], err)
			}
			if target := next.RequestURI(); !seen[target] {
				seen[target], queue = true, append(queue, target)
			}
		}
	}
	if len(seen) < 20 {
		t.Errorf("only %d addresses were found", len(seen))
	}
	check("the pasted report", newSite(t, viewtest.Tainted("<img src=x>\x1b"), nil).submit(t, "text", "x").Body.String())
}

func TestAChartStaysSmall(t *testing.T) {
	o := viewtest.Token("api")
	o.Activity[0].Count = 100_000
	d := view.New(viewtest.Report([]model.Object{o}), time.Time{})
	if n := len(newChart(d, d.Stories[0], d.Window).Lanes[1].Bars); n < slots || n > slots+1 {
		t.Errorf("%d bars", n)
	}
}

func TestAnyWindowHasAFewTicks(t *testing.T) {
	for minutes := 1; minutes < 1_000_000; minutes += minutes/3 + 1 {
		if marks := ticks(model.Span{From: viewtest.At(7), To: viewtest.At(7 + minutes)}); len(marks) < 2 || len(marks) > maxTicks {
			t.Errorf("%d minutes: %v", minutes, marks)
		}
	}
}

func BenchmarkOverviewOf10000Tokens(b *testing.B) {
	s := newSite(b, viewtest.Fleet(10_000), nil)
	for b.Loop() {
		want(b, s.get("/"), http.StatusOK)
	}
}
