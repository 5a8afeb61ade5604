package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// BenchmarkDetectionBesideAPaste times a stall from its lines being written to the report listing it.
func BenchmarkDetectionBesideAPaste(b *testing.B) {
	b.Run("idle", func(b *testing.B) { detectBeside(b, "") })
	b.Run("pasting", func(b *testing.B) { detectBeside(b, strings.Repeat(serveStall, 64<<20/len(serveStall))) })
}

func detectBeside(b *testing.B, paste string) {
	b.Setenv("KUBERNETES_SERVICE_HOST", "")
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	if err != nil {
		b.Fatal(err)
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer func() { cancel(); running.Wait() }()
	s, cmd := &serving{}, newServeCommand()
	cmd.SetArgs([]string{"--listen", "127.0.0.1:0", "--data-dir", b.TempDir(), "--follow", log.Name()})
	cmd.SetErr(s)
	running.Go(func() { _ = cmd.ExecuteContext(ctx) }) // await shows its log
	await := func(holds func() bool) {
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("gave up waiting:\n%s", s.logged())
			}
		}
	}
	await(func() bool { return serveURL.MatchString(s.logged()) })
	ask := func(method, path, body string) string {
		request, _ := http.NewRequestWithContext(ctx, method, serveURL.FindStringSubmatch(s.logged())[1]+path, strings.NewReader(body))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return string(answer)
	}
	running.Go(func() {
		for paste != "" && ctx.Err() == nil {
			if answer := ask(http.MethodPost, "/api/v1/analyze", paste); ctx.Err() == nil && !strings.Contains(answer, "stalled-refresh") {
				b.Errorf("a paste gave %.200s", answer)
			}
		}
	})
	for i := 1; b.Loop(); i++ {
		stamp := time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
		if _, err := log.WriteString(strings.NewReplacer("api", fmt.Sprint("api-", i), "2026-03-01T12:00:00Z", stamp).Replace(serveStall)); err != nil {
			b.Fatal(err)
		}
		await(func() bool { return strings.Count(ask(http.MethodGet, "/api/v1/report", ""), `"stalled-refresh"`) >= i })
	}
}
