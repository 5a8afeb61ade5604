package main

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"net/url"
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

// staysTextInHTML also judges the downloads that a page carries.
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
			if kind, encoded, ok := strings.Cut(a.Val, ";base64,"); ok && a.Key == "href" && n.Data == "a" {
				file, _ := base64.StdEncoding.DecodeString(encoded)
				switch what := what + ", " + kind; {
				case strings.Contains(kind, "html"):
					staysTextInHTML(t, what, string(file))
				case strings.Contains(kind, "markdown"):
					staysTextInMarkdown(t, what, string(file))
				default:
					staysText(t, what, string(file))
				}
			}
		}
	}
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
			i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "href" })
			if n.Data != "a" || i < 0 {
				continue
			}
			if link, err := address.Parse(n.Attr[i].Val); err == nil && link.Scheme == "" && !seen[link.Path+link.Query().Get("name")] {
				seen[link.Path+link.Query().Get("name")] = true
				queue = append(queue, link)
			}
		}
	}
	if objects < 5 {
		t.Errorf("the dashboard links to only %d objects", objects)
	}
	for _, path := range []string{"/?q=", "/?from=", "/repairs?nudged=", "/object?name=", "/"} {
		_, page := s.ask(path+url.QueryEscape(hostile), "", "")
		staysTextInHTML(t, "hostile text after "+path, page)
	}
}
