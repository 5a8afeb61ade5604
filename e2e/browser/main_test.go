//go:build e2e

// Package browser tests the dashboard in real Chromium. Run it with `make e2e`.
package browser

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"tokenwatch/e2e/internal/rig"
)

// chromium is the one browser of all tests.
var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	status := rig.Main(m)
	if chromium.stop != nil {
		chromium.stop()
	}
	os.Exit(status)
}

func sharedBrowser(t *testing.T) context.Context {
	t.Helper()
	path := rig.Need(t, "chromium")
	chromium.once.Do(func() {
		allocator, free := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // It does not start as root otherwise.
			chromedp.Flag("disable-quic", true),
			chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
			chromedp.Flag("no-proxy-server", true),
			chromedp.Flag("font-render-hinting", "none"),
		)...)
		ctx, cancel := chromedp.NewContext(allocator)
		chromium.ctx, chromium.err = ctx, chromedp.Do(ctx)
		chromium.stop = func() { cancel(); free() }
	})
	must(t, "starting Chromium", chromium.err)
	return chromium.ctx
}

func must(t *testing.T, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}
