package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

// quotesTheLog keeps the other checks from passing on an output that shows nothing.
func quotesTheLog(t *testing.T, what, output string) {
	t.Helper()
	if !strings.Contains(output, "onerror") || !strings.Contains(output, "masked") {
		t.Errorf("%s lacks the hostile text, or a masked secret:\n%.2000q", what, output)
	}
}

func keepsSecrets(t *testing.T, what, output string) {
	t.Helper()
	for _, secret := range secretParts {
		if i := strings.Index(output, secret); i >= 0 {
			t.Errorf("%.60s shows a secret: %q", what, around(output, i))
			return
		}
	}
}

// staysText requires that output has no secret, and is safe to print on a terminal.
func staysText(t *testing.T, what, output string) {
	t.Helper()
	keepsSecrets(t, what, output)
	steers := func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	}
	if i := strings.IndexFunc(output, steers); i >= 0 {
		t.Errorf("%.60s has a control character: %q", what, around(output, i))
	}
}

func around(s string, i int) string { return s[max(0, i-160):min(len(s), i+40)] }

// staysTextInMarkdown renders as a bug tracker would, if it let all markup through.
func staysTextInMarkdown(t *testing.T, what, output string) {
	t.Helper()
	staysText(t, what, output)
	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	if err := renderer.Convert([]byte(output), &page); err != nil {
		t.Fatal(err)
	}
	staysTextInHTML(t, what+", rendered", page.String())
}

func staysTextInHTML(t *testing.T, what, output string) {
	t.Helper()
	staysText(t, what, output)
	for n := range parseHTML(t, output).Descendants() {
		if n.Type == html.CommentNode || n.Type == html.TextNode && n.Parent.Type == html.ElementNode {
			inCode := n.Type == html.CommentNode || n.Parent.Data == "script" || n.Parent.Data == "style"
			if inCode && strings.Contains(n.Data, "pwn") || n.Data == "pwn" {
				t.Errorf("%s lets text become markup in <%s>: %.200q", what, n.Parent.Data, n.Data)
			}
		}
		for _, a := range n.Attr {
			if strings.HasPrefix(a.Key, "on") || a.Key == "src" && a.Val == "x" || strings.HasPrefix(a.Val, "javascript:") {
				t.Errorf("%s lets text become <%s %s=%q>", what, n.Data, a.Key, a.Val)
			}
		}
	}
}

// downloads returns the files that are packed into a page, by their extension.
func downloads(t *testing.T, page string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for n := range parseHTML(t, page).Descendants() {
		if packed := attribute(n, "data-packed"); packed != "" {
			r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
			if err != nil {
				t.Fatal(err)
			}
			file, _ := io.ReadAll(r)
			files[path.Ext(attribute(n, "data-file"))] = string(file)
		}
	}
	return files
}

func attribute(n *html.Node, key string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

func parseHTML(t *testing.T, page string) *html.Node {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// staysTextOnEveryPage follows the dashboard's links, to each path and object once.
func staysTextOnEveryPage(s *serving) {
	t := s.t
	t.Helper()
	queue, seen, objects := []*url.URL{{Path: "/"}}, map[string]bool{}, 0
	for ; len(queue) > 0; queue = queue[1:] {
		address := queue[0]
		status, page := s.ask(address.RequestURI(), "", "")
		if status != http.StatusOK {
			t.Errorf("the link to %s gives %d", address, status)
		}
		if address.Path == "/object" {
			objects++
		}
		if !strings.HasPrefix(strings.ToLower(page), "<!doctype") {
			staysText(t, address.String(), page)
			continue
		}
		staysTextInHTML(t, address.String(), page)
		for n := range parseHTML(t, page).Descendants() {
			if n.Data != "a" {
				continue
			}
			if link, err := address.Parse(attribute(n, "href")); err == nil && link.Scheme == "" && !seen[link.Path+link.Query().Get("name")] {
				seen[link.Path+link.Query().Get("name")] = true
				queue = append(queue, link)
			}
		}
	}
	if objects < 5 {
		t.Errorf("the dashboard links to only %d objects", objects)
	}
	for _, start := range []string{"/?q=", "/?from=", "/repairs?nudged=", "/object?name=", "/"} {
		_, page := s.ask(start+url.QueryEscape(hostile), "", "")
		staysTextInHTML(t, "hostile text after "+start, page)
	}
}
