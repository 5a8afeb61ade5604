//go:build e2e

package browser

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"tokenwatch/e2e/internal/rig"
)

const phoneWidth, phoneHeight = 375, 720

// audit fails the test if the page is hard to use in either theme, or on a phone.
func (p *tab) audit(page string) {
	p.t.Helper()
	for _, flaw := range p.flaws() {
		p.t.Errorf("%s: %s", page, flaw)
	}
}

func (p *tab) flaws() (flaws []string) {
	p.t.Helper()
	p.await(`() => ""`)
	p.loadAxe()
	// Only colours differ between themes, and axe's other rules are the slow ones.
	p.setTheme("dark")
	flaws = p.violations("dark", "color-contrast", "link-in-text-block")
	p.setTheme("light")
	flaws = append(flaws, p.violations("light")...)

	p.do("narrowing", chromedp.EmulateViewport(phoneWidth, phoneHeight))
	p.await(`(width) => innerWidth == width ? "" : "not resized"`, fmt.Sprint(phoneWidth))
	if excess := eval[int](p, `() => document.documentElement.scrollWidth - document.documentElement.clientWidth`); excess > 0 {
		flaws = append(flaws, fmt.Sprintf("a phone scrolls sideways by %d px", excess))
	}
	flaws = append(flaws, p.violations("phone", "scrollable-region-focusable")...)
	p.do("widening", chromedp.EmulateViewport(desktopWidth, desktopHeight))
	return flaws
}

func (p *tab) loadAxe() {
	p.t.Helper()
	script, err := os.ReadFile(filepath.Join(rig.Checkout(p.t), ".tools", "axe-core", "axe.min.js"))
	if err != nil && os.Getenv("CI") == "" {
		p.t.Skipf("`make e2e` installs axe-core: %v", err)
	}
	must(p.t, "reading axe-core", err)
	// The debugger's scripts are not bound by the page's content security policy.
	p.do("loading axe-core", chromedp.Evaluate[chromedp.Void](string(script)+";0"))
}

func (p *tab) setTheme(theme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	must(p.t, "choosing the theme", err)
	p.await(`(theme) => matchMedia("(prefers-color-scheme: " + theme + ")").matches &&
		!document.getAnimations().some((a) => a instanceof CSSTransition) ? "" : "the theme is changing"`, theme)
}

// violations runs the given rules of axe-core, or all of them.
func (p *tab) violations(setting string, rules ...string) []string {
	p.t.Helper()
	return eval[[]string](p, `async (setting, ...rules) => {
		const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...(rules.length && { runOnly: rules }) });
		return violations.filter((v) => ["serious", "critical"].includes(v.impact)).map((v) =>
			setting + ", " + v.id + " (" + v.nodes.length + " times): " + v.nodes[0].html.slice(0, 200) + " " + v.nodes[0].failureSummary);
	}`, append([]string{setting}, rules...)...)
}

func TestTheAuditFindsWhatItLooksFor(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><html lang="en"><title>Flawed</title><link rel="icon" href="data:,">
			<style>@media (prefers-color-scheme: dark) { p { color: #eee } }</style>
			<p>Pale in the dark theme.</p><div style="width: 600px">Wide.</div><button></button>
			<script src="/elsewhere" type="module"></script><script>console.error("logged"); throw new Error("thrown")</script>`)
	}))
	t.Cleanup(site.Close)
	p := newTab(t, site.URL+"/here")
	p.open(site.URL + "/here")
	flaws := strings.Join(p.flaws(), "\n")
	for _, want := range []string{"dark, color-contrast", "light, button-name", "scrolls sideways"} {
		if !strings.Contains(flaws, want) {
			t.Errorf("%q is not among:\n%s", want, flaws)
		}
	}
	for _, want := range []string{"a request for " + site.URL + "/elsewhere", "logged", "thrown", "MIME type"} {
		p.expectFault(want)
	}
}
