package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.etcd.io/bbolt"
)

// hostile has markup, Markdown and terminal escapes. Every construct names
// "pwn", and none has a slash, so that it can be part of a file's name.
const hostile = "pwn\"'><img src=x onerror=pwn()><script>pwn()<!--" + "[pwn](javascript:pwn) **pwn** | ``` ![pwn](x) " +
	"\x1b[31m\x1b]0;pwn\x07\u009b2J\u202e\u2066\x7f"

var (
	leakedClaims = base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1767225600,"iat":1767224700,"sun":"slurm"}`))
	leakedCut    = "eyJhbGciOiJIUzI1NiJ9." + leakedClaims[:40]
	leakedJWT    = "eyJhbGciOiJIUzI1NiJ9." + leakedClaims + ".c2lnbmF0dXJlLW9mLXRoZS10ZXN0"
	// secretParts must be in no output.
	secretParts = []string{leakedClaims[8:24], "c2lnbmF0dXJl", "0paque8earer"}
)

const leakedBearer = "Bearer 0paque8earer-value"

// hostileLog has stalls, error loops and refused requests, an hour ago, with
// hostile text and secrets in each place that a report quotes.
func hostileLog() string {
	var b strings.Builder
	at := time.Now().Add(-time.Hour).UTC()
	line := func(controller, name string, fields ...string) {
		entry := map[string]string{"level": "info", "ts": at.Format(time.RFC3339), "controller": controller, "namespace": "slurm", "name": name}
		for i := 0; i < len(fields); i += 2 {
			entry[fields[i]] = fields[i+1]
		}
		encoded, _ := json.Marshal(entry)
		b.Write(append(encoded, '\n'))
	}
	for _, name := range []string{"api-" + hostile, "jwt-" + leakedJWT, "cut-" + leakedCut, leakedBearer, "two\nlines\r# pwn"} {
		line("token", name, "msg", "Started syncing Token", "reconcileID", name)
		line("token", name, "msg", "Finished syncing Token", "reconcileID", name, "note", hostile+" "+leakedJWT)
	}
	for range 4 {
		at = at.Add(10 * time.Second)
		for i, said := range []string{hostile, "sent " + leakedJWT, "sent " + leakedBearer, "sent " + leakedCut, hostile + strings.Repeat(" "+leakedJWT, 60)} {
			line("token", "failing-"+strconv.Itoa(i), "level", "error", "msg", "Reconciler error", "error", said)
		}
		line(hostile+leakedJWT, "other", "level", "error", "msg", "Reconciler error", "error", "no", "namespace", hostile+leakedJWT)
	}
	at = at.Add(20 * time.Minute)
	for _, said := range []string{hostile, leakedJWT, leakedBearer, leakedCut} {
		fmt.Fprintf(&b, "[%s] error: auth_p_verify: token expired %s\n", at.Format("2006-01-02T15:04:05"), said)
	}
	line("", "", "msg", "Starting workers")
	return b.String()
}

func hostileFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), hostile+leakedJWT+" .log")
	if err := os.WriteFile(path, []byte(hostileLog()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHostileLogsStayTextInEveryFormat(t *testing.T) {
	path := hostileFile(t)
	for format, judge := range map[string]func(*testing.T, string, string){
		"text": staysText, "json": staysText, "markdown": staysTextInMarkdown, "html": staysTextInHTML,
	} {
		var stdout, stderr bytes.Buffer
		cmd := newRootCommand()
		cmd.SetArgs([]string{"analyze", "-o", format, path})
		cmd.SetOut(&stdout)
		cmd.SetErr(&stderr)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Errorf("-o %s: %v", format, err)
			continue
		}
		quotesTheLog(t, format, stdout.String())
		judge(t, format, stdout.String())
		staysText(t, format+", standard error", stderr.String())
	}
}

func TestHostileLogsStayTextInTheService(t *testing.T) {
	for _, via := range []string{"follow", "push"} {
		t.Run(via, func(t *testing.T) {
			hook, received := recordingWebhook(t)
			dir := t.TempDir()
			flags := []string{"--data-dir", dir, "--webhook-url", hook, "--alertmanager-url", hook}
			var s *serving
			if via == "follow" {
				path := hostileFile(t)
				s = startServe(t, append(flags, "--follow", path, "--follow", path+".absent")...)
			} else {
				s = startServe(t, append(flags, "--webhook-format", "slack", "--push", "--loki-cluster-label", "cluster")...)
				pushHostileLog(s)
			}
			s.await("the refusals are reported and both receivers told", func() bool {
				_, report := s.ask("/api/v1/report", "", "")
				return strings.Contains(report, `"auth-failure"`) && strings.Contains(received("/"), "onerror") && strings.Contains(received("/api/v2/alerts"), "onerror")
			})
			for _, route := range []string{"/api/v1/report", "/metrics"} {
				_, body := s.ask(route, "", "")
				quotesTheLog(t, route, body)
				staysText(t, route, body)
			}
			staysTextOnEveryPage(s)
			s.stop()
			for _, route := range []string{"/", "/api/v2/alerts"} {
				quotesTheLog(t, "the alerts at "+route, received(route))
				staysText(t, "the alerts at "+route, received(route))
			}
			if via == "follow" {
				quotesTheLog(t, "the service's log", s.logged()) // It names the absent file.
			}
			staysText(t, "the service's log", s.logged())
			file, values := readStore(t, dir)
			quotesTheLog(t, "the store", values)
			keepsSecrets(t, "the store", file+values)
		})
	}
}

func TestHostilePastesStayText(t *testing.T) {
	s := startServe(t)
	_, report := s.ask("/api/v1/analyze", "", hostileLog())
	quotesTheLog(t, "the API's answer", report)
	staysText(t, "the API's answer", report)

	for what, log := range map[string]string{"the result": hostileLog(), "the refusal": "\x00\x01"} {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		// A header cannot hold control characters, unless they are encoded.
		var name strings.Builder
		for _, c := range []byte(hostile + leakedJWT) {
			fmt.Fprintf(&name, "%%%02X", c)
		}
		part, _ := form.CreatePart(map[string][]string{"Content-Disposition": {`form-data; name="file"; filename*=UTF-8''` + name.String()}})
		_, _ = io.WriteString(part, log)
		form.Close()
		_, page := s.post("/paste", form.FormDataContentType(), &body)
		quotesTheLog(t, what, page)
		staysTextInHTML(t, what, page)
		if what == "the result" {
			files := downloads(t, page)
			for extension, judge := range map[string]func(*testing.T, string, string){".json": staysText, ".md": staysTextInMarkdown, ".html": staysTextInHTML} {
				quotesTheLog(t, "the download of "+extension, files[extension])
				judge(t, "the download of "+extension, files[extension])
			}
		}
	}
	staysText(t, "the service's log", s.logged())
}

func (s *serving) post(path, contentType string, body io.Reader) (int, string) {
	s.t.Helper()
	s.await("it listens", func() bool { return serveURL.MatchString(s.logged()) })
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, serveURL.FindStringSubmatch(s.logged())[1]+path, body)
	request.Close = true
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func pushHostileLog(s *serving) {
	type stream struct {
		Stream map[string]string `json:"stream"`
		Values [][2]string       `json:"values"`
	}
	pushed := stream{Stream: map[string]string{"pod": hostile + leakedJWT, "cluster": hostile + leakedBearer}}
	for line := range strings.Lines(hostileLog()) {
		pushed.Values = append(pushed.Values, [2]string{strconv.FormatInt(time.Now().UnixNano(), 10), strings.TrimSpace(line)})
	}
	body, _ := json.Marshal(map[string][]stream{"streams": {pushed}})
	s.await("the push is stored", func() bool {
		status, _ := s.post("/loki/api/v1/push", "application/json", bytes.NewReader(body))
		return status == http.StatusNoContent
	})
}

// recordingWebhook returns its URL, and a reader of all that was posted to a path.
func recordingWebhook(t *testing.T) (url string, received func(path string) string) {
	var mu sync.Mutex
	bodies := map[string]string{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		bodies[r.URL.Path] += string(body)
	}))
	t.Cleanup(server.Close)
	return server.URL, func(path string) string {
		mu.Lock()
		defer mu.Unlock()
		return bodies[path]
	}
}

// readStore returns the store's file, and what its packed values hold.
func readStore(t *testing.T, dir string) (file, values string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.db"))
	if len(paths) != 1 {
		t.Fatalf("the store's files are %q", paths)
	}
	raw, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	db, err := bbolt.Open(paths[0], 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	var all []byte
	err = db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, value []byte) (err error) {
				if _, frame, packed := bytes.Cut(value, []byte(zstdMagic)); packed {
					all, err = decoder.DecodeAll(append([]byte(zstdMagic), frame...), all)
				}
				return err
			})
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(raw), string(all)
}

const zstdMagic = "\x28\xb5\x2f\xfd"
