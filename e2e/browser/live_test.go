//go:build e2e

package browser

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tokenwatch/e2e/internal/operator"
	"tokenwatch/e2e/internal/rig"
)

// nudged reports whether the API server holds tokenwatch's condition on a Token.
func nudged(t *testing.T, ns *rig.Namespace, name string) bool {
	return strings.Contains(fmt.Sprint(ns.Token(t, name).Object["status"]), "tokenwatch/Nudged")
}

func TestAStallAppearsAndIsRepairedWithoutAReload(t *testing.T) {
	t.Parallel()
	ns := rig.Shared(t).Namespace(t)
	// A repair is quicker than the page's refresh, so its right is held back until the stall has been seen.
	user := ns.User(t, rig.WatchTokens)
	service := rig.Serve(t, "--kubeconfig", user.Kubeconfig, "--namespace", ns.Name, "--remediate", "on", "--events=false")
	var seen atomic.Bool
	op := operator.Start(t, operator.Options{
		Config: ns.Cluster.Config, Namespace: ns.Name,
		Lose: func(token string, _ int) bool { return token == "app-victim" && !seen.Load() },
	})
	ns.CreateTokens(t, "app", 12, rig.Token{Lifetime: time.Hour})

	p := newTab(t, service.URL+"/")
	p.do("making the window low", chromedp.EmulateViewport(desktopWidth, 400))
	p.open(service.URL + "/")
	p.seesRow("app-11", "healthy")
	p.fill("find|search", "app-")
	p.mark()
	// Banners come and go above the search box, so its place on the screen counts, and not the offset.
	p.await(`() => {
		const box = document.activeElement;
		scrollBy({ top: box.getBoundingClientRect().top - 70, behavior: "instant" });
		return scrollY > 0 && Math.abs(box.getBoundingClientRect().top - 70) < 1 ? "" : "cannot scroll";
	}`)
	keptItsPlace := func() {
		t.Helper()
		const want = "the same page, typing app- at 70 px"
		if got := eval[string](p, `() => (window.marked ? "the same page" : "a new page") + ", typing " + document.activeElement.value +
			" at " + Math.round(document.activeElement.getBoundingClientRect().top / 10) * 10 + " px"`); got != want {
			t.Errorf("the reader has %q, want %q", got, want)
		}
	}

	ns.CreateToken(t, rig.Token{Name: "app-victim", Lifetime: 15 * time.Second})
	rig.Eventually(t, rig.Patience, func() error {
		if len(op.Stalls()) == 0 {
			return errors.New("the operator has lost no requeue")
		}
		return nil
	})
	p.seesRow("app-victim", `\b(stalled|expired)\b`)
	p.await(`() => /app-victim/.test(document.querySelector("h1").innerText) ? "" : "the verdict does not name the Token"`)
	keptItsPlace()

	seen.Store(true)
	user.Grant(t, ns.Name, rig.NudgeTokens)
	p.seesRow("app-victim", "healthy")
	keptItsPlace()
	if !nudged(t, ns, "app-victim") {
		t.Error("the Token recovered without a nudge")
	}

	p.follow("^repairs")
	p.seesRow("app-victim", "nudge", "verified")
}
